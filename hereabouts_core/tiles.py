"""Web Mercator tiles, each packed into one integer.

A tile is its quadkey in base 4 behind a leading 1, so the world is 1, a tile's parent is `tile >> 2`, and the tiles
inside any ancestor are consecutive numbers.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hereabouts_core.arrays import Floats, Ints
from hereabouts_core.limits import AREA_ZOOM, EARTH_RADIUS_M, FINEST_ZOOM

_MASKS = (
    0x5555555555555555,
    0x3333333333333333,
    0x0F0F0F0F0F0F0F0F,
    0x00FF00FF00FF00FF,
    0x0000FFFF0000FFFF,
    0x00000000FFFFFFFF,
)


class Bounds(NamedTuple):
    south: Floats
    west: Floats
    north: Floats
    east: Floats


def pack(zoom: ArrayLike, x: ArrayLike, y: ArrayLike) -> Ints:
    return (1 << 2 * np.asarray(zoom, dtype=np.int64)) | _spread(x) | _spread(y) << 1


def unpack(tile: Ints) -> tuple[Ints, Ints, Ints]:
    """Return each tile's zoom, x and y."""
    zoom = zoom_of(tile)
    quadkey = tile - (1 << 2 * zoom)
    return zoom, _gather(quadkey), _gather(quadkey >> 1)


def zoom_of(tile: Ints) -> Ints:
    exponent: Ints = np.frexp(tile)[1].astype(np.int64)
    return exponent >> 1


def ancestor(tile: Ints, zoom: int | Ints) -> Ints:
    """Return the tile at `zoom` around each tile, or the tile itself where it is coarser."""
    levels: Ints = np.maximum(zoom_of(tile) - zoom, 0)
    return tile >> 2 * levels


def area_of(tile: Ints) -> Ints:
    return ancestor(tile, AREA_ZOOM)


def finest_range(tile: Ints) -> tuple[Ints, Ints]:
    """Return the first and last zoom-17 tile inside each tile. Two tiles overlap exactly when their ranges do."""
    shift = 2 * (FINEST_ZOOM - zoom_of(tile))
    return tile << shift, ((tile + 1) << shift) - 1


def locate(lat: ArrayLike, lon: ArrayLike, zoom: int | Ints = FINEST_ZOOM) -> Ints:
    """Return the tile that holds each position. Longitude 180 belongs to the last column."""
    side, (x, y) = 1 << zoom, project(lat, lon)
    return pack(zoom, np.clip(x * side, 0, side - 1), np.clip(y * side, 0, side - 1))


def project(lat: ArrayLike, lon: ArrayLike) -> tuple[Floats, Floats]:
    """Positions on the map, each way from 0 to 1, starting in the north-west."""
    return (np.asarray(lon) + 180.0) / 360.0, 0.5 - np.arcsinh(np.tan(np.radians(lat))) / (2 * np.pi)


def bounds(tile: Ints) -> Bounds:
    zoom, x, y = unpack(tile)
    side = 1 << zoom
    return Bounds(
        latitude_at((y + 1) / side), x / side * 360.0 - 180, latitude_at(y / side), (x + 1) / side * 360.0 - 180
    )


def centre(tile: Ints) -> tuple[Floats, Floats]:
    south, west, north, east = bounds(tile)
    return (south + north) / 2, (west + east) / 2


def square_km(box: Bounds) -> Floats:
    height = np.sin(np.radians(box.north)) - np.sin(np.radians(box.south))
    size: Floats = (EARTH_RADIUS_M / 1000) ** 2 * np.radians(box.east - box.west) * height
    return size


def latitude_at(y: Floats | float) -> Floats:
    return np.degrees(np.arctan(np.sinh(np.pi * (1 - 2 * y))))


def _spread(value: ArrayLike) -> Ints:
    bits = np.asarray(value).astype(np.int64)
    for level in reversed(range(5)):
        bits = (bits | bits << (1 << level)) & _MASKS[level]
    return bits


def _gather(bits: Ints) -> Ints:
    bits = bits & _MASKS[0]
    for level in range(5):
        bits = (bits | bits >> (1 << level)) & _MASKS[level + 1]
    return bits
