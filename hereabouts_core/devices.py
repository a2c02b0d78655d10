"""What a device and the anonymizer say to each other."""

from datetime import datetime
from typing import Annotated

from pydantic import AwareDatetime, Field, StrictBool

from hereabouts_core.limits import AREA_ZOOM, FINEST_ZOOM, MAX_K, MIN_K
from hereabouts_core.wire import Answer, Body, Latitude, Longitude

K = Annotated[int, Field(ge=MIN_K, le=MAX_K, strict=True)]
Zoom = Annotated[int, Field(ge=AREA_ZOOM, le=FINEST_ZOOM, strict=True)]


class Fix(Body):
    """One reading of a position."""

    time: AwareDatetime = Field(repr=False)
    lat: Latitude = Field(repr=False)
    lon: Longitude = Field(repr=False)
    accuracy: float | None = Field(default=None, ge=0, strict=True, allow_inf_nan=False)
    """The radius of its error, in metres."""


class Stay(Body):
    """Somewhere a person was. Without `left` it is a check-in."""

    arrived: AwareDatetime = Field(repr=False)
    left: AwareDatetime | None = Field(default=None, repr=False)
    lat: Latitude = Field(repr=False)
    lon: Longitude = Field(repr=False)
    sensitive: StrictBool = False
    """Never use a tile finer than zoom 14, as for the two ends of a workout."""


class Terms(Body):
    """What a person asks of their cloaks. A field that is left out stays as it is."""

    k: K | None = None
    """The smallest crowd in which a stay may be released. It starts at 5, unless the operator says otherwise."""
    finest_zoom: Zoom | None = None
    """The smallest tile allowed: 17 is about 300 m wide, and each step down doubles that."""


class FreshLinkCode(Answer):
    link_code: str = Field(repr=False, examples=["link_q8Jm1vTe"])
    """Hand it to the app server, once, to tie an account to this pseudonym."""
    link_code_expires_at: datetime


class RecoveryCode(Answer):
    recovery_code: str = Field(repr=False, examples=["recovery_c5Nd7yRu"])
    """Adds another device to this pseudonym. The person keeps it, and the app server must never see it."""


class DeviceToken(Answer):
    device_id: int = Field(examples=[7])
    device_token: str = Field(repr=False, examples=["device_Zk3b0Qx1"])
    """Keep it on the device. The app server must never see it."""


class Enrolment(FreshLinkCode, RecoveryCode, DeviceToken):
    pass


class DeviceView(Answer):
    id: int = Field(examples=[7])
    name: str | None = Field(examples=["watch"])
    enrolled_at: datetime
    is_this_one: bool


class DeviceStatus(Answer):
    k: int = Field(examples=[5])
    finest_zoom: int = Field(examples=[17])
    waiting: int = Field(examples=[3])
    released: int = Field(examples=[41])
    dropped: int = Field(examples=[1])
    fixes_waiting: int = Field(examples=[220])
    """Fixes whose stays have not been found yet."""
    why: dict[str, dict[str, int]] = Field(examples=[{"waiting": {"not_due": 3}, "dropped": {"no_crowd": 1}}])
    """Counts by reason: of stays that are `waiting`, `dropped` or `refused`, and of `refused_fixes`."""
