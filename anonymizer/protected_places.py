"""Protected places, such as clinics and places of worship. A stay at one starts at a coarse tile, whoever's it is.

Five people at one clinic are a crowd, but the smallest tile around them would hold little else.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import shapely
import sqlalchemy as sa
from numpy.typing import NDArray

from anonymizer.tables import protected_places
from hereabouts_core import tiles
from hereabouts_core.arrays import Bools, Floats, Ints
from hereabouts_core.limits import AREA_ZOOM, EARTH_RADIUS_M, FINEST_ZOOM, MAX_LATITUDE, SENSITIVE_ZOOM
from hereabouts_infra.db.inserts import insert_columns
from hereabouts_infra.db.queries import among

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
        return np.stack(tiles.project(np.clip(degrees[:, 1], -MAX_LATITUDE, MAX_LATITUDE), degrees[:, 0]), axis=1)

    in_degrees = np.array(shapes, dtype=object)
    _, south, _, north = shapely.bounds(in_degrees).T
    latitude = np.minimum(np.maximum(np.abs(south), np.abs(north)), MAX_LATITUDE)
    metres_across_the_map = 2 * np.pi * EARTH_RADIUS_M * np.cos(np.radians(latitude))
    margin_m = np.where(shapely.area(in_degrees) > 0, OUTLINE_MARGIN_M, POINT_MARGIN_M)
    on_the_map = shapely.transform(in_degrees, project)
    return np.asarray(
        shapely.buffer(on_the_map, margin_m / metres_across_the_map, quad_segs=_SEGMENTS_A_QUARTER_CIRCLE)
    )


def starting_zoom(outlines: Outlines, lat: Floats, lon: Floats) -> Ints:
    """The finest zoom that the protected places allow at each position."""
    is_protected: Bools = np.zeros(len(lat), dtype=bool)
    if len(outlines):
        shapely.prepare(outlines)
        index = shapely.STRtree(outlines)
        for first in range(0, len(lat), _POSITIONS_AT_ONCE):
            part = slice(first, first + _POSITIONS_AT_ONCE)
            x, y = tiles.project(lat[part], lon[part])
            row, outline = index.query(shapely.points(x, y))
            is_protected[first + row[shapely.intersects_xy(outlines[outline], x[row], y[row])]] = True
    return np.where(is_protected, SENSITIVE_ZOOM, FINEST_ZOOM)


def load_around(connection: sa.Connection, lat: Floats, lon: Floats) -> Outlines:
    """The stored outlines in the areas of these positions."""
    areas = np.unique(tiles.locate(lat, lon, AREA_ZOOM)).tolist()
    query = sa.select(protected_places.c.outline).where(among(connection, protected_places.c.area, areas))
    return np.asarray(shapely.from_wkb(np.array(connection.scalars(query).all(), dtype=object)))


def replace_layers(connection: sa.Connection, layers: Mapping[str, Outlines]) -> None:
    """Put layers in place of any with the same names. An outline gets a row in each area that it reaches."""
    remove_layers(connection, layers)
    for layer, outlines in layers.items():
        rows = [(number, area) for number, box in enumerate(shapely.bounds(outlines)) for area in _areas_under(box)]
        packed = shapely.to_wkb(outlines)
        columns = {
            "number": [number for number, _ in rows],
            "area": [area for _, area in rows],
            "outline": [packed[number] for number, _ in rows],
            "layer": layer,
        }
        insert_columns(connection, protected_places, columns)


def remove_layers(connection: sa.Connection, layers: Iterable[str]) -> None:
    connection.execute(protected_places.delete().where(among(connection, protected_places.c.layer, layers)))


def count_by_layer(connection: sa.Connection) -> dict[str, int]:
    query = sa.select(protected_places.c.layer, sa.func.count(protected_places.c.number.distinct()))
    return dict(connection.execute(query.group_by(protected_places.c.layer).order_by(protected_places.c.layer)).all())


def _areas_under(box: Floats) -> list[int]:
    side = 1 << AREA_ZOOM
    west, north, east, south = np.clip(box * side, 0, side - 1).astype(np.int64)
    x, y = np.meshgrid(np.arange(west, east + 1), np.arange(north, south + 1))
    return list(tiles.pack(AREA_ZOOM, x.ravel(), y.ravel()).tolist())
