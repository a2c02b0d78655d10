"""Web Mercator tiles, each packed into one integer.

A tile is its quadkey in base 4 behind a leading 1, so the world is 1, a tile's parent is `tile >> 2`, and the tiles
inside any ancestor are consecutive numbers.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hereabouts_core.arrays import Floats, Ints
from hereabouts_core.limits import AREA_ZOOM, EARTH_RADIUS_M, FINEST_ZOOM

_BITS_A_LEVEL = 2
"""One digit of the quadkey: a bit of x, and above it a bit of y."""

# Mask n keeps groups of 2**n bits, with gaps as wide between them.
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


def first_at(zoom: int | Ints) -> Ints:
    """The north-western tile at a zoom, whose number is the leading 1 alone."""
    return 1 << (_BITS_A_LEVEL * np.asarray(zoom, dtype=np.int64))


def pack(zoom: ArrayLike, x: ArrayLike, y: ArrayLike) -> Ints:
    """The tile in column x and row y. Zoom 17 takes 35 of the 63 bits, and `zoom_of` is exact up to zoom 26."""
    quadkey = _spread_bits(x) | (_spread_bits(y) << 1)
    return first_at(np.asarray(zoom)) | quadkey


def unpack(tile: Ints) -> tuple[Ints, Ints, Ints]:
    """Return each tile's zoom, x and y."""
    zoom = zoom_of(tile)
    quadkey = tile - first_at(zoom)
    x = _gather_bits(quadkey)
    y = _gather_bits(quadkey >> 1)
    return zoom, x, y


def zoom_of(tile: Ints) -> Ints:
    _, bit_length = np.frexp(tile)
    zoom: Ints = bit_length.astype(np.int64) // _BITS_A_LEVEL
    return zoom


def ancestor(tile: Ints, zoom: int | Ints) -> Ints:
    """Return the tile at `zoom` around each tile, or the tile itself where it is coarser."""
    levels_up: Ints = np.maximum(zoom_of(tile) - zoom, 0)
    return tile >> (_BITS_A_LEVEL * levels_up)


def ancestor_of_finest(tile: Ints, zoom: int) -> Ints:
    """The same as `ancestor`, and quicker, for tiles that are known to be at zoom 17."""
    return tile >> (_BITS_A_LEVEL * (FINEST_ZOOM - zoom))


def area_of(tile: Ints) -> Ints:
    """The zoom-8 tile around each tile. No cloak is larger."""
    return ancestor(tile, AREA_ZOOM)


def finest_range(tile: Ints) -> tuple[Ints, Ints]:
    """Return the first and last zoom-17 tile inside each tile. Two tiles overlap exactly when their ranges do."""
    bits_down = _BITS_A_LEVEL * (FINEST_ZOOM - zoom_of(tile))
    first = tile << bits_down
    first_of_the_next = (tile + 1) << bits_down
    return first, first_of_the_next - 1


def locate(lat: ArrayLike, lon: ArrayLike, zoom: int | Ints = FINEST_ZOOM) -> Ints:
    """Return the tile that holds each position. Longitude 180 belongs to the last column."""
    tiles_across = 2**zoom
    x, y = project(lat, lon)
    column = np.clip(x * tiles_across, 0, tiles_across - 1)
    row = np.clip(y * tiles_across, 0, tiles_across - 1)
    return pack(zoom, column, row)


def project(lat: ArrayLike, lon: ArrayLike) -> tuple[Floats, Floats]:
    """Positions on the map, each way from 0 to 1, starting in the north-west."""
    x = (np.asarray(lon) + 180.0) / 360.0
    y = 0.5 - np.arcsinh(np.tan(np.radians(lat))) / (2 * np.pi)
    return x, y


def latitude_at(y: Floats | float) -> Floats:
    """The inverse of `project`, from north to south."""
    return np.degrees(np.arctan(np.sinh(np.pi * (1 - 2 * y))))


def _longitude_at(x: Floats) -> Floats:
    return x * 360.0 - 180


def bounds(tile: Ints) -> Bounds:
    zoom, x, y = unpack(tile)
    tiles_across = 1 << zoom
    return Bounds(
        south=latitude_at((y + 1) / tiles_across),
        west=_longitude_at(x / tiles_across),
        north=latitude_at(y / tiles_across),
        east=_longitude_at((x + 1) / tiles_across),
    )


def centre(tile: Ints) -> tuple[Floats, Floats]:
    """The latitude and longitude of each tile's middle."""
    box = bounds(tile)
    return (box.south + box.north) / 2, (box.west + box.east) / 2


def square_km(box: Bounds) -> Floats:
    height = np.sin(np.radians(box.north)) - np.sin(np.radians(box.south))
    size: Floats = (EARTH_RADIUS_M / 1000) ** 2 * np.radians(box.east - box.west) * height
    return size


def _spread_bits(value: ArrayLike) -> Ints:
    """Move bit n of a 32-bit number to bit 2n, as for any Morton code: part the halves, the quarters, and so on."""
    bits = np.asarray(value).astype(np.int64)
    for level in reversed(range(len(_MASKS) - 1)):
        group_width = 2**level
        bits = (bits | (bits << group_width)) & _MASKS[level]
    return bits


def _gather_bits(bits: Ints) -> Ints:
    """The inverse of `_spread_bits`. The odd bits are ignored."""
    bits = bits & _MASKS[0]
    for level in range(len(_MASKS) - 1):
        group_width = 2**level
        bits = (bits | (bits >> group_width)) & _MASKS[level + 1]
    return bits
