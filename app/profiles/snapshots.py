"""Public figures come from a snapshot, so that polling cannot single out a newcomer.

A snapshot holds the distinct reports with how often each was sent, no user's id or number, and a noised head count.
"""

import io
import json
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa

from app.context import App
from app.profiles import central, store
from app.profiles.estimation import Population
from app.profiles.reports import Reports, Source
from app.profiles.store import Schemas
from app.profiles.tables import snapshots
from hereabouts_core.arrays import Ints
from hereabouts_core.limits import HOUR
from hereabouts_infra.database import lock

SMALLEST_POPULATION = 20

_LATEST = sa.select(snapshots.c.id, snapshots.c.taken_at).order_by(snapshots.c.id.desc()).limit(1)


@dataclass(frozen=True)
class Snapshot:
    id: int
    taken_at: int
    population: Population


def take(server: App, *, only_if_due: bool) -> None:
    now, reports = server.clock(), Reports(server.kept(Schemas).get)
    with server.database.snapshot() as connection:
        if only_if_due and not _is_due(server, connection):
            return
        members = np.array(store.load(connection, reports), dtype=np.int64)
    content = _pack(reports, members)
    with server.database.write() as connection:
        lock(connection, "snapshots")
        if not only_if_due or _is_due(server, connection):
            connection.execute(snapshots.delete())
            connection.execute(snapshots.insert().values(taken_at=now, content=content))


def _is_due(server: App, connection: sa.Connection) -> bool:
    latest = connection.execute(_LATEST).first()
    return latest is None or server.clock() >= latest.taken_at + server.settings.stats_period_hours * HOUR


def _pack(reports: Reports, members: Ints) -> bytes:
    table = np.array([reports.rows[name][members] for name in reports.rows], dtype=np.int32)
    rows, people = np.unique(table, axis=1, return_counts=True) if len(members) else (table, members)
    header = {
        "head_count": central.noised_head_counts([len(members)])[0],
        "patterns": {
            name: [[*source, list(known.items())] for source, known in reports.patterns[name].items()]
            for name in reports.rows
        },
    }
    buffer = io.BytesIO()
    np.savez(buffer, header=json.dumps(header), rows=rows, people=people)
    return buffer.getvalue()


def _unpack(known: Schemas, content: bytes) -> Population:
    with np.load(io.BytesIO(content)) as stored:
        header, rows, people = json.loads(str(stored["header"])), stored["rows"], stored["people"]
    patterns = {
        name: {Source(schema_id, preset): dict(codes) for schema_id, preset, codes in groups}
        for name, groups in header["patterns"].items()
    }
    reports = Reports(known.get, len(people), dict(zip(patterns, rows, strict=True)), patterns)
    return Population(known.current, reports, people, header["head_count"], central.HEAD_COUNT_VARIANCE)


class Published:
    """This process's copy of the latest snapshot."""

    def __init__(self, server: App) -> None:
        self._server = server
        self._snapshot: Snapshot | None = None

    def latest(self) -> Snapshot | None:
        with self._server.database.read() as connection:
            latest = connection.execute(_LATEST).first()
            if latest and (self._snapshot is None or self._snapshot.id != latest.id):
                row = connection.execute(_LATEST.add_columns(snapshots.c.content)).one()
                self._snapshot = Snapshot(row.id, row.taken_at, _unpack(self._server.kept(Schemas), row.content))
        return self._snapshot
