"""The clock grid to which a cloak's times are rounded.

Each area (a zoom-8 tile) has one origin, a Monday at about 04:00 solar time, so that a night out falls within one day.
Every step divides a week and counts from that origin, which makes the windows nest.
"""

import numpy as np

from hereabouts_core import tiles
from hereabouts_core.arrays import Ints
from hereabouts_core.limits import AREA_ZOOM, DAY, HOUR, WEEK

_FIRST_MONDAY = 4 * DAY
_DAY_STARTS = 4 * HOUR
_AREAS = np.arange(4**AREA_ZOOM, 2 * 4**AREA_ZOOM)
_ORIGINS: Ints = _FIRST_MONDAY + _DAY_STARTS - np.rint(tiles.centre(_AREAS)[1] / 15).astype(np.int64) * HOUR


def origin(tile: Ints) -> Ints:
    return _ORIGINS[tiles.area_of(tile) - (1 << 2 * AREA_ZOOM)]


def window(origins: Ints, arrived: Ints, left: Ints, step: int | Ints) -> tuple[Ints, Ints]:
    """Round a stay's times outward. A stay of no length gets one whole step."""
    start = arrived - (arrived - origins) % step
    return start, np.maximum(left + (origins - left) % step, start + step)


def week_of(tile: Ints, time: Ints) -> Ints:
    return (time - origin(tile)) // WEEK


def utc_week_of(time: Ints) -> Ints:
    """Weeks that begin on Monday at midnight UTC, for what belongs to no area."""
    return (time - _FIRST_MONDAY) // WEEK


def next_monday(time: Ints) -> Ints:
    return _FIRST_MONDAY + (utc_week_of(time) + 1) * WEEK
