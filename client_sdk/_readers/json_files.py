"""GeoJSON, and Google Timeline's Records.json and on-phone exports."""

import re
from collections.abc import Iterator
from typing import IO, Any

import ijson

from client_sdk._readers import values
from client_sdk._readers.containers import NotATrack
from client_sdk._readers.workouts import activity_named
from client_sdk._records import Point, Record, Workout
from client_sdk.tables import TIME
from hereabouts_core.devices import Stay
from hereabouts_core.wire import to_time

_LISTS = {
    rb'^\[\s*(\]|\{[\s\S]*"(startTime|endTime|geometry|latitudeE7)")': "item",
    rb'"(semanticSegments|rawSignals|userLocationProfile)"\s*:': "semanticSegments.item",
    rb'"locations"\s*:\s*\[': "locations.item",
    rb'"features"\s*:|"FeatureCollection"': "features.item",
    rb'"Feature"|"geometry"\s*:': "",
}
_TIME_KEYS = (TIME.name, *TIME.aliases)
_DEEPEST = 1000


def read(stream: IO[bytes], head: bytes) -> Iterator[Record]:
    prefix = next((prefix for pattern, prefix in _LISTS.items() if re.search(pattern, head)), None)
    if prefix is None:
        raise NotATrack("it is JSON, but neither GeoJSON nor a Google Timeline export")
    number = 0
    try:
        for number, item in enumerate(ijson.items(_Shallow(stream), prefix, use_float=True), 1):  # noqa: B007
            if "latitudeE7" in item:
                yield from _location(item)
            elif "geometry" in item:
                yield from _feature(item["geometry"] or {}, item.get("properties") or {})
            elif "startTime" in item:
                yield from _segment(item)
    except (ijson.JSONError, UnicodeDecodeError):
        raise ValueError(f"the JSON is cut short or damaged after entry {number}; export it again") from None
    except (LookupError, TypeError, AttributeError, OverflowError):
        raise ValueError(f"entry {number} is not laid out as its format requires") from None
    except ValueError as error:
        raise ValueError(f"entry {number}: {str(error).splitlines()[0]}") from None


class _Shallow:
    """Stops runaway nesting, for which the parser's cost grows by the square."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._depth = stream, 0

    def read(self, size: int) -> bytes:
        chunk = self._stream.read(min(size, 1 << 13))
        self._depth += chunk.count(b"[") + chunk.count(b"{") - chunk.count(b"]") - chunk.count(b"}")
        if self._depth > _DEEPEST:
            raise ValueError("the JSON is nested far deeper than any track")
        return chunk


def _location(item: dict[str, Any]) -> Iterator[Point]:
    time = item.get("timestamp") or (float(item["timestampMs"]) / 1000 if "timestampMs" in item else None)
    if point := values.point(time, item["latitudeE7"], item.get("longitudeE7"), item.get("accuracy")):
        # Some exports write a negative number as its unsigned 32 bits.
        lat, lon = point.lat - (2**32 if point.lat > 2**31 else 0), point.lon - (2**32 if point.lon > 2**31 else 0)
        yield Point(point.time, lat / 1e7, lon / 1e7, point.accuracy)


def _feature(geometry: dict[str, Any], properties: dict[str, Any]) -> Iterator[Point]:
    known, where = {key.lower(): value for key, value in properties.items()}, geometry.get("coordinates")
    times = (
        known.get("coordtimes") or known.get("times") or (known.get("coordinateproperties") or {}).get("times") or []
    )
    if geometry.get("type") == "Point":
        where, times = [where], [next((known[key] for key in _TIME_KEYS if known.get(key)), None)]
    elif geometry.get("type") == "MultiLineString":
        where = [each for line in where or () for each in line]
        times = [each for line in times for each in (line if isinstance(line, list) else [line])]
    elif geometry.get("type") not in ("LineString", "MultiPoint"):
        return
    for position, time in zip(where or (), times, strict=bool(times)):
        accuracy = known.get("accuracy", known.get("horizontal_accuracy"))
        if position and (point := values.point(time, position[1], position[0], accuracy)):
            yield point


def _segment(item: dict[str, Any]) -> Iterator[Record]:
    start, end = values.seconds(item["startTime"]), values.seconds(item["endTime"])
    for step in item.get("timelinePath") or ():
        time = step.get("time") or start + 60 * (values.number(step["durationMinutesOffsetFromStartTime"]) or 0)
        yield _spot(time, step["point"])
    visit, activity = item.get("visit") or {}, item.get("activity") or {}
    # A visit at a higher level, such as a shop in a mall, lies within another.
    if (place := visit.get("topCandidate", {}).get("placeLocation")) and not values.number(visit.get("hierarchyLevel")):
        spot = _spot(start, place["latLng"] if isinstance(place, dict) else place)
        yield Stay(arrived=to_time(start), left=to_time(end), lat=spot.lat, lon=spot.lon)
    if sport := activity_named(activity.get("topCandidate", {}).get("type", "")):
        yield Workout(sport, start, end, end - start, values.number(activity.get("distanceMeters")) or 0)


def _spot(time: object, text: str) -> Point:
    """`geo:52.5,13.4` on iOS, `52.5°, 13.4°` on Android."""
    lat, _, lon = text.removeprefix("geo:").replace("°", "").partition(",")
    if not (point := values.point(time, lat, lon)):
        raise ValueError("a position is not a latitude and a longitude")
    return point
