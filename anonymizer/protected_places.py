"""Protected places, such as clinics and places of worship. A stay at one starts at a coarse tile, whoever's it is.

Five people at one clinic are a crowd, but the smallest tile around them would hold little else.
"""

from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray

from hereabouts_core import tiles
from hereabouts_core.arrays import Bools, Floats, Ints
from hereabouts_core.limits import EARTH_RADIUS_M, FINEST_ZOOM, MAX_LATITUDE, SENSITIVE_ZOOM

OUTLINE_MARGIN_M = 30
"""Around a polygon, for the error of a position."""
POINT_MARGIN_M = 60
"""Around a point or a line, which stands for a building whose outline is not known."""

_SEGMENTS_A_QUARTER_CIRCLE = 4
_POSITIONS_AT_ONCE = 100_000

Outlines = NDArray[np.object_]
"""Polygons with their margins, in the coordinates of `tiles.project`."""


def with_margins(shapes: Sequence[shapely.Geometry]) -> Outlines:
    """From points, lines and polygons in degrees. On the map a margin is round, at any latitude."""

    def project(degrees: Floats) -> Floats:
        lon, lat = degrees.T
        return np.stack(tiles.project(np.clip(lat, -MAX_LATITUDE, MAX_LATITUDE), lon), axis=1)

    in_degrees = np.array(shapes, dtype=object)
    _, south, _, north = shapely.bounds(in_degrees).T
    # The map is stretched most at the latitude furthest from the equator.
    latitude = np.minimum(np.maximum(np.abs(south), np.abs(north)), MAX_LATITUDE)
    metres_across_the_map = 2 * np.pi * EARTH_RADIUS_M * np.cos(np.radians(latitude))
    margin_m = np.where(shapely.area(in_degrees) > 0, OUTLINE_MARGIN_M, POINT_MARGIN_M)
    on_the_map = shapely.transform(in_degrees, project)
    margin_on_the_map = margin_m / metres_across_the_map
    return np.asarray(shapely.buffer(on_the_map, margin_on_the_map, quad_segs=_SEGMENTS_A_QUARTER_CIRCLE))


def starting_zoom(outlines: Outlines, lat: Floats, lon: Floats) -> Ints:
    """The finest zoom that the protected places allow at each position."""
    is_protected: Bools = np.zeros(len(lat), dtype=bool)
    if len(outlines):
        shapely.prepare(outlines)
        index = shapely.STRtree(outlines)
        for first in range(0, len(lat), _POSITIONS_AT_ONCE):
            part = slice(first, first + _POSITIONS_AT_ONCE)
            x, y = tiles.project(lat[part], lon[part])
            row, outline = index.query(shapely.points(x, y))  # pairs whose bounding boxes meet
            is_inside = shapely.intersects_xy(outlines[outline], x[row], y[row])
            is_protected[first + row[is_inside]] = True
    return np.where(is_protected, SENSITIVE_ZOOM, FINEST_ZOOM)
