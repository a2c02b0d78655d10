"""The clock grid to which a cloak's times are rounded.

Each area (a zoom-8 tile) has one origin, a Monday at about 04:00 solar time, so that a night out falls within one day.
Every step divides a week and counts from that origin, which makes the windows nest.
"""

import numpy as np

from hereabouts_core import tiles
from hereabouts_core.arrays import Ints
from hereabouts_core.limits import AREA_ZOOM, DAY, HOUR, WEEK

_FIRST_MONDAY = 4 * DAY  # 5 January 1970
_DAY_STARTS = 4 * HOUR
_DEGREES_AN_HOUR = 15
_FIRST_AREA = int(tiles.first_at(AREA_ZOOM))


def _origins_of_all_areas() -> Ints:
    areas = _FIRST_AREA + np.arange(4**AREA_ZOOM)
    _, lon = tiles.centre(areas)
    hours_ahead_of_utc: Ints = np.rint(lon / _DEGREES_AN_HOUR).astype(np.int64)
    return _FIRST_MONDAY + _DAY_STARTS - hours_ahead_of_utc * HOUR


_ORIGINS = _origins_of_all_areas()


def origin(tile: Ints) -> Ints:
    """The time from which the grid counts in each tile's area."""
    return _ORIGINS[tiles.area_of(tile) - _FIRST_AREA]


def window(origins: Ints, arrived: Ints, left: Ints, step: int | Ints) -> tuple[Ints, Ints]:
    """Round a stay's times outward, to a start and an end. A stay of no length gets one whole step."""
    start = arrived - (arrived - origins) % step
    end = left + (origins - left) % step
    return start, np.maximum(end, start + step)


def round_down(time: int, step: int) -> int:
    """To a multiple of `step`, counted from 1970 and not from an area's origin."""
    return time - time % step


def round_up(time: int, step: int) -> int:
    return round_down(time + step - 1, step)


def week_of(tile: Ints, time: Ints) -> Ints:
    return (time - origin(tile)) // WEEK


def utc_week_of(time: Ints) -> Ints:
    """Weeks that begin on Monday at midnight UTC, for what belongs to no area."""
    return (time - _FIRST_MONDAY) // WEEK


def next_monday(time: Ints) -> Ints:
    return _FIRST_MONDAY + (utc_week_of(time) + 1) * WEEK
