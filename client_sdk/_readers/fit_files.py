"""Garmin's FIT."""

from collections.abc import Iterator
from datetime import datetime
from typing import IO, Any

import fitdecode

from client_sdk._readers import values
from client_sdk._readers.workouts import Tally, activity_named
from client_sdk._records import Point, Record

_DEGREES = 180 / 2**31


def read(stream: IO[bytes]) -> Iterator[Record]:
    tally, checks = Tally(), {"check_crc": fitdecode.CrcCheck.RAISE, "error_handling": fitdecode.ErrorHandling.IGNORE}
    try:
        for frame in fitdecode.FitReader(stream, **checks):
            if frame.frame_type == fitdecode.FIT_FRAME_DATA and frame.name in ("record", "session", "sport"):
                fields = {each.name: each.value for each in frame.fields if each.value is not None}
                if frame.name == "record":
                    yield from _record(fields, tally)
                else:
                    _summary(fields, tally)
    except (fitdecode.FitError, AssertionError, LookupError, TypeError):
        raise ValueError("the FIT data are cut short or damaged; export the file again") from None
    yield from tally.finish()


def _record(fields: dict[str, Any], tally: Tally) -> Iterator[Point]:
    if isinstance(time := fields.get("timestamp"), datetime):
        lat, lon = fields.get("position_lat"), fields.get("position_long")
        point = None if lat is None or lon is None else Point(time.timestamp(), lat * _DEGREES, lon * _DEGREES)
        tally.add(time.timestamp(), point, values.number(fields.get("enhanced_altitude", fields.get("altitude"))))
        if point:
            yield point


def _summary(fields: dict[str, Any], tally: Tally) -> None:
    if not activity_named(tally.label or ""):
        tally.label = f"{fields.get('sport', '')} {fields.get('sub_sport', '')}".replace("generic", "").strip()
    tally.stated_distance += values.number(fields.get("total_distance")) or 0
    if isinstance(start := fields.get("start_time"), datetime):
        tally.add(start.timestamp())
        tally.add(start.timestamp() + (values.number(fields.get("total_elapsed_time")) or 0))
