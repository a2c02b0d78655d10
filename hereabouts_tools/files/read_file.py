"""`hereabouts read`: any track file, as a plain table."""

from collections import Counter
from itertools import chain, islice
from pathlib import Path

from pydantic_core import to_json

from client_sdk._readers import read_files
from client_sdk._records import Point
from hereabouts_core.columns import Hints
from hereabouts_core.wire import to_time
from hereabouts_tools.files.atomic import appending

_POINTS_AT_ONCE = 10_000


def read_file(source: Path, out: Path, hints: Hints) -> dict[str, int]:
    counts, records = {"points": 0, "stays": 0, "workouts": 0}, chain.from_iterable(read_files(source, hints))
    with appending(out) as file:
        file.write(b"time,lat,lon\n")
        while batch := list(islice(records, _POINTS_AT_ONCE)):
            for kind, count in Counter(map(type, batch)).items():
                counts[f"{kind.__name__.lower()}s"] += count
            if rows := [(to_time(each.time), each.lat, each.lon) for each in batch if isinstance(each, Point)]:
                # The JSON encoder spells times and numbers several times faster than Python does.
                file.write(to_json(rows)[2:-2].replace(b"],[", b"\n").replace(b'"', b"") + b"\n")
    return counts
