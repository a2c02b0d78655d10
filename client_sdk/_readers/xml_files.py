"""GPX and TCX."""

import re
from collections.abc import Iterator
from typing import IO, Any

from client_sdk._readers import values
from client_sdk._readers.containers import ENTRIES, NotATrack
from client_sdk._readers.workouts import WorkoutBuilder
from client_sdk._readers.xml_stream import ENTITIES_REFUSED, finished_elements, local_name
from client_sdk._records import Record
from hereabouts_core.unpacking import ExpansionMeter

# GPX's names are in lower case, and TCX's are capitalised.
_POINT_NAMES = ("trkpt", "Trackpoint")
_WORKOUT_NAMES = ("trk", "Activity", "Course")
_NAMES = ("gpx", "TrainingCenterDatabase", *_POINT_NAMES, *_WORKOUT_NAMES, "type", "Lap")
_LAP_FIELDS = ("DistanceMeters", "TotalTimeSeconds")


def read(stream: IO[bytes], head: bytes, meter: ExpansionMeter) -> Iterator[Record]:
    if b"<!ENTITY" in head:
        raise ValueError(ENTITIES_REFUSED)
    if not re.search(rb"<(\w+:)?(gpx|TrainingCenterDatabase)\b", head):
        raise NotATrack("it is XML, but neither GPX nor TCX")
    workout = WorkoutBuilder()
    for element in finished_elements(stream, _NAMES, whole=_POINT_NAMES, fields=_LAP_FIELDS):
        meter.count(ENTRIES)
        name = local_name(element)
        if name in _POINT_NAMES:
            yield from _read_point(element, workout)
        elif name == "type" and local_name(element.getparent()) == "trk":
            workout.label = element.text
        elif name == "Lap":
            _read_lap(element, workout)
        elif name in _WORKOUT_NAMES:
            workout.label = element.get("Sport", workout.label)
            yield from workout.finish()
            workout = WorkoutBuilder()


def _read_point(element: Any, workout: WorkoutBuilder) -> Iterator[Record]:
    texts = {local_name(child): child.text for child in element.iter()}
    time = (texts.get("time") or texts.get("Time") or "").strip()
    if time:
        lat = element.get("lat", texts.get("LatitudeDegrees"))
        lon = element.get("lon", texts.get("LongitudeDegrees"))
        try:
            point = values.point(time, lat, lon)
            height = values.number(texts.get("ele") or texts.get("AltitudeMeters"))
            workout.add(point.time if point else values.seconds(time), point, height)
        except ValueError as error:
            raise ValueError(f"line {element.sourceline}: {error}") from None
        if point:
            yield point
    element.clear()  # or a point that lies within another would be gone through again


def _read_lap(element: Any, workout: WorkoutBuilder) -> None:
    """An indoor lap may have a start and a length, and no points at all."""
    numbers = {local_name(child): values.number(child.text) or 0 for child in element}
    workout.stated_distance_m += numbers.get("DistanceMeters", 0)
    if start_time := element.get("StartTime"):
        start = values.seconds(start_time)
        workout.add(start)
        workout.add(start + numbers.get("TotalTimeSeconds", 0))
