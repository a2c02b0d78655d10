"""The stored outlines of protected places. The operator loads them in layers, one for each file."""

from collections.abc import Iterable, Mapping

import numpy as np
import shapely
import sqlalchemy as sa

from anonymizer.protected_places import Outlines
from anonymizer.tables import protected_places
from hereabouts_core import tiles
from hereabouts_core.arrays import Floats
from hereabouts_core.limits import AREA_ZOOM
from hereabouts_infra.db.inserts import insert_columns
from hereabouts_infra.db.queries import among


def load_around(connection: sa.Connection, lat: Floats, lon: Floats) -> Outlines:
    """The stored outlines in the areas of these positions."""
    areas = np.unique(tiles.locate(lat, lon, AREA_ZOOM)).tolist()
    query = sa.select(protected_places.c.outline).where(among(connection, protected_places.c.area, areas))
    as_wkb = np.array(connection.scalars(query).all(), dtype=object)
    return np.asarray(shapely.from_wkb(as_wkb))


def replace_layers(connection: sa.Connection, layers: Mapping[str, Outlines]) -> None:
    """Put layers in place of any with the same names. An outline gets a row in each area that it reaches."""
    remove_layers(connection, layers)
    for layer, outlines in layers.items():
        numbers = []
        areas = []
        for number, box in enumerate(shapely.bounds(outlines)):
            for area in _areas_under(box):
                numbers.append(number)
                areas.append(area)
        as_wkb = shapely.to_wkb(outlines)
        columns = {"number": numbers, "area": areas, "outline": [as_wkb[number] for number in numbers], "layer": layer}
        insert_columns(connection, protected_places, columns)


def remove_layers(connection: sa.Connection, layers: Iterable[str]) -> None:
    connection.execute(protected_places.delete().where(among(connection, protected_places.c.layer, layers)))


def count_by_layer(connection: sa.Connection) -> dict[str, int]:
    layer = protected_places.c.layer
    query = sa.select(layer, sa.func.count(protected_places.c.number.distinct())).group_by(layer).order_by(layer)
    return dict(connection.execute(query).all())


def _areas_under(box: Floats) -> list[int]:
    areas_across = 2**AREA_ZOOM
    west, north, east, south = np.clip(box * areas_across, 0, areas_across - 1).astype(np.int64)
    x, y = np.meshgrid(np.arange(west, east + 1), np.arange(north, south + 1))
    return list(tiles.pack(AREA_ZOOM, x.ravel(), y.ravel()).tolist())
