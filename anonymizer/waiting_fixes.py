"""Fixes wait in sealed batches until stragglers have had time to come. Then they are taken out, to find their stays."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np
import sqlalchemy as sa

from anonymizer.sealing import Sealer
from anonymizer.tables import fix_batches
from hereabouts_core import grid
from hereabouts_core.limits import HOUR
from hereabouts_core.stays import FIX, Fixes
from hereabouts_infra.db.queries import among

_READ_EVERY = HOUR // 2
"""A person's fixes are read at most this often."""
_INSERT = fix_batches.insert()

Kind = Literal[
    "on_time",  # uploaded before its first fix had waited for stragglers
    "backdated",  # uploaded later than that
    "tail",  # what is left of an earlier reading: the fixes of a stay that is still open
]


class Batch(TypedDict):
    """A row of `fix_batches`."""

    person: int
    kind: Kind
    count: int
    ready_at: int
    sealed: bytes


class Taken(NamedTuple):
    fixes: Fixes
    unreadable: int
    """How many more were sealed under another secret."""


def seal(sealer: Sealer, person: int, fixes: Fixes, kind: Kind, ready_at: int) -> Batch:
    return Batch(
        person=person,
        kind=kind,
        count=len(fixes),
        ready_at=grid.round_up(ready_at, _READ_EVERY),
        sealed=sealer.seal("fixes", person, fixes.tobytes()),
    )


def store(connection: sa.Connection, batches: Sequence[Batch]) -> None:
    if batches:
        connection.execute(_INSERT, batches)


def load(connection: sa.Connection, sealer: Sealer, owners: Sequence[int]) -> dict[int, Fixes]:
    """All of these people's fixes, which go on waiting."""
    query = sa.select(*fix_batches.c["person", "sealed"]).where(among(connection, fix_batches.c.person, owners))
    return _open_by_owner(sealer, connection.execute(query).all())


def take_out(connection: sa.Connection, sealer: Sealer, batch_ids: Sequence[int]) -> dict[int, Taken]:
    """Delete batches, and return each owner's fixes."""
    statement = fix_batches.delete().where(among(connection, fix_batches.c.id, batch_ids))
    rows = connection.execute(statement.returning(*fix_batches.c["person", "sealed", "count"])).all()
    stored = Counter[int]()
    for person, _, fix_count in rows:
        stored[person] += fix_count
    return {
        person: Taken(fixes, unreadable=stored[person] - len(fixes))
        for person, fixes in _open_by_owner(sealer, rows).items()
    }


def delete_between(connection: sa.Connection, sealer: Sealer, person: int, since: int, until: int) -> int:
    """Delete a person's fixes from `since` up to, but not including, `until`. Return how many there were."""
    deleted = 0
    for batch in connection.execute(sa.select(fix_batches).where(fix_batches.c.person == person)).all():
        fixes = np.frombuffer(_open(sealer, batch), dtype=FIX)
        is_inside = (fixes["time"] >= since) & (fixes["time"] < until)
        if not is_inside.any():
            continue
        connection.execute(fix_batches.delete().where(fix_batches.c.id == batch.id))
        rest = fixes[~is_inside]
        if len(rest):
            store(connection, [seal(sealer, person, rest, batch.kind, batch.ready_at)])
        deleted += len(fixes) - len(rest)
    return deleted


def count(connection: sa.Connection, *where: sa.ColumnElement[bool]) -> int:
    return int(connection.scalar(sa.select(sa.func.sum(fix_batches.c["count"])).where(*where)) or 0)


def _open(sealer: Sealer, batch: Any) -> bytes:
    """A batch that was sealed under another secret gives no fixes."""
    return sealer.open("fixes", batch.person, batch.sealed) or b""


def _open_by_owner(sealer: Sealer, batches: Sequence[Any]) -> dict[int, Fixes]:
    contents = defaultdict(list)
    for batch in batches:
        contents[batch.person].append(_open(sealer, batch))
    return {person: np.frombuffer(b"".join(contents[person]), dtype=FIX) for person in sorted(contents)}
