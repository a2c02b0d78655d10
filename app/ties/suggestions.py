"""Who on a member's list may be suggested to them now, and how much each caller is told."""

from bisect import bisect
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
import sqlalchemy as sa

from app.friends.tables import blocks_and_dismissals, friendships
from app.ties.scoring.features import Sign
from app.ties.store import ENTRY, PUBLISHED
from app.ties.tables import generations, tie_lists
from app.users.tables import users
from hereabouts_infra.db.database import Database
from hereabouts_infra.db.queries import among_parameter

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


_MINE = (tie_lists.c.generation == generations.c.id) & (tie_lists.c.member == sa.bindparam("member"))
_PARTED_IN, _VISITS_DELETED_IN = (
    sa.select(column).where(users.c.member == sa.bindparam("member")).scalar_subquery()
    for column in (users.c.friend_lost_in_generation, users.c.visits_deleted_in_generation)
)
_LIST = (
    sa.select(*generations.c["id", "computed_at"], tie_lists.c.entries, _PARTED_IN, _VISITS_DELETED_IN)
    .outerjoin_from(generations, tie_lists, _MINE)
    .where(generations.c.id == PUBLISHED)
)


def _may_be_suggested() -> sa.Select[int, str]:
    member, other = sa.bindparam("member", type_=sa.BigInteger), users.c.member
    mine, theirs = friendships.alias(), friendships.alias()
    mutual = sa.exists().where(theirs.c.member == other, mine.c.member == member, mine.c.friend == theirs.c.friend)
    has_kept_friends = users.c.friend_lost_in_generation < sa.bindparam("friends_as_of")
    has_kept_visits = users.c.visits_deleted_in_generation < sa.bindparam("visits_as_of")
    return sa.select(other, users.c.id).where(
        among_parameter(other, "others"),
        users.c.discoverable,
        other.not_in(sa.select(friendships.c.friend).where(friendships.c.member == member)),
        other.not_in(sa.select(blocks_and_dismissals.c.other).where(blocks_and_dismissals.c.member == member)),
        other.not_in(sa.select(blocks_and_dismissals.c.member).where(blocks_and_dismissals.c.other == member)),
        # A mutual friend is looked for again only if one of the two has since lost a friend or deleted a visit.
        (has_kept_visits & (has_kept_friends | among_parameter(other, "met"))) | mutual,
    )


_MAY_BE_SUGGESTED = _may_be_suggested()


def read(database: Database, member: int) -> tuple[list[Suggestion], int | None]:
    """A discoverable member's ties, and when they were computed. Who may be suggested is decided now, not then."""
    if not (rows := database.rows(_LIST, member=member)):
        return [], None
    ((generation, computed_at, packed, friend_lost_in_generation, visits_deleted_in_generation),) = rows
    entries = np.frombuffer(packed or b"", dtype=ENTRY)
    others, met = entries["other"].tolist(), entries["other"][entries["met"]].tolist()
    trusted = {
        "friends_as_of": generation if (friend_lost_in_generation or 0) < generation else 0,
        "visits_as_of": generation if (visits_deleted_in_generation or 0) < generation else 0,
    }
    allowed = database.rows(_MAY_BE_SUGGESTED, member=member, others=others, met=met, **trusted)
    ids = {row.member: row.id for row in allowed}
    return [
        (rank, ids[other], score, signs, has_met)
        for rank, (other, score, signs, has_met) in enumerate(entries.tolist())
        if other in ids
    ], computed_at
