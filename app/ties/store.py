"""Each discoverable member's ties and signature, packed into one row."""

from bisect import bisect
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from app import graphs
from app.graphs import Matrix
from app.ties.features import Sign
from app.ties.scoring import Method, Pairs
from app.ties.tables import generations, tie_lists
from app.users.tables import avoidances, friendships, users
from hereabouts_core.arrays import Floats, Ints
from hereabouts_infra.database import Database
from hereabouts_infra.lookups import one_of
from hereabouts_infra.statements import among, insert_columns

_ENTRY = np.dtype([("other", "<i4"), ("score", "<f4"), ("signs", "u1"), ("met", "?")])
LIST_LENGTH = 50

_DELETED_AT_ONCE = 5000
_COARSE_SCORES = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9)
_COARSE_EDGES = (0.025, 0.075, 0.175, 0.375, 0.625, 0.825)


Suggestion = tuple[int, str, float, int, bool]
"""A tie's rank, the other's id, the score, its signs, and whether the two have met."""


def for_the_user(found: Iterable[Suggestion]) -> list[dict[str, Any]]:
    """As `Tie`s. A fine score, watched from one rebuild to the next, would tell a user when the other was near."""
    return [
        {"user_id": user_id, "score": _COARSE_SCORES[bisect(_COARSE_EDGES, score)], "evidence": None}
        for _, user_id, score, _, _ in found
    ]


def for_the_backend(found: Iterable[Suggestion]) -> list[dict[str, Any]]:
    return [
        {"user_id": user_id, "score": round(score, 6), "evidence": evidence_names(signs)}
        for _, user_id, score, signs, _ in found
    ]


@cache
def evidence_names(signs: int) -> list[str]:
    return [str(sign.name).lower() for sign in Sign(signs)]


class Generation(NamedTuple):
    id: int
    computed_at: int
    method: Method
    weights: list[float]
    built_at: int
    basis: int
    refreshed: int


class Lists(NamedTuple):
    pairs: Pairs
    records: dict[int, bytes]
    """Each member's signature."""


_PUBLISHED = sa.select(sa.func.max(generations.c.id)).where(generations.c.computed_at.is_not(None)).scalar_subquery()
_CURRENT = sa.select(*generations.c[Generation._fields]).where(generations.c.id == _PUBLISHED)
_MINE = (tie_lists.c.generation == generations.c.id) & (tie_lists.c.member == sa.bindparam("member"))
_PARTED_IN = sa.select(users.c.parted_in).where(users.c.member == sa.bindparam("member")).scalar_subquery()
_LIST = (
    sa.select(*generations.c["id", "computed_at"], tie_lists.c.entries, _PARTED_IN)
    .outerjoin_from(generations, tie_lists, _MINE)
    .where(generations.c.id == _PUBLISHED)
)


def begin_generation(connection: sa.Connection, method: Method, now: int, basis: int) -> int:
    row = generations.insert().values(method=method, built_at=now, basis=basis, refreshed=0)
    return int(connection.execute(row.returning(generations.c.id)).scalar_one())


def put_lists(
    connection: sa.Connection, generation: int, people: Ints, pairs: Pairs, signatures: Sequence[bytes]
) -> None:
    entries = np.empty(len(pairs.other), dtype=_ENTRY)
    for name in ("other", "score", "signs", "met"):
        entries[name] = getattr(pairs, name)
    lists = np.split(entries, np.searchsorted(pairs.person, people[1:]))
    present = sa.select(users.c.member).where(among(connection, users.c.member, people.tolist()))
    kept = np.searchsorted(people, connection.scalars(present).all()).tolist()
    columns = {"entries": [lists[at].tobytes() for at in kept], "signature": [signatures[at] for at in kept]}
    replacing = "(generation, member) DO UPDATE SET entries = excluded.entries, signature = excluded.signature"
    insert_columns(connection, tie_lists, {"member": people[kept], "generation": generation, **columns}, replacing)


def drop_lists(connection: sa.Connection, members: Iterable[int]) -> None:
    connection.execute(tie_lists.delete().where(among(connection, tie_lists.c.member, members)))


def note_refresh(database: Database, generation: int, computed_at: int, people: int) -> None:
    with database.write() as connection:
        done = {"computed_at": computed_at, "refreshed": generations.c.refreshed + people}
        connection.execute(generations.update().where(generations.c.id == generation).values(done))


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
    entries = np.frombuffer(b"".join(row[1] for row in rows), dtype=_ENTRY)
    member, length = np.array([(row[0], len(row[1])) for row in rows], dtype=np.int64).reshape(-1, 2).T
    person, other = np.repeat(member, length // _ENTRY.itemsize), entries["other"].astype(np.int64)
    return Pairs(person, other, entries["score"], entries["signs"], entries["met"])


def _may_be_suggested() -> sa.Select[int, str]:
    member, other = sa.bindparam("member", type_=sa.BigInteger), users.c.member
    mine, theirs = friendships.alias(), friendships.alias()
    mutual = sa.exists().where(theirs.c.member == other, mine.c.member == member, mine.c.friend == theirs.c.friend)
    return sa.select(other, users.c.id).where(
        one_of(other, sa.bindparam("others")),
        users.c.discoverable,
        other.not_in(sa.select(friendships.c.friend).where(friendships.c.member == member)),
        other.not_in(sa.select(avoidances.c.other).where(avoidances.c.member == member)),
        other.not_in(sa.select(avoidances.c.member).where(avoidances.c.other == member)),
        # A mutual friend is looked for again only if one of the two has lost a friend since the list was made.
        (users.c.parted_in < sa.bindparam("trusted")) | one_of(other, sa.bindparam("met")) | mutual,
    )


_MAY_BE_SUGGESTED = _may_be_suggested()


def suggestions(database: Database, member: int) -> tuple[list[Suggestion], int | None]:
    """A discoverable member's ties, and when they were computed. Who may be suggested is decided now, not then."""
    if not (rows := database.look_up(_LIST, member=member)):
        return [], None
    ((generation, computed_at, packed, parted_in),) = rows
    entries = np.frombuffer(packed or b"", dtype=_ENTRY)
    others, met = entries["other"].tolist(), entries["other"][entries["met"]].tolist()
    trusted = generation if (parted_in or 0) < generation else 0
    ids = dict(database.look_up(_MAY_BE_SUGGESTED, member=member, others=others, met=met, trusted=trusted))
    return [
        (rank, ids[other], score, signs, has_met)
        for rank, (other, score, signs, has_met) in enumerate(entries.tolist())
        if other in ids
    ], computed_at


def note_parting(connection: sa.Connection, members: Iterable[int]) -> None:
    """These have lost a friend, so their listed ties may have lost the mutual friend that allowed them."""
    newest = sa.select(sa.func.coalesce(sa.func.max(generations.c.id), 0)).scalar_subquery()
    update = users.update().where(users.c.member == sa.bindparam("who")).values(parted_in=newest)
    if rows := [{"who": each} for each in sorted(members)]:
        connection.execute(update, rows)
