"""Who on a member's list may be suggested to them now, and how much each caller is told."""

from bisect import bisect
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from app.friends.tables import blocks_and_dismissals, friendships
from app.ties.scoring.features import Sign
from app.ties.store import ENTRY, PUBLISHED
from app.ties.tables import generations, tie_lists
from app.users.tables import users
from hereabouts_infra.db.database import Database
from hereabouts_infra.db.queries import among_parameter

SCORE_DIGITS = 6
"""For the backend. Scores are stored as 32-bit floats, which hold no more."""
_COARSE_SCORES = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9)
_COARSE_EDGES = (0.025, 0.075, 0.175, 0.375, 0.625, 0.825)  # about halfway between those
_NO_GENERATION = 0  # they count from 1


class Suggestion(NamedTuple):
    rank: int
    """Its place in the stored list."""
    user_id: str
    score: float
    signs: int
    have_met: bool


class Suggestions(NamedTuple):
    items: list[Suggestion]
    computed_at: int | None


def for_the_user(found: Iterable[Suggestion]) -> list[dict[str, Any]]:
    """As `Tie`s. A fine score, watched from one rebuild to the next, would tell a user when the other was near."""
    return [
        {"user_id": tie.user_id, "score": _COARSE_SCORES[bisect(_COARSE_EDGES, tie.score)], "evidence": None}
        for tie in found
    ]


def for_the_backend(found: Iterable[Suggestion]) -> list[dict[str, Any]]:
    return [
        {"user_id": tie.user_id, "score": round(tie.score, SCORE_DIGITS), "evidence": evidence_names(tie.signs)}
        for tie in found
    ]


@cache
def evidence_names(signs: int) -> list[str]:
    return [str(sign.name).lower() for sign in Sign(signs)]


def _list_query() -> sa.Select[Any, Any, Any, Any, Any]:
    """One row if any generation is published. It has no entries if the member has no list."""
    member = sa.bindparam("member", type_=sa.BigInteger)
    friend_lost_in = sa.select(users.c.friend_lost_in_generation).where(users.c.member == member)
    visits_deleted_in = sa.select(users.c.visits_deleted_in_generation).where(users.c.member == member)
    is_their_list = (tie_lists.c.generation == generations.c.id) & (tie_lists.c.member == member)
    return (
        sa.select(
            generations.c.id,
            generations.c.computed_at,
            tie_lists.c.entries,
            friend_lost_in.scalar_subquery(),
            visits_deleted_in.scalar_subquery(),
        )
        .outerjoin_from(generations, tie_lists, is_their_list)
        .where(generations.c.id == PUBLISHED)
    )


def _may_be_suggested_query() -> sa.Select[int, str]:
    """Those of the `others` who may be suggested to the `member` now."""
    member = sa.bindparam("member", type_=sa.BigInteger)
    other = users.c.member
    of_member = friendships.alias()
    of_other = friendships.alias()
    have_a_mutual_friend = sa.exists().where(
        of_other.c.member == other, of_member.c.member == member, of_member.c.friend == of_other.c.friend
    )
    has_kept_friends = users.c.friend_lost_in_generation < sa.bindparam("friends_as_of")
    has_kept_visits = users.c.visits_deleted_in_generation < sa.bindparam("visits_as_of")
    return sa.select(other, users.c.id).where(
        among_parameter(other, "others"),
        users.c.discoverable,
        other.not_in(sa.select(friendships.c.friend).where(friendships.c.member == member)),
        other.not_in(sa.select(blocks_and_dismissals.c.other).where(blocks_and_dismissals.c.member == member)),
        other.not_in(sa.select(blocks_and_dismissals.c.member).where(blocks_and_dismissals.c.other == member)),
        # A mutual friend is looked for again only if one of the two has since lost a friend or deleted a visit.
        (has_kept_visits & (has_kept_friends | among_parameter(other, "met"))) | have_a_mutual_friend,
    )


_LIST = _list_query()
_MAY_BE_SUGGESTED = _may_be_suggested_query()


def read(database: Database, member: int) -> Suggestions:
    """A discoverable member's ties, and when they were computed. Who may be suggested is decided now, not then."""
    rows = database.rows(_LIST, member=member)
    if not rows:
        return Suggestions([], None)
    generation, computed_at, packed, friend_lost_in, visits_deleted_in = rows[0]
    entries = np.frombuffer(packed or b"", dtype=ENTRY)
    allowed = database.rows(
        _MAY_BE_SUGGESTED,
        member=member,
        others=entries["other"].tolist(),
        met=entries["other"][entries["met"]].tolist(),
        friends_as_of=_trusted_generation(generation, friend_lost_in),
        visits_as_of=_trusted_generation(generation, visits_deleted_in),
    )
    user_ids = {row.member: row.id for row in allowed}
    items = [
        Suggestion(rank, user_ids[other], score, signs, have_met)
        for rank, (other, score, signs, have_met) in enumerate(entries.tolist())
        if other in user_ids
    ]
    return Suggestions(items, computed_at)


def _trusted_generation(generation: int, own_loss_in: int | None) -> int:
    """If the member's own loss came after the generation began, the list is trusted for none of the others."""
    if own_loss_in is not None and own_loss_in >= generation:
        return _NO_GENERATION
    return generation
