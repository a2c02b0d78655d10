"""`hereabouts read`: any track file, as a plain table."""

import gzip
from datetime import UTC, datetime
from pathlib import Path

from client_sdk._readers import read_files
from client_sdk._records import Point
from hereabouts_core.columns import Hints
from hereabouts_tools.atomic import replacing


def read_file(source: Path, out: Path, hints: Hints) -> dict[str, int]:
    counts = {"points": 0, "stays": 0, "workouts": 0}
    with replacing(out) as target, (gzip.open if out.suffix == ".gz" else open)(target, "at", newline="") as file:
        file.write("time,lat,lon\n")
        for records in read_files(source, hints):
            for record in records:
                if isinstance(record, Point):
                    time = datetime.fromtimestamp(record.time, UTC).isoformat()[:-6]
                    file.write(f"{time}Z,{record.lat},{record.lon}\n")
                counts[f"{type(record).__name__.lower()}s"] += 1
    return counts
