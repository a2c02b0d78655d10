"""Each discoverable member's ties and signature, packed into one row."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from app import graphs
from app.graphs import Matrix
from app.ties.scoring.scorer import Method, Pairs
from app.ties.tables import generations, tie_lists
from app.users.tables import users
from hereabouts_core.arrays import Floats, Ints
from hereabouts_infra.db.database import Database
from hereabouts_infra.db.inserts import insert_columns, updating
from hereabouts_infra.db.queries import among

ENTRY = np.dtype([("other", "<i4"), ("score", "<f4"), ("signs", "u1"), ("met", "?")])
LIST_LENGTH = 50

_DELETED_AT_ONCE = 5000


class Generation(NamedTuple):
    id: int
    computed_at: int
    method: Method
    weights: list[float]
    built_at: int
    input_version: int
    refreshed_members: int


class Lists(NamedTuple):
    pairs: Pairs
    records: dict[int, bytes]
    """Each member's signature."""


PUBLISHED = sa.select(sa.func.max(generations.c.id)).where(generations.c.computed_at.is_not(None)).scalar_subquery()
NEWEST = sa.select(sa.func.coalesce(sa.func.max(generations.c.id), 0)).scalar_subquery()
"""The latest generation that has been begun."""
_CURRENT = sa.select(*generations.c[Generation._fields]).where(generations.c.id == PUBLISHED)


def begin_generation(connection: sa.Connection, method: Method, now: int, input_version: int) -> int:
    row = generations.insert().values(method=method, built_at=now, input_version=input_version, refreshed_members=0)
    return int(connection.execute(row.returning(generations.c.id)).scalar_one())


def put_lists(
    connection: sa.Connection, generation: int, people: Ints, pairs: Pairs, signatures: Sequence[bytes]
) -> None:
    entries = np.empty(len(pairs.other), dtype=ENTRY)
    for name in ("other", "score", "signs", "met"):
        entries[name] = getattr(pairs, name)
    lists = np.split(entries, np.searchsorted(pairs.person, people[1:]))
    present = sa.select(users.c.member).where(among(connection, users.c.member, people.tolist()))
    kept = np.searchsorted(people, connection.scalars(present).all()).tolist()
    columns = {"entries": [lists[at].tobytes() for at in kept], "signature": [signatures[at] for at in kept]}
    replacing = updating("entries", "signature")
    insert_columns(connection, tie_lists, {"member": people[kept], "generation": generation, **columns}, replacing)


def drop_lists(connection: sa.Connection, members: Iterable[int]) -> None:
    connection.execute(tie_lists.delete().where(among(connection, tie_lists.c.member, members)))


def note_refresh(database: Database, generation: int, computed_at: int, people: int) -> None:
    with database.write() as connection:
        done = {"computed_at": computed_at, "refreshed_members": generations.c.refreshed_members + people}
        connection.execute(generations.update().where(generations.c.id == generation).values(done))


def publish(database: Database, generation: int, computed_at: int, weights: Floats) -> None:
    """Switch readers over in one small transaction, then clear away the older generations bit by bit."""
    with database.write() as connection:
        done = {"computed_at": computed_at, "weights": weights.tolist()}
        connection.execute(generations.update().where(generations.c.id == generation).values(done))
        connection.execute(generations.delete().where(generations.c.id < generation))
    key = tie_lists.c["generation", "member"]
    stale = sa.tuple_(*key).in_(sa.select(*key).where(tie_lists.c.generation < PUBLISHED).limit(_DELETED_AT_ONCE))
    while True:
        with database.write() as connection:
            if not connection.execute(tie_lists.delete().where(stale)).rowcount:
                return


def current(connection: sa.Connection) -> Generation | None:
    row = connection.execute(_CURRENT).first()
    return Generation(*row) if row else None


def lists(connection: sa.Connection, generation: int, members: Iterable[int]) -> Lists:
    query = sa.select(*tie_lists.c["member", "entries", "signature"]).where(tie_lists.c.generation == generation)
    rows = connection.execute(query.where(among(connection, tie_lists.c.member, members))).all()
    return Lists(_pairs(rows), {member: signature for member, _, signature in rows})


def likely(connection: sa.Connection, generation: Generation, least: float) -> Matrix:
    """The ties with at least this probability, as a graph. The paper's scores are not probabilities, and give none."""
    query = sa.select(*tie_lists.c["member", "entries"]).where(tie_lists.c.generation == generation.id)
    parts = connection.execute(query).partitions(5000) if generation.method == "default" else ()
    pairs = Pairs.joined([each.where(each.score >= least) for each in map(_pairs, parts)])
    size = int(max(pairs.person.max(initial=0), pairs.other.max(initial=0))) + 1
    graph = graphs.tally(pairs.person, pairs.other, (size, size), pairs.score)
    return Matrix(graph.maximum(graph.T))


def _pairs(rows: Sequence[Any]) -> Pairs:
    """From rows that start with a member and their entries."""
    entries = np.frombuffer(b"".join(row[1] for row in rows), dtype=ENTRY)
    member, length = np.array([(row[0], len(row[1])) for row in rows], dtype=np.int64).reshape(-1, 2).T
    person, other = np.repeat(member, length // ENTRY.itemsize), entries["other"].astype(np.int64)
    return Pairs(person, other, entries["score"], entries["signs"], entries["met"])
