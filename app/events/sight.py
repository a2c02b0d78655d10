"""How much of an event's texts and venue a member is shown, in answers and in calendars alike."""

from dataclasses import replace
from enum import StrEnum

import sqlalchemy as sa

from app.communities import membership_rule
from app.events import access, store
from app.events.store import EventRow
from app.events.tables import events
from app.friends.block_rule import Member


class Sight(StrEnum):
    ALL = "all"
    ALL_UNTIL_IT_IS_OVER = "all until it is over"
    """For an organizer from outside the community, whom the backend has named or who has left since."""
    NO_DETAILS = "no details"
    NO_VENUE = "no venue"
    """For someone who is shut out. They keep their cancelled invitation, but cannot follow where the event moves."""


def is_outside(member: Member) -> sa.ColumnElement[bool]:
    """A condition on events: it has a community, and the member is not in that."""
    return events.c.community.is_not(None) & ~membership_rule.is_member(member, events.c.community)


def of(member: Member) -> sa.ColumnElement[str]:
    """A column on events that holds the member's `Sight`. The first case that applies counts."""
    has_seat = store.has_status(member, "accepted") & ~events.c.is_cancelled
    as_an_outsider = sa.case(
        (events.c.organizer == member, Sight.ALL_UNTIL_IT_IS_OVER.value),
        (has_seat, Sight.NO_DETAILS.value),
        else_=Sight.NO_VENUE.value,
    )
    return sa.case(
        (is_outside(member), as_an_outsider),
        (has_seat | access.is_hosted_by(member), Sight.ALL.value),
        (store.has_status(member, store.REMOVED), Sight.NO_VENUE.value),
        else_=Sight.NO_DETAILS.value,
    )


def as_seen(event: EventRow, sight: str, now: int) -> EventRow:
    is_over = event.is_cancelled or event.ends_at <= now
    if sight == Sight.ALL or (sight == Sight.ALL_UNTIL_IT_IS_OVER and not is_over):
        return event
    if sight == Sight.NO_VENUE:
        return replace(event, details=None, description=None, lat=0, lon=0)
    return replace(event, details=None)
