"""Times and numbers as the formats spell them. An error never quotes the value, which may be a position."""

import math
from datetime import UTC, datetime
from typing import Any

from client_sdk._records import Point


def seconds(value: Any) -> float:
    """Read an ISO 8601 time, as UTC if it names no zone, or epoch seconds or milliseconds."""
    try:
        if isinstance(value, str) and "-" in value:
            time = datetime.fromisoformat(value.strip())
            return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
        if 0 <= (count := float(value)) < 1e14:
            return count / 1000 if count > 1e11 else count
    except (ValueError, TypeError, OverflowError):
        pass
    raise ValueError("a time is not in ISO 8601 or epoch seconds")


def number(value: Any) -> float | None:
    try:
        return result if math.isfinite(result := float(value)) else None
    except (ValueError, TypeError, OverflowError):
        return None


def point(time: Any, lat: Any, lon: Any, accuracy: Any = None) -> Point | None:
    """None if the time or the position is absent."""
    if time in (None, "") or lat in (None, "") or lon in (None, ""):
        return None
    north, east = number(lat), number(lon)
    if north is None or east is None:
        raise ValueError("a latitude or longitude is not a number")
    return Point(seconds(time), north, east, None if accuracy is None else number(accuracy))
