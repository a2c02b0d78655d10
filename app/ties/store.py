"""Each discoverable member's ties and signature, packed into one row."""

from bisect import bisect
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from app import graphs
from app.graphs import Matrix
from app.ties.scoring import Method, Pairs
from app.ties.tables import generations, tie_lists
from app.users.tables import avoidances, friendships, users
from hereabouts_core.arrays import Floats, Ints
from hereabouts_core.social import Tie
from hereabouts_infra.database import Database, among, insert_columns

_ENTRY = np.dtype([("other", "<i4"), ("score", "<f4"), ("signs", "u1"), ("met", "?")])
_DELETED_AT_ONCE = 5000
_COARSE_SCORES = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9)
_COARSE_EDGES = (0.025, 0.075, 0.175, 0.375, 0.625, 0.825)


class Entry(NamedTuple):
    other: int
    score: float
    signs: int
    met: bool


class Suggestion(NamedTuple):
    rank: int
    user_id: str
    entry: Entry

    def for_the_user(self) -> Tie:
        """A fine score, watched from one rebuild to the next, would tell a user when the other was near."""
        return Tie(user_id=self.user_id, score=_COARSE_SCORES[bisect(_COARSE_EDGES, self.entry.score)])


class Generation(NamedTuple):
    id: int
    computed_at: int
    method: Method
    weights: list[float]


_PUBLISHED = sa.select(sa.func.max(generations.c.id)).where(generations.c.computed_at.is_not(None)).scalar_subquery()
_CURRENT = sa.select(*generations.c[Generation._fields]).where(generations.c.id == _PUBLISHED)
_MINE = (tie_lists.c.generation == generations.c.id) & (tie_lists.c.member == sa.bindparam("member"))
_LIST = (
    sa.select(generations.c.computed_at, tie_lists.c.entries)
    .outerjoin_from(generations, tie_lists, _MINE)
    .where(generations.c.id == _PUBLISHED)
)


def begin_generation(connection: sa.Connection, method: Method) -> int:
    return int(connection.execute(generations.insert().values(method=method).returning(generations.c.id)).scalar_one())


def add_lists(
    connection: sa.Connection, generation: int, people: Ints, pairs: Pairs, signatures: Sequence[bytes]
) -> None:
    entries = np.empty(len(pairs.other), dtype=_ENTRY)
    for name in Entry._fields:
        entries[name] = getattr(pairs, name)
    lists = np.split(entries, np.searchsorted(pairs.person, people[1:]))
    present = sa.select(users.c.member).where(among(connection, users.c.member, people.tolist()))
    kept = np.searchsorted(people, connection.scalars(present).all()).tolist()
    columns = {"entries": [lists[at].tobytes() for at in kept], "signature": [signatures[at] for at in kept]}
    insert_columns(connection, tie_lists, {"member": people[kept], "generation": generation, **columns})


def publish(database: Database, generation: int, computed_at: int, weights: Floats) -> None:
    """Switch readers over in one small transaction, then clear away the older generations bit by bit."""
    with database.write() as connection:
        done = {"computed_at": computed_at, "weights": weights.tolist()}
        connection.execute(generations.update().where(generations.c.id == generation).values(done))
        connection.execute(generations.delete().where(generations.c.id < generation))
    key = tie_lists.c["generation", "member"]
    stale = sa.tuple_(*key).in_(sa.select(*key).where(tie_lists.c.generation < _PUBLISHED).limit(_DELETED_AT_ONCE))
    while True:
        with database.write() as connection:
            if not connection.execute(tie_lists.delete().where(stale)).rowcount:
                return


def current(connection: sa.Connection) -> Generation | None:
    row = connection.execute(_CURRENT).first()
    return Generation(*row) if row else None


def stored(connection: sa.Connection, generation: int, members: Iterable[int]) -> dict[int, tuple[list[Entry], bytes]]:
    query = sa.select(*tie_lists.c["member", "entries", "signature"]).where(tie_lists.c.generation == generation)
    rows = connection.execute(query.where(among(connection, tie_lists.c.member, members)))
    return {member: (_entries(entries), signature) for member, entries, signature in rows}


def likely(connection: sa.Connection, generation: Generation, least: float) -> Matrix:
    """The ties with at least this probability, as a graph. The paper's scores are not probabilities, and give none."""
    lists = sa.select(*tie_lists.c["member", "entries"]).where(tie_lists.c.generation == generation.id)
    rows = connection.execute(lists).all() if generation.method == "default" else []
    entries = np.frombuffer(b"".join(row.entries for row in rows), dtype=_ENTRY)
    member = np.repeat([row.member for row in rows], [len(row.entries) // _ENTRY.itemsize for row in rows]).astype(
        np.int64
    )
    kept, size = entries["score"] >= least, int(max(member.max(initial=0), entries["other"].max(initial=0))) + 1
    graph = graphs.tally(member[kept], entries["other"][kept], (size, size), entries["score"][kept])
    return Matrix(graph.maximum(graph.T))


def suggestions(connection: sa.Connection, member: int) -> tuple[list[Suggestion], int | None]:
    """A discoverable member's ties, and when they were computed. Who may be suggested is decided now, not then."""
    computed_at, packed = connection.execute(_LIST, {"member": member}).first() or (None, None)
    if not (entries := _entries(packed or b"")):
        return [], computed_at
    other, mine, theirs = users.c.member, friendships.alias(), friendships.alias()
    mutual = sa.exists().where(theirs.c.member == other, mine.c.member == member, mine.c.friend == theirs.c.friend)
    query = sa.select(other, users.c.id).where(
        among(connection, other, (each.other for each in entries)),
        users.c.discoverable,
        ~sa.exists().where(friendships.c.member == member, friendships.c.friend == other),
        ~sa.exists().where(avoidances.c.member == member, avoidances.c.other == other),
        ~sa.exists().where(avoidances.c.member == other, avoidances.c.other == member),
        among(connection, other, (each.other for each in entries if each.met)) | mutual,
    )
    ids = dict(connection.execute(query).all())
    return [
        Suggestion(rank, ids[each.other], each) for rank, each in enumerate(entries) if each.other in ids
    ], computed_at


def _entries(packed: bytes) -> list[Entry]:
    return list(map(Entry._make, np.frombuffer(packed, dtype=_ENTRY).tolist()))
