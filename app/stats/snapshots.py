"""Public figures come from a snapshot, so that polling cannot single out a newcomer.

A snapshot holds distinct reports with how often each was sent, and no user's id or number. Each group, whether all
members, a community or a region, gets a noised head count and is then padded or thinned at random to exactly that size,
so that no figure is computed from its true size.
"""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sqlalchemy as sa

from app.context import App
from app.profiles import store
from app.profiles.reports import Reports, Source
from app.profiles.store import Schemas
from app.stats import central
from app.stats.estimation import FEWEST_REPORTS, Population, Tables, TooFew
from app.stats.schemas import Count
from app.stats.tables import snapshots
from app.users.tables import users
from hereabouts_core.areas import region_name
from hereabouts_core.arrays import Ints, run_starts, spans
from hereabouts_core.limits import HOUR
from hereabouts_core.profiles import AREA
from hereabouts_infra.statements import lock

EVERYONE = "all", ""

Scope = tuple[str, str]
"""`EVERYONE`, or `community` or `region` with its name."""

_LATEST = sa.select(snapshots.c.id, snapshots.c.taken_at).order_by(snapshots.c.id.desc()).limit(1)


@dataclass(frozen=True)
class Snapshot:
    id: int
    taken_at: int
    tables: Tables
    fields: Sequence[str]
    rows: Ints
    """A pattern for each field, and then the number of people."""
    scopes: Mapping[Scope, slice]
    counts: dict[str, Count] = field(default_factory=dict)
    _made: dict[Scope, Population] = field(default_factory=dict)

    def population(self, scope: Scope = EVERYONE) -> Population:
        if scope not in self.scopes:
            raise TooFew
        if scope not in self._made:
            *columns, people = self.rows[:, self.scopes[scope]]
            by_field = dict(zip(self.fields, columns, strict=True))
            self._made[scope] = Population(self.tables, by_field, people.astype(float), central.HEAD_COUNT_VARIANCE)
        return self._made[scope]


def take(server: App, *, only_if_due: bool) -> None:
    now, reports = server.clock(), Reports(server.kept(Schemas).get)
    with server.database.snapshot() as connection:
        if only_if_due and not _is_due(server, connection):
            return
        members = np.array(store.load(connection, reports), dtype=np.int64)
        named = connection.execute(sa.select(users.c.member, users.c.community).where(users.c.community.is_not(None)))
        communities = dict(named.all())
    content = _pack(reports, members, communities)
    with server.database.write() as connection:
        lock(connection, "snapshots")
        if not only_if_due or _is_due(server, connection):
            connection.execute(snapshots.delete())
            connection.execute(snapshots.insert().values(taken_at=now, content=content))


def _is_due(server: App, connection: sa.Connection) -> bool:
    latest = connection.execute(_LATEST).first()
    return latest is None or server.clock() >= latest.taken_at + server.settings.stats_period_hours * HOUR


def _pack(reports: Reports, members: Ints, communities: Mapping[int, str]) -> bytes:
    names = dict.fromkeys(communities.values())
    numbers = {name: number for number, name in enumerate(names)}
    community = np.array([numbers.get(communities.get(each, ""), -1) for each in members.tolist()], dtype=np.int64)
    regions, region = np.unique(reports.region[members], return_inverse=True)
    kinds = {
        EVERYONE[0]: (np.zeros_like(members), [EVERYONE[1]]),
        "community": (community, list(names)),
        "region": (
            np.where(regions[region] > 0, region, -1),
            [region_name(each) if each else "" for each in regions.tolist()],
        ),
    }
    parts, scopes = [np.zeros((len(reports.rows) + 1, 0), dtype=np.int32)], []
    for kind, (group, labels) in kinds.items():
        sample, group = _resized(members[group >= 0], group[group >= 0])
        # A cell means nothing apart from its region.
        columns = [column[sample] * (name != AREA or kind == "region") for name, column in reports.rows.items()]
        order = np.lexsort(np.array([*columns, group]))
        firsts = np.flatnonzero(run_starts(group[order], *(column[order] for column in columns)))
        distinct, people = order[firsts], np.diff(firsts, append=len(order))
        parts.append(np.array([*(column[distinct] for column in columns), people], dtype=np.int32))
        present, lengths = np.unique(group[distinct], return_counts=True)
        scopes += [[kind, labels[each], rows] for each, rows in zip(present.tolist(), lengths.tolist(), strict=True)]
    patterns = {
        name: [[*source, list(known.items())] for source, known in reports.patterns[name].items()]
        for name in reports.rows
    }
    buffer = io.BytesIO()
    header = json.dumps({"patterns": patterns, "scopes": scopes}).encode()
    np.savez(buffer, header=np.frombuffer(header, dtype=np.uint8), rows=np.concatenate(parts, axis=1))
    return buffer.getvalue()


def _resized(members: Ints, group: Ints) -> tuple[Ints, Ints]:
    """Give each group a noised head count, and that many of its members. One that is then too small is left out."""
    groups, sizes = np.unique(group, return_counts=True)
    noised = np.array(central.noised_head_counts(sizes.tolist()), dtype=np.int64)
    noised[noised < FEWEST_REPORTS] = 0
    shuffled = members[np.argsort(group + np.random.default_rng().random(len(group)))]
    place = spans(np.zeros_like(noised), noised) % np.repeat(sizes, noised)
    return shuffled[np.repeat(np.cumsum(sizes) - sizes, noised) + place], np.repeat(groups, noised)


def _unpack(known: Schemas, row: Any) -> Snapshot:
    with np.load(io.BytesIO(row.content)) as stored:
        header, rows = json.loads(stored["header"].tobytes()), stored["rows"].astype(np.int64)
    patterns = {
        name: {Source(schema_id, preset): dict(codes) for schema_id, preset, codes in groups}
        for name, groups in header["patterns"].items()
    }
    ends = np.cumsum([length for _, _, length in header["scopes"]]).tolist()
    scopes = {
        (kind, name): slice(end - length, end) for (kind, name, length), end in zip(header["scopes"], ends, strict=True)
    }
    return Snapshot(
        row.id, row.taken_at, Tables(known.current, Reports(known.get, patterns=patterns)), list(patterns), rows, scopes
    )


class Published:
    """This process's copy of the latest snapshot."""

    def __init__(self, server: App) -> None:
        self._server = server
        self._snapshot: Snapshot | None = None

    def latest(self) -> Snapshot | None:
        latest = self._server.database.look_up(_LATEST)
        if latest and (self._snapshot is None or self._snapshot.id != latest[0][0]):
            with self._server.database.read() as connection:
                row = connection.execute(_LATEST.add_columns(snapshots.c.content)).one()
            self._snapshot = _unpack(self._server.kept(Schemas), row)
        return self._snapshot
