from typing import Annotated, Literal

from pydantic import Field

from hereabouts_core.profiles import Name
from hereabouts_core.wire import Body, Label, Latitude, Longitude, Time, UserId

Strategy = Literal["waves", "greedy", "k-core"]


class NewEvent(Body):
    organizer_id: UserId
    title: Label
    starts_at: Time
    lat: Latitude
    lon: Longitude
    capacity: int = Field(ge=1, le=1000, strict=True)
    """Seats beside the organizer's."""
    min_friends: int = Field(ge=0, le=50, strict=True)
    """How many friends each attendee should have there: the k of the k-core."""
    requirements: dict[Name, Label | Annotated[list[Label], Field(max_length=48)]] = Field(default={}, max_length=16)
    """Conditions on profile fields, such as `{"age": "20-39", "activity": "hiking"}`, in whole bands."""
    strategy: Strategy = "waves"
