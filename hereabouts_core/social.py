"""What the app server tells a device."""

from datetime import datetime
from typing import Literal

from hereabouts_core.wire import Answer, Page

InvitationStatus = Literal["pending", "accepted", "waitlisted"]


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


class Event(Answer):
    id: str
    organizer_id: str
    title: str
    starts_at: datetime
    lat: float
    lon: float
    capacity: int
    min_friends: int
    requirements: dict[str, list[str]]
    """For each field, the values that an attendee must have one of."""
    strategy: str
    seats_taken: int


class Invitation(Answer):
    id: str
    user_id: str
    status: InvitationStatus
    event: Event
