from datetime import datetime

from pydantic import Field, StrictBool

from hereabouts_core.wire import Answer, Body


class NewMark(Body):
    came: StrictBool


class Mark(Answer):
    user_id: str = Field(examples=["ben"])
    came: bool = Field(examples=[True])


class AttendanceRecord(Answer):
    event_id: str = Field(examples=["run-2026-05-30"])
    time: datetime
    """The event's start."""
    came: bool = Field(examples=[True])
    imported: bool = Field(examples=[True])
    """If so, `event_id` is the backend's own."""
