"""GPX and TCX."""

import re
from collections.abc import Iterator
from typing import IO, Any

from lxml import etree

from client_sdk._readers import values
from client_sdk._readers.containers import NotATrack
from client_sdk._readers.workouts import Tally
from client_sdk._records import Record

_TAGS = [f"{{*}}{name}" for name in ("trkpt", "trk", "type", "Trackpoint", "Lap", "Activity", "Course")]


def read(stream: IO[bytes], head: bytes) -> Iterator[Record]:
    if b"<!ENTITY" in head:
        raise ValueError("it declares XML entities, which no track needs and an entity bomb does")
    if not re.search(rb"<(\w+:)?(gpx|TrainingCenterDatabase)\b", head):
        raise NotATrack("it is XML, but neither GPX nor TCX")
    tally = Tally()
    try:
        for _, element in etree.iterparse(stream, tag=_TAGS, resolve_entities=False, no_network=True):
            name = _name(element)
            if name in ("trkpt", "Trackpoint"):
                yield from _point(element, tally)
            elif name == "type" and _name(element.getparent()) == "trk":
                tally.label = element.text
            elif name == "Lap":
                _lap(element, tally)
            elif name != "type":
                tally.label = element.get("Sport", tally.label)
                yield from tally.finish()
                tally = Tally()
                element.clear()
    except etree.XMLSyntaxError as error:
        raise ValueError(f"line {error.lineno}: the XML is cut short or damaged; export it again") from None


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _point(element: Any, tally: Tally) -> Iterator[Record]:
    text = {_name(each): each.text for each in element.iter()}
    if time := (text.get("time") or text.get("Time") or "").strip():
        try:
            lat, lon = element.get("lat", text.get("LatitudeDegrees")), element.get("lon", text.get("LongitudeDegrees"))
            point = values.point(time, lat, lon)
            height = values.number(text.get("ele") or text.get("AltitudeMeters"))
            tally.add(point.time if point else values.seconds(time), point, height)
        except ValueError as error:
            raise ValueError(f"line {element.sourceline}: {error}") from None
        if point:
            yield point
    element.clear()
    if (before := element.getprevious()) is not None:
        element.getparent().remove(before)


def _lap(element: Any, tally: Tally) -> None:
    """An indoor lap may have a start and a length, and no points at all."""
    text = {_name(each): values.number(each.text) or 0 for each in element}
    tally.stated_distance += text.get("DistanceMeters", 0)
    if start := element.get("StartTime"):
        tally.add(values.seconds(start))
        tally.add(values.seconds(start) + text.get("TotalTimeSeconds", 0))
