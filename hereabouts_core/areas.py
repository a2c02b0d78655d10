"""Home areas and reach.

No noise could hide a choice among all the world's tiles and leave anything useful. So a report states a region, a
zoom-9 tile of up to 78 km, in the clear, and noises which of its sixteen cells is home.
"""

import math

from hereabouts_core.limits import EARTH_RADIUS_M
from hereabouts_core.profiles import CELLS

REGION_ZOOM, CELL_ZOOM = 9, 11
TRAVEL_KM = (5, 15, 40, 100)
"""The only travel ranges there are, so that no series of events can measure one more finely."""

Position = tuple[float, float]


def home_area(lat: float, lon: float) -> tuple[str, str]:
    """The region and the cell that hold a position."""
    from hereabouts_core import tiles  # NumPy is slow to load, and most of a device's calls do without it

    _, x, y = (int(each) for each in tiles.unpack(tiles.locate(lat, lon, CELL_ZOOM)))
    return f"{REGION_ZOOM}/{x // 4}/{y // 4}", CELLS[y % 4 * 4 + x % 4]


def region_tile(region: str) -> int:
    from hereabouts_core import tiles

    return int(tiles.pack(*map(int, region.split("/"))))


def region_name(tile: int) -> str:
    import numpy as np

    from hereabouts_core import tiles

    return "/".join(str(each[0]) for each in tiles.unpack(np.array([tile])))


def travel_band(km: float) -> int:
    return next((band for band in TRAVEL_KM if km <= band), TRAVEL_KM[-1])


def within_reach(region: str, cell: str, travel_km: float, venue: Position) -> bool:
    """Whether a venue is within someone's range of the nearest point of their cell. Their true home plays no part."""
    return km_from_cell(region, cell, venue) <= travel_band(travel_km)


def km_from_cell(region: str, cell: str, venue: Position) -> float:
    from hereabouts_core import tiles

    (_, x, y), (row, column) = map(int, region.split("/")), divmod(CELLS.index(cell), 4)
    south, west, north, east = map(float, tiles.bounds(tiles.pack(CELL_ZOOM, 4 * x + column, 4 * y + row)))
    lon = (venue[1] - west + 180) % 360 - 180 + west
    return metres_between((min(max(venue[0], south), north), min(max(lon, west), east)), venue) / 1000


def metres_between(a: Position, b: Position) -> float:
    lat_a, lon_a, lat_b, lon_b = map(math.radians, (*a, *b))
    half = math.sin((lat_b - lat_a) / 2) ** 2 + math.cos(lat_a) * math.cos(lat_b) * math.sin((lon_b - lon_a) / 2) ** 2
    return 2 * EARTH_RADIUS_M * math.asin(min(math.sqrt(half), 1))
