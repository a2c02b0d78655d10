from datetime import datetime
from typing import Literal

from hereabouts_core.wire import Answer

Kind = Literal[
    "invitation.created",
    "invitation.accepted",
    "invitation.waitlisted",
    "invitation.promoted",
    "invitation.declined",
    "invitation.withdrawn",
    "invitation.cancelled",
    "event.created",
    "event.changed",
    "event.cancelled",
    "friend.requested",
    "friend.added",
]


class Change(Answer):
    id: str
    """Pass the last one that you have dealt with as `after`."""
    at: datetime
    kind: Kind
    user_id: str
    """Whom it concerns."""
    event_id: str | None
    invitation_id: str | None
