"""Routes that unmodified tracking apps can feed.

These apps resend for ever, or block their queue, on any answer but the one they expect. So a bad fix is acknowledged,
counted in the device's status, and dropped.
"""

import math
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated, Any
from urllib.parse import parse_qsl

from anyio.to_thread import run_sync
from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, field_validator
from pydantic_core import from_json

from anonymizer import auth, devices, fixes
from anonymizer.context import Anonymizer
from hereabouts_core.devices import Fix
from hereabouts_core.wire import to_time
from hereabouts_infra.http.batches import sift
from hereabouts_infra.http.credentials import Bearer, basic_password
from hereabouts_infra.http.errors import Unauthorized
from hereabouts_infra.http.openapi import answer_example, problems

router = APIRouter(prefix="/v1", tags=["tracking apps"], responses=problems(401))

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
        return re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", time) if isinstance(time, str) else time

    def strictly(self) -> dict[str, object]:
        # iOS gives -1 for an accuracy that it does not know.
        known = self.accuracy is not None and 0 <= self.accuracy < math.inf
        time = self.time if self.time.tzinfo else self.time.replace(tzinfo=UTC)
        return {"time": time, "lat": self.lat, "lon": self.lon, "accuracy": self.accuracy if known else None}


class _Password(Bearer):
    def __init__(self) -> None:
        super().__init__("owntracks", "any user name, and a device's token as the password", scheme="basic")

    def __call__(self, request: Request) -> devices.Device:
        password = basic_password(request.headers.get("authorization", ""))
        if not (device := devices.find(request.app.state.server, password)):
            raise self.refusal()
        return device


def _takes(example: object) -> dict[str, Any]:
    content = {"schema": {"type": "object"}, "examples": {"example": {"value": example}}}
    return {"requestBody": {"content": {"application/json": content}}}


_OWNTRACKS = {"_type": "location", "tst": 1780823400, "lat": 30.2672, "lon": -97.7431, "acc": 12}
_OVERLAND = {
    "type": "Feature",
    "geometry": {"type": "Point", "coordinates": [-97.7431, 30.2672]},
    "properties": {"timestamp": "2026-06-07T04:20:00-0500", "horizontal_accuracy": 12},
}
_OSMAND = {
    "parameters": [
        {"name": name, "in": "query", "schema": {"type": "string"}, "example": example}
        for name, example in {
            "id": "a device's token",
            "lat": "30.2672",
            "lon": "-97.7431",
            "timestamp": "1780824600",
        }.items()
    ]
}


@router.post("/owntracks", openapi_extra=_takes(_OWNTRACKS), responses=answer_example([]))
async def take_owntracks(
    server: auth.Server, device: Annotated[devices.Device, Depends(_Password())], request: Request
) -> list[str]:
    """OwnTracks in HTTP mode, with its own encryption off. Messages of other types are ignored."""
    body = await request.body()
    readings = [
        {"time": at("tst"), "lat": at("lat"), "lon": at("lon"), "accuracy": at("acc")}
        for message in (_as_list(_json(body)) if body.strip() else [])
        for at in [_Fields(message)]
        if at("_type") in ("location", "encrypted", None)
    ]
    await _take(server, device, readings)
    return []


@router.post("/overland", openapi_extra=_takes({"locations": [_OVERLAND]}), responses=answer_example({"result": "ok"}))
async def take_overland(server: auth.Server, device: auth.Device, request: Request) -> dict[str, str]:
    """Overland. Its trips and actions are ignored."""
    readings = [
        {
            "time": at("properties", "timestamp"),
            "lat": at("geometry", "coordinates", 1),
            "lon": at("geometry", "coordinates", 0),
            "accuracy": at("properties", "horizontal_accuracy"),
        }
        for feature in _as_list(_Fields(_json(await request.body()))("locations"))
        for at in [_Fields(feature)]
        if at("properties", "type") != "trip" and not at("properties", "action")
    ]
    await _take(server, device, readings)
    return {"result": "ok"}


@router.get("/osmand", name="take_osmand_query", openapi_extra=_OSMAND, response_class=Response)
@router.post("/osmand", openapi_extra=_OSMAND, response_class=Response)
async def take_osmand(server: auth.Server, request: Request) -> Response:
    """Traccar Client and OsmAnd, as a query, a form or JSON. The device's token is its `id`."""
    body = (await request.body()).strip()
    sent = _json(body) if body.startswith(b"{") else dict(parse_qsl(body.decode(errors="replace")))
    at = _Fields({**request.query_params, **(sent if isinstance(sent, dict) else {})})
    token = str(at("id") or at("deviceid") or at("device_id"))
    if not (device := await run_sync(devices.find, server, token)):
        raise Unauthorized("id: should be a device's token")
    await _take(server, device, _osmand_readings(at, to_time(server.clock())) if sent is not None else [_UNREADABLE])
    return Response()


class _Fields:
    """Looks into JSON of any shape, and gives None for what is not there."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def __call__(self, *path: str | int) -> Any:
        value = self._value
        try:
            for key in path:
                value = value[key]
        except (LookupError, TypeError):
            return None
        return value


def _osmand_readings(at: _Fields, now: datetime) -> list[dict[str, Any]]:
    """A heartbeat has no position, and gives no reading."""
    location = at("location")
    if isinstance(location, dict | list):
        return [
            {
                "time": each("timestamp"),
                "lat": each("coords", "latitude"),
                "lon": each("coords", "longitude"),
                "accuracy": each("coords", "accuracy"),
            }
            for each in map(_Fields, _as_list(location))
            if each("coords")
        ]
    lat, _, lon = str(location).partition(",") if location else (at("lat"), "", at("lon"))
    reading = {"time": at("timestamp") or now, "lat": lat, "lon": lon, "accuracy": at("accuracy") or None}
    return [reading] if lat or lon else []


def _json(body: bytes) -> Any:
    try:
        return from_json(body)
    except ValueError:
        return None


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


async def _take(server: Anonymizer, device: devices.Device, readings: Iterable[dict[str, Any]]) -> None:
    loose = sift(_Reading, list(readings))
    strict = sift(Fix, [each.strictly() for each in loose.items])
    await server.kept(fixes.FixUploads).take(device.person, strict.items, len(loose.malformed) + len(strict.malformed))
