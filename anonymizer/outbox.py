"""The outbox: all that ever leaves the anonymizer. It holds whole crowds, and notices of erasures."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple, TypedDict

import numpy as np
import sqlalchemy as sa
from pydantic_core import from_json, to_json

from anonymizer import tables
from anonymizer.cloaking import Cloaks
from anonymizer.context import Anonymizer
from hereabouts_core import tiles
from hereabouts_core.arrays import Ints, batches
from hereabouts_core.wire import to_time
from hereabouts_infra.db.queries import among
from hereabouts_infra.runtime.logs import Reportable

_MEMBERS_A_DELIVERY = 20_000
"""About 700 kB of pseudonyms."""
NOBODY = 0
"""The owner under which a delivery is sealed. People are numbered from 1."""
_IS_NOTICE = tables.outbox.c.crowds == 0
_WAS_NEVER_REFUSED = tables.outbox.c.set_aside_at.is_(None)


class CrowdTooSmall(Reportable):
    """A fault in the code has broken the crowd rule. It rolls back the transaction that would release the crowd."""


class Entry(NamedTuple):
    """A row of the outbox, which is one delivery."""

    id: int
    crowds: int
    body: bytes
    is_sealed: bool


class _Crowd(TypedDict):
    """`hereabouts_core.deliveries.Crowd`, as it is written."""

    zoom: int
    x: int
    y: int
    start: datetime
    end: datetime
    members: list[str]


def add_crowds(server: Anonymizer, connection: sa.Connection, cloaks: Cloaks, person: Ints, k: Ints) -> int:
    """Put the cloaks' crowds in the outbox, and return how many there are. `person` and `k` go with each cloak.

    Crowds are sorted by cloak and members by pseudonym, each once, so nothing shows who came first or how often.
    """
    pseudonyms = _pseudonyms(connection, person)
    stays_by_cloak = defaultdict(list)
    each_stays_cloak = zip(cloaks.tile.tolist(), cloaks.start.tolist(), cloaks.end.tolist(), strict=True)
    for cloak, owner, stay_k in zip(each_stays_cloak, person.tolist(), k.tolist(), strict=True):
        stays_by_cloak[cloak].append((pseudonyms[owner], stay_k))

    in_order = sorted(stays_by_cloak)
    zooms, xs, ys = tiles.unpack(np.array([tile for tile, _, _ in in_order], dtype=np.int64))
    crowds = []
    for cloak, zoom, x, y in zip(in_order, zooms.tolist(), xs.tolist(), ys.tolist(), strict=True):
        _, start, end = cloak
        members = sorted({pseudonym for pseudonym, _ in stays_by_cloak[cloak]})
        crowd = _Crowd(zoom=zoom, x=x, y=y, start=to_time(start), end=to_time(end), members=members)
        require_enough_members(crowd, [stay_k for _, stay_k in stays_by_cloak[cloak]])
        crowds.append(crowd)

    sizes = np.array([len(crowd["members"]) for crowd in crowds], dtype=np.int64)
    for batch in batches(sizes, _MEMBERS_A_DELIVERY):
        row = {**_as_columns(server, crowds[batch]), "released_at": server.clock()}
        connection.execute(tables.outbox.insert().values(row))
    return len(crowds)


def keep_only(server: Anonymizer, connection: sa.Connection, entry: Entry, crowds: Sequence[Any]) -> None:
    """Leave in an entry only these of its crowds, each as it was."""
    connection.execute(tables.outbox.update().where(tables.outbox.c.id == entry.id).values(_as_columns(server, crowds)))


def _as_columns(server: Anonymizer, crowds: Sequence[Any]) -> dict[str, object]:
    body = server.sealer.seal("outbox", NOBODY, to_json({"crowds": crowds}))
    return {"crowds": len(crowds), "body": body, "is_sealed": True}


def require_enough_members(crowd: _Crowd, k_of_each_stay: Sequence[int]) -> None:
    """The crowd rule once more, on the very crowd that is written. It shares no code with `crowd_rule.py`."""
    distinct_members = len(set(crowd["members"]))
    for k in k_of_each_stay:
        if distinct_members < k:
            raise CrowdTooSmall(f"a crowd of {distinct_members} has a member whose k is {k}")


def _pseudonyms(connection: sa.Connection, person: Ints) -> dict[int, str]:
    is_wanted = among(connection, tables.people.c.id, np.unique(person).tolist())
    return dict(connection.execute(sa.select(tables.people.c.id, tables.people.c.pseudonym).where(is_wanted)).all())


def add_erasure_notice(connection: sa.Connection, pseudonym_hashes: Sequence[str], now: int) -> None:
    """It tells of no place or time, so it is not sealed, and a restore can write it without the secret."""
    body = to_json({"erased_hashes": pseudonym_hashes})
    connection.execute(tables.outbox.insert().values(crowds=0, body=body, released_at=now))


def hashes_in_notices(connection: sa.Connection) -> set[str]:
    """Of the pseudonyms that have been erased here, and of which the app is still to be told."""
    bodies = connection.scalars(sa.select(tables.outbox.c.body).where(_IS_NOTICE))
    return {pseudonym_hash for body in bodies for pseudonym_hash in from_json(bytes(body))["erased_hashes"]}


def next_notice(connection: sa.Connection, now: int) -> Entry | None:
    return _next(connection, now, _IS_NOTICE)


def next_crowds(connection: sa.Connection, now: int) -> Entry | None:
    """Crowds that were released before an erasure wait until the app knows of it, or the person would come back."""
    last_notice = connection.scalar(sa.select(sa.func.max(tables.outbox.c.id)).where(_IS_NOTICE))
    return _next(connection, now, tables.outbox.c.id > (last_notice or 0), ~_IS_NOTICE)


def _next(connection: sa.Connection, now: int, *where: sa.ColumnElement[bool]) -> Entry | None:
    """The oldest entry. One that is being retried comes after all others."""
    query = sa.select(*tables.outbox.c[Entry._fields]).where(*where).order_by(tables.outbox.c.id).limit(1)
    for is_due in (_WAS_NEVER_REFUSED, tables.outbox.c.retry_at <= now):
        row = connection.execute(query.where(is_due)).first()
        if row is not None:
            return Entry(*row)
    return None


def body_of(server: Anonymizer, entry: Entry) -> bytes | None:
    """The JSON of an entry, or None if it was sealed under another secret."""
    if entry.is_sealed:
        return server.sealer.open("outbox", NOBODY, entry.body)
    return bytes(entry.body)


def delete(connection: sa.Connection, entry: Entry) -> None:
    connection.execute(tables.outbox.delete().where(tables.outbox.c.id == entry.id))


def count_crowds(connection: sa.Connection) -> int:
    return int(connection.scalar(sa.select(sa.func.sum(tables.outbox.c.crowds)).where(_WAS_NEVER_REFUSED)) or 0)


def seconds_waited(connection: sa.Connection, now: int) -> int:
    """How long the oldest entry has waited, of those that are not set aside."""
    query = sa.select(sa.func.min(tables.outbox.c.released_at)).where(_WAS_NEVER_REFUSED)
    released_at: int | None = connection.scalar(query)
    return 0 if released_at is None else now - released_at
