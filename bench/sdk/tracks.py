"""Tracks to read and upload."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic_core import to_json

from client_sdk import Fix

LAT, LON = -37.8136, 144.9631


def fixes_of_a_walker(count: int) -> list[Fix]:
    """One every ten seconds, of someone who stays half an hour and then walks as long."""
    first = datetime.now(UTC).replace(microsecond=0) - timedelta(seconds=10 * count)
    steps = ((n, n // 360 % 20 * 180 + max(n % 360 - 180, 0)) for n in range(count))
    return [
        Fix(time=first + timedelta(seconds=10 * n), lat=round(LAT + step / 1e4, 7), lon=LON, accuracy=10)
        for n, step in steps
    ]


def write_gpx(path: Path, fixes: list[Fix]) -> Path:
    points = "".join(f'<trkpt lat="{f.lat}" lon="{f.lon}"><time>{f.time:%FT%TZ}</time></trkpt>\n' for f in fixes)
    track = f"<trk><type>hiking</type><trkseg>\n{points}</trkseg></trk>"
    path.write_text(f'<?xml version="1.0"?><gpx version="1.1" xmlns="http://www.topografix.com/GPX/1/1">{track}</gpx>')
    return path


def write_records(path: Path, fixes: list[Fix]) -> Path:
    locations = [
        {"latitudeE7": round(f.lat * 1e7), "longitudeE7": round(f.lon * 1e7), "accuracy": 10, "timestamp": f.time}
        for f in fixes
    ]
    path.write_bytes(to_json({"locations": locations}, indent=2))
    return path
