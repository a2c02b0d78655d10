from datetime import datetime
from typing import Literal

from pydantic import Field

from app.facts import EventChange, InvitationChange
from hereabouts_core.wire import Answer

Kind = Literal[InvitationChange, EventChange, "event.reminder", "friend.requested", "friend.added"]
Push = Literal["visible", "wake", "none"]


class Change(Answer):
    id: str = Field(examples=["1042"])
    """Pass the last one that you have dealt with as `after`."""
    at: datetime
    kind: Kind
    user_id: str = Field(examples=["ben"])
    """Whom it concerns."""
    event_id: str | None = Field(examples=["5f0c8a1e9b3d4c7fa2e6d1b08c94e357"])
    invitation_id: str | None = Field(examples=["c41d7e02a96b4f58b3e0d7a15f2c8b64"])
    push: Push
    """What to send to the user: a notification, a silent push (at most one in 24 hours), or nothing."""
