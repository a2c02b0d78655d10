"""Who on a member's list may be suggested to them now, and how much each caller is told."""

from bisect import bisect
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from app.attendance import together
from app.attendance.tables import attendance
from app.friends.tables import blocks_and_dismissals, friendships
from app.ties import reasons
from app.ties.scoring.attendance import FEWEST_EVENTS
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


class Suggestion(NamedTuple):
    rank: int
    """Its place in the stored list."""
    user_id: str
    score: float
    signs: int
    have_met: bool
    mutual_friends: int
    events_together: int

    @property
    def reason(self) -> str | None:
        return reasons.in_words(self.mutual_friends, self.events_together)


class Suggestions(NamedTuple):
    items: list[Suggestion]
    computed_at: int | None


def for_the_user(found: Iterable[Suggestion]) -> list[dict[str, Any]]:
    """As `Tie`s. A fine score, watched from one rebuild to the next, would tell a user when the other was near."""
    return [
        {
            "user_id": tie.user_id,
            "score": _COARSE_SCORES[bisect(_COARSE_EDGES, tie.score)],
            "evidence": None,
            "reason": tie.reason,
            "mutual_friends": tie.mutual_friends,
            "events_together": reasons.events_for_the_user(tie.events_together),
        }
        for tie in found
    ]


def for_the_backend(found: Iterable[Suggestion]) -> list[dict[str, Any]]:
    return [
        {
            "user_id": tie.user_id,
            "score": round(tie.score, SCORE_DIGITS),
            "evidence": evidence_names(tie.signs, has_shared_events=tie.events_together > 0),
            "reason": tie.reason,
            "mutual_friends": tie.mutual_friends,
            "events_together": tie.events_together,
        }
        for tie in found
    ]


@cache
def evidence_names(signs: int, *, has_shared_events: bool) -> list[str]:
    names = [str(sign.name).lower() for sign in Sign(signs)]
    if has_shared_events:
        names.append("shared_events")
    return names


def _list_query() -> sa.Select[Any, Any, Any, Any, Any]:
    """One row if any generation is published. It has no entries if the member has no list."""
    member = sa.bindparam("member", type_=sa.BigInteger)
    visits_deleted_in = sa.select(users.c.visits_deleted_in_generation).where(users.c.member == member)
    has_attendance = sa.exists().where(attendance.c.member == member)
    is_their_list = (tie_lists.c.generation == generations.c.id) & (tie_lists.c.member == member)
    return (
        sa.select(
            generations.c.id,
            generations.c.computed_at,
            tie_lists.c.entries,
            visits_deleted_in.scalar_subquery(),
            has_attendance,
        )
        .outerjoin_from(generations, tie_lists, is_their_list)
        .where(generations.c.id == PUBLISHED)
    )


def _others_query() -> sa.Select[int, str, int, int]:
    """Those of the `others` whom nothing keeps from the `member`, with how many mutual friends they have now."""
    member = sa.bindparam("member", type_=sa.BigInteger)
    other = users.c.member
    own_friends = sa.select(friendships.c.friend).where(friendships.c.member == member)
    of_other = friendships.alias()
    mutual_friends = sa.select(sa.func.count()).where(of_other.c.member == other, of_other.c.friend.in_(own_friends))
    return sa.select(other, users.c.id, users.c.visits_deleted_in_generation, mutual_friends.scalar_subquery()).where(
        among_parameter(other, "others"),
        users.c.discoverable,
        other.not_in(own_friends),
        other.not_in(sa.select(blocks_and_dismissals.c.other).where(blocks_and_dismissals.c.member == member)),
        other.not_in(sa.select(blocks_and_dismissals.c.member).where(blocks_and_dismissals.c.other == member)),
    )


_LIST = _list_query()
_OTHERS = _others_query()
_EVENTS_TOGETHER = together.events_together(sa.bindparam("member", type_=sa.BigInteger)).where(
    among_parameter(attendance.c.member, "others")
)


def read(database: Database, member: int) -> Suggestions:
    """A discoverable member's ties, and when they were computed. Who may be suggested is decided now, not then."""
    rows = database.rows(_LIST, member=member)
    if not rows:
        return Suggestions([], None)
    generation, computed_at, packed, own_visits_deleted_in, has_attendance = rows[0]
    entries = np.frombuffer(packed or b"", dtype=ENTRY)
    listed = entries["other"].tolist()
    others = {row[0]: row for row in database.rows(_OTHERS, member=member, others=listed)}
    event_rows = database.rows(_EVENTS_TOGETHER, member=member, others=listed) if has_attendance else []
    events_with = {row[0]: row[1] for row in event_rows}
    items = []
    for rank, (other, score, signs, had_met) in enumerate(entries.tolist()):
        if other not in others:
            continue
        _, user_id, visits_deleted_in, mutual_friends = others[other]
        events_together = events_with.get(other, 0)
        # Shared cloaks cannot be checked again here, so they count only while neither has deleted a visit.
        have_met = had_met and max(visits_deleted_in, own_visits_deleted_in or 0) < generation
        if have_met or mutual_friends or events_together >= FEWEST_EVENTS:
            items.append(Suggestion(rank, user_id, score, signs, have_met, mutual_friends, events_together))
    return Suggestions(items, computed_at)
