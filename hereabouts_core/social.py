"""What the app server tells a device."""

from datetime import datetime
from typing import Literal

from hereabouts_core.wire import Answer, Page

InvitationStatus = Literal["pending", "accepted", "waitlisted", "declined", "withdrawn", "expired", "cancelled"]


class Visit(Answer):
    """A cloak: the person was somewhere in this tile at some time in this window, as were at least k - 1 others."""

    start: datetime
    end: datetime
    south: float
    west: float
    north: float
    east: float
    place: list[str]
    """The named places around the tile, widest first."""


class Tie(Answer):
    user_id: str
    score: float
    """The probability that the two know each other. A user's token gets it coarsely."""
    evidence: list[str] | None = None
    """For the backend key only: the kinds of evidence behind the score."""


class Ties(Page[Tie]):
    computed_at: datetime | None
    reason: str | None = None
    """Why the list is empty."""


class Shortfall(Answer):
    seats: int
    """Free seats that nobody with `min_friends` friends there can be expected to take. Others are invited to them."""
    reason: str


class Event(Answer):
    id: str
    organizer_id: str
    title: str
    status: Literal["open", "closed", "cancelled"]
    starts_at: datetime
    ends_at: datetime
    respond_by: datetime
    timezone: str
    lat: float
    lon: float
    capacity: int
    seats_taken: int
    min_friends: int
    requirements: dict[str, list[str]]
    """For each field, the values that an attendee must have one of."""
    within_reach: bool = False
    """Whether only those who would travel as far as the venue should see it."""
    newcomer_share: float
    strategy: str
    shortfall: Shortfall | None = None
    """For the backend key only, and never inside an invitation."""


class Invitation(Answer):
    id: str
    user_id: str
    status: InvitationStatus
    event: Event
