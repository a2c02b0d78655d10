"""Garmin's FIT."""

import struct
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import IO, Any

import fitdecode

from client_sdk._readers import values
from client_sdk._readers.workouts import WorkoutBuilder, activity_named
from client_sdk._records import Point, Record
from hereabouts_core.unpacking import Allowance, ExpansionMeter, TooLarge

_DEGREES_A_SEMICIRCLE = 180 / 2**31  # FIT's unit of angle
_MESSAGES = ("record", "session", "sport")

# FIT is dense, so real files shrink to about half, and decoding a byte takes far longer than in any other format.
_ALL_MESSAGES = Allowance("FIT messages", base=100_000, per_byte=2)  # the base is over a day at one a second
_BYTES = Allowance("bytes of FIT", base=1024 * 1024, per_byte=25)
_MOST_REPEATS_OF_A_FIELD = 4  # one is the rule; for some fields the decoder searches the whole message each time


def read(stream: IO[bytes], meter: ExpansionMeter) -> Iterator[Record]:
    workout = WorkoutBuilder()
    try:
        frames = fitdecode.FitReader(
            stream,
            check_crc=fitdecode.CrcCheck.RAISE,
            error_handling=fitdecode.ErrorHandling.IGNORE,
            keep_raw_chunks=True,
        )
        for frame in frames:
            _check_limits(frame, meter)
            if frame.frame_type != fitdecode.FIT_FRAME_DATA or frame.name not in _MESSAGES:
                continue
            fields = {field.name: field.value for field in frame.fields if field.value is not None}
            if frame.name == "record":
                yield from _read_record(fields, workout)
            else:
                _read_summary(fields, workout)
    except TooLarge:
        raise
    except (fitdecode.FitError, AssertionError, LookupError, TypeError, ValueError, struct.error):
        raise ValueError("the FIT data are cut short or damaged; export the file again") from None
    yield from workout.finish()


def _check_limits(frame: Any, meter: ExpansionMeter) -> None:
    meter.count(_ALL_MESSAGES)
    meter.count(_BYTES, len(frame.chunk.bytes))
    if frame.frame_type == fitdecode.FIT_FRAME_DEFINITION:
        repeats = Counter(definition.def_num for definition in frame.field_defs if definition.field)
        if max(repeats.values(), default=0) > _MOST_REPEATS_OF_A_FIELD:
            raise TooLarge(f"a FIT message holds the same field more than {_MOST_REPEATS_OF_A_FIELD} times")


def _read_record(fields: dict[str, Any], workout: WorkoutBuilder) -> Iterator[Point]:
    timestamp = fields.get("timestamp")
    if not isinstance(timestamp, datetime):
        return
    time = timestamp.timestamp()
    lat = fields.get("position_lat")
    lon = fields.get("position_long")
    point = None
    if lat is not None and lon is not None:
        point = Point(time, lat * _DEGREES_A_SEMICIRCLE, lon * _DEGREES_A_SEMICIRCLE)
    height = values.number(fields.get("enhanced_altitude", fields.get("altitude")))
    workout.add(time, point, height)
    if point:
        yield point


def _read_summary(fields: dict[str, Any], workout: WorkoutBuilder) -> None:
    if not activity_named(workout.label or ""):
        workout.label = f"{fields.get('sport', '')} {fields.get('sub_sport', '')}".replace("generic", "").strip()
    workout.stated_distance_m += values.number(fields.get("total_distance")) or 0
    start = fields.get("start_time")
    if isinstance(start, datetime):
        elapsed = values.number(fields.get("total_elapsed_time")) or 0
        workout.add(start.timestamp())
        workout.add(start.timestamp() + elapsed)
