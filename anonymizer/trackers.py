"""Routes that unmodified tracking apps can feed.

These apps resend for ever, or block their queue, on any answer but the one they expect. So a bad fix is acknowledged,
counted in the device's status, and dropped.
"""

import math
import re
from datetime import UTC, datetime
from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, field_validator
from pydantic_core import from_json

from anonymizer import auth, devices, fixes
from anonymizer.context import Anonymizer
from hereabouts_core.devices import Fix
from hereabouts_core.wire import to_time
from hereabouts_infra.http.batches import validate_items
from hereabouts_infra.http.credentials import Bearer, basic_password
from hereabouts_infra.http.errors import TooManyRequests, Unauthorized, Unavailable
from hereabouts_infra.http.openapi import answer_example, problems
from hereabouts_infra.http.query_parameters import ANY_PARAMETERS

router = APIRouter(prefix="/v1", tags=["tracking apps"], responses=problems(401), dependencies=[ANY_PARAMETERS])

PATH_WITH_THE_TOKEN_INSIDE = "/v1/osmand"
PATHS = ("/v1/owntracks", "/v1/overland", PATH_WITH_THE_TOKEN_INSIDE)

_OFFSET_AFTER_A_SPACE = re.compile(r"(?P<seconds>:\d\d(?:\.\d+)?) (?P<offset>\d\d:?\d\d)$")
_UNREADABLE: dict[str, Any] = {}
"""Stands for a message that should have held a fix, so that it is counted as malformed."""


class _Reading(BaseModel):
    """A fix as loosely as these apps write one: numbers as text, and times in seconds, milliseconds or words."""

    time: datetime
    lat: float
    lon: float
    accuracy: float | None = None

    @field_validator("time", mode="before")
    @classmethod
    def _restore_plus(cls, time: object) -> object:
        """An unescaped "+" in a query string arrives as a space."""
        if isinstance(time, str):
            return _OFFSET_AFTER_A_SPACE.sub(r"\g<seconds>+\g<offset>", time)
        return time

    def as_fix(self) -> dict[str, object]:
        """The same, as `POST /v1/fixes` takes it."""
        # iOS gives -1 for an accuracy that it does not know.
        known = self.accuracy is not None and 0 <= self.accuracy < math.inf
        time = self.time if self.time.tzinfo else self.time.replace(tzinfo=UTC)
        return {"time": time, "lat": self.lat, "lon": self.lon, "accuracy": self.accuracy if known else None}


class _Password(Bearer):
    def __init__(self) -> None:
        super().__init__("owntracks", "any user name, and a device's token as the password", scheme="basic")

    async def __call__(self, request: Request) -> devices.Device:
        password = basic_password(request.headers.get("authorization", ""))
        device = auth.device_of(request.scope)
        if not password or device is None:
            raise self.refusal()
        return device


def _json_body_example(example: object) -> dict[str, Any]:
    content = {"schema": {"type": "object"}, "examples": {"example": {"value": example}}}
    return {"requestBody": {"content": {"application/json": content}}}


_OWNTRACKS_EXAMPLE = {"_type": "location", "tst": 1780823400, "lat": 30.2672, "lon": -97.7431, "acc": 12}
_OVERLAND_EXAMPLE = {
    "type": "Feature",
    "geometry": {"type": "Point", "coordinates": [-97.7431, 30.2672]},
    "properties": {"timestamp": "2026-06-07T04:20:00-0500", "horizontal_accuracy": 12},
}
_OSMAND_EXAMPLE = {"id": "a device's token", "lat": "30.2672", "lon": "-97.7431", "timestamp": "1780824600"}
_OSMAND_QUERY = {
    "parameters": [
        {"name": name, "in": "query", "schema": {"type": "string"}, "example": example}
        for name, example in _OSMAND_EXAMPLE.items()
    ]
}


@router.post("/owntracks", openapi_extra=_json_body_example(_OWNTRACKS_EXAMPLE), responses=answer_example([]))
async def take_owntracks(
    server: auth.Server, device: Annotated[devices.Device, Depends(_Password())], request: Request
) -> list[str]:
    """OwnTracks in HTTP mode, with its own encryption off. Messages of other types are ignored."""
    body = await request.body()
    messages = _as_list(_json(body)) if body.strip() else []
    readings = [
        {
            "time": _field(message, "tst"),
            "lat": _field(message, "lat"),
            "lon": _field(message, "lon"),
            "accuracy": _field(message, "acc"),
        }
        for message in messages
        # An encrypted message, or one with no type, may have held a fix, and so is counted as malformed.
        if _field(message, "_type") in ("location", "encrypted", None)
    ]
    await _take(server, device, readings)
    return []


@router.post(
    "/overland",
    openapi_extra=_json_body_example({"locations": [_OVERLAND_EXAMPLE]}),
    responses=answer_example({"result": "ok"}),
)
async def take_overland(server: auth.Server, device: auth.Device, request: Request) -> dict[str, str]:
    """Overland. Its trips and actions are ignored."""
    features = _as_list(_field(_json(await request.body()), "locations"))
    readings = [
        {
            "time": _field(feature, "properties", "timestamp"),
            "lat": _field(feature, "geometry", "coordinates", 1),
            "lon": _field(feature, "geometry", "coordinates", 0),
            "accuracy": _field(feature, "properties", "horizontal_accuracy"),
        }
        for feature in features
        if _field(feature, "properties", "type") != "trip" and not _field(feature, "properties", "action")
    ]
    await _take(server, device, readings)
    return {"result": "ok"}


@router.get("/osmand", name="take_osmand_query", openapi_extra=_OSMAND_QUERY, response_class=Response)
@router.post("/osmand", openapi_extra=_OSMAND_QUERY, response_class=Response)
async def take_osmand(server: auth.Server, request: Request) -> Response:
    """Traccar Client and OsmAnd, as a query, a form or JSON. The device's token is its `id`."""
    body = (await request.body()).strip()
    sent = _json(body) if body.startswith(b"{") else dict(parse_qsl(body.decode(errors="replace")))
    message = dict(request.query_params)
    if sent is not None:
        message.update(sent)
    token = str(message.get("id") or message.get("deviceid") or message.get("device_id"))
    device = await devices.find(server, token)
    if device is None:
        raise Unauthorized("id: should be a device's token")
    readings = [_UNREADABLE] if sent is None else _osmand_readings(message, to_time(server.clock()))
    await _take(server, device, readings)
    return Response()


def _osmand_readings(message: dict[str, Any], now: datetime) -> list[dict[str, Any]]:
    """A heartbeat has no position, and gives no reading."""
    location = message.get("location")
    if isinstance(location, dict | list):
        return [
            {
                "time": _field(entry, "timestamp"),
                "lat": _field(entry, "coords", "latitude"),
                "lon": _field(entry, "coords", "longitude"),
                "accuracy": _field(entry, "coords", "accuracy"),
            }
            for entry in _as_list(location)
            if _field(entry, "coords")
        ]
    lat: object
    lon: object
    if location:
        lat, _, lon = str(location).partition(",")
    else:
        lat = message.get("lat")
        lon = message.get("lon")
    if not lat and not lon:
        return []
    time = message.get("timestamp") or now
    return [{"time": time, "lat": lat, "lon": lon, "accuracy": message.get("accuracy") or None}]


def _field(value: Any, *path: str | int) -> Any:
    """Look into JSON of any shape, and give None for what is not there."""
    try:
        for key in path:
            value = value[key]
    except (LookupError, TypeError):
        return None
    return value


def _json(body: bytes) -> Any:
    """None if it is not JSON."""
    try:
        return from_json(body)
    except ValueError:
        return None


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


async def _take(server: Anonymizer, device: devices.Device, readings: list[dict[str, Any]]) -> None:
    loose = validate_items(_Reading, readings)
    strict = validate_items(Fix, [reading.as_fix() for reading in loose.items])
    malformed = len(loose.malformed) + len(strict.malformed)
    try:
        await server.instance_of(fixes.FixUploads).take(device.person, strict.items, malformed)
    except TooManyRequests as error:
        # A tracking app may throw its fixes away on any 4xx.
        raise Unavailable(str(error)) from None
