"""GeoJSON, and Google Timeline's Records.json and on-phone exports."""

import re
from collections.abc import Iterator
from typing import IO, Any

import ijson

from client_sdk._readers import values
from client_sdk._readers.containers import ENTRIES, NotATrack
from client_sdk._readers.json_limits import LimitedJson
from client_sdk._readers.workouts import activity_named
from client_sdk._records import Point, Record, Workout
from client_sdk.tables import TIME
from hereabouts_core.devices import Stay
from hereabouts_core.limits import MINUTE
from hereabouts_core.unpacking import ExpansionMeter, TooLarge
from hereabouts_core.wire import to_time

# For the first pattern that a file's head matches: where its entries are, as an ijson prefix.
_ENTRY_PREFIXES = {
    rb'^\[\s*(\]|\{[\s\S]*"(startTime|endTime|geometry|latitudeE7)")': "item",
    rb'"(semanticSegments|rawSignals|userLocationProfile)"\s*:': "semanticSegments.item",
    rb'"locations"\s*:\s*\[': "locations.item",
    rb'"features"\s*:|"FeatureCollection"': "features.item",
    rb'"Feature"|"geometry"\s*:': "",
}
_TIME_KEYS = (TIME.name, *TIME.aliases)
_E7 = 1e7  # Records.json has degrees as integers, multiplied by this


def read(stream: IO[bytes], head: bytes, meter: ExpansionMeter) -> Iterator[Record]:
    prefix = next((prefix for pattern, prefix in _ENTRY_PREFIXES.items() if re.search(pattern, head)), None)
    if prefix is None:
        raise NotATrack("it is JSON, but neither GeoJSON nor a Google Timeline export")
    number = 0  # of the entry that is being read, for errors
    limited = LimitedJson(stream, meter)
    try:
        for item in ijson.items(limited, prefix, use_float=True):
            limited.has_finished_entry = True
            number += 1
            meter.count(ENTRIES)
            if "latitudeE7" in item:
                yield from _read_location(item)
            elif "geometry" in item:
                yield from _read_feature(item["geometry"] or {}, item.get("properties") or {})
            elif "startTime" in item:
                yield from _read_segment(item)
    except (ijson.JSONError, UnicodeDecodeError):
        raise ValueError(f"the JSON is cut short or damaged after entry {number}; export it again") from None
    except (LookupError, TypeError, AttributeError, OverflowError):
        raise ValueError(f"entry {number} is not laid out as its format requires") from None
    except TooLarge:
        raise
    except ValueError as error:
        raise ValueError(f"entry {number}: {str(error).splitlines()[0]}") from None


def _read_location(item: dict[str, Any]) -> Iterator[Point]:
    """An entry of Records.json."""
    time = item.get("timestamp") or None
    if time is None and "timestampMs" in item:
        time = float(item["timestampMs"]) / 1000
    in_e7 = values.point(time, item["latitudeE7"], item.get("longitudeE7"), item.get("accuracy"))
    if in_e7:
        yield Point(in_e7.time, _degrees(in_e7.lat), _degrees(in_e7.lon), in_e7.accuracy)


def _degrees(e7: float) -> float:
    if e7 > 2**31:  # some exports write a negative number as its unsigned 32 bits
        e7 -= 2**32
    return e7 / _E7


def _read_feature(geometry: dict[str, Any], properties: dict[str, Any]) -> Iterator[Point]:
    """A GeoJSON feature. The format has no place for times, so each tool puts them among the properties."""
    properties = {key.lower(): value for key, value in properties.items()}
    kind = geometry.get("type")
    positions = geometry.get("coordinates") or []
    times = _times_of_positions(properties)
    if kind == "Point":
        positions = [positions]
        times = [next((properties[key] for key in _TIME_KEYS if properties.get(key)), None)]
    elif kind == "MultiLineString":
        positions = [position for line in positions for position in line]
        times = _flattened(times)
    elif kind not in ("LineString", "MultiPoint"):
        return
    accuracy = properties.get("accuracy", properties.get("horizontal_accuracy"))
    # A line with no times is a planned route, and gives no points. One with times needs one for each position.
    for position, time in zip(positions, times, strict=bool(times)):
        if not position:
            continue
        point = values.point(time, lat=position[1], lon=position[0], accuracy=accuracy)
        if point:
            yield point


def _times_of_positions(properties: dict[str, Any]) -> list[Any]:
    return (
        properties.get("coordtimes")
        or properties.get("times")
        or (properties.get("coordinateproperties") or {}).get("times")
        or []
    )


def _flattened(times: list[Any]) -> list[Any]:
    """The times of several lines come as a list for each line, or as one list for all."""
    flat = []
    for entry in times:
        if isinstance(entry, list):
            flat.extend(entry)
        else:
            flat.append(entry)
    return flat


def _read_segment(item: dict[str, Any]) -> Iterator[Record]:
    """An entry of an on-phone Timeline export: a path, a visit or an activity."""
    start = values.seconds(item["startTime"])
    end = values.seconds(item["endTime"])
    for step in item.get("timelinePath") or ():
        time = step.get("time")
        if not time:
            minutes = values.number(step["durationMinutesOffsetFromStartTime"]) or 0
            time = start + MINUTE * minutes
        yield _point_from_text(time, step["point"])

    visit = item.get("visit") or {}
    place = visit.get("topCandidate", {}).get("placeLocation")
    # A visit at a higher level, such as a shop in a mall, lies within another.
    if place and not values.number(visit.get("hierarchyLevel")):
        point = _point_from_text(start, place["latLng"] if isinstance(place, dict) else place)
        yield Stay(arrived=to_time(start), left=to_time(end), lat=point.lat, lon=point.lon)

    activity = item.get("activity") or {}
    sport = activity_named(activity.get("topCandidate", {}).get("type", ""))
    if sport:
        distance_m = values.number(activity.get("distanceMeters")) or 0
        yield Workout(sport, start, end, moving_seconds=end - start, distance_m=distance_m)


def _point_from_text(time: object, text: str) -> Point:
    """`geo:52.5,13.4` on iOS, `52.5°, 13.4°` on Android."""
    lat, _, lon = text.removeprefix("geo:").replace("°", "").partition(",")
    point = values.point(time, lat, lon)
    if point is None:
        raise ValueError("a position is not a latitude and a longitude")
    return point
