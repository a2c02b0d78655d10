"""What a device and the anonymizer say to each other."""

from datetime import datetime
from typing import Annotated

from pydantic import AwareDatetime, Field, StrictBool

from hereabouts_core.limits import MAX_K, MIN_K
from hereabouts_core.wire import Answer, Body, Latitude, Longitude

K = Annotated[int, Field(ge=MIN_K, le=MAX_K, strict=True)]


class Stay(Body):
    """Somewhere a person was. Without `left` it is a check-in."""

    arrived: AwareDatetime = Field(repr=False)
    left: AwareDatetime | None = Field(default=None, repr=False)
    lat: Latitude = Field(repr=False)
    lon: Longitude = Field(repr=False)
    sensitive: StrictBool = False
    """Never use a tile finer than zoom 14, as for the two ends of a workout."""


class Enrolment(Answer):
    device_token: str = Field(repr=False)
    """Keep it on the device. The app server must never see it."""
    link_code: str = Field(repr=False)
    """Hand it to the app server, once, to tie an account to this pseudonym."""
    link_code_expires_at: datetime
    recovery_code: str = Field(repr=False)
    """The person keeps it. The app server must never see it."""


class DeviceStatus(Answer):
    k: int
    waiting: int
    released: int
    dropped: int
    why: dict[str, dict[str, int]]
    """Counts by reason, for stays that are `waiting`, were `dropped`, or were `refused` on upload."""
