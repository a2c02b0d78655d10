"""The stored places, and each process's copy of their tree."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import shapely
import sqlalchemy as sa

from app import counters, facts
from app.context import App
from app.places.tables import places
from app.places.tree import NOWHERE, PlaceTree, nest
from hereabouts_core import tiles
from hereabouts_core.arrays import Ints
from hereabouts_infra.db.database import Database
from hereabouts_infra.db.inserts import insert_columns
from hereabouts_infra.db.locks import lock
from hereabouts_infra.db.queries import among

Layer = Sequence[tuple[str, shapely.Geometry]]

_TILES_REMEMBERED = 200_000


def replace_layers(database: Database, layers: Mapping[str, Layer]) -> int:
    """Put layers in place of any with the same names, work out the whole tree again, and return its size."""
    with database.read() as connection:
        version, others = counters.value(connection, counters.PLACES_VERSION), sa.select(places).order_by(places.c.id)
        kept = connection.execute(others.where(~among(connection, places.c.layer, layers))).all()
    new = [(layer, name, shape) for layer, members in layers.items() for name, shape in members]
    shapes = [*(shapely.from_wkb(row.shape) for row in kept), *(shape for _, _, shape in new)]
    # Nesting can take a minute, so it is done before other writers are made to wait.
    parent = nest(np.array(shapes, dtype=object))
    with database.write() as connection:
        lock(connection, "places")
        if counters.value(connection, counters.PLACES_VERSION) == version:
            first = counters.advance(connection, "place_ids", len(new)) - len(new) + 1
            ids = [*(row.id for row in kept), *range(first, first + len(new))]
            connection.execute(places.delete())
            columns = {
                "id": ids,
                "layer": [*(row.layer for row in kept), *(layer for layer, _, _ in new)],
                "name": [*(row.name for row in kept), *(name for _, name, _ in new)],
                "parent": [None if each == NOWHERE else ids[each] for each in parent.tolist()],
                "shape": [shapely.to_wkb(shape) for shape in shapes],
            }
            insert_columns(connection, places, columns)
            facts.state(connection, facts.PlacesReplaced())
            return len(ids)
    return replace_layers(database, layers)


@dataclass(frozen=True)
class PlaceIndex:
    version: int
    ids: Ints
    layers: Sequence[str]
    tree: PlaceTree
    _tiles: dict[int, dict[str, Any]] = field(default_factory=dict)
    _in_use: threading.Lock = field(default_factory=threading.Lock)  # a prepared shape is not safe across threads

    def describe(self, tile: Sequence[int]) -> list[dict[str, Any]]:
        """Each tile's edges, and the `place` names around it."""
        with self._in_use:
            if len(self._tiles) > _TILES_REMEMBERED:
                self._tiles.clear()
            if new := list(set(tile).difference(self._tiles)):
                boxes, regions = np.stack(tiles.bounds(np.array(new)), axis=1), self.tree.region(np.array(new))
                for each, box, region in zip(new, boxes.tolist(), regions.tolist(), strict=True):
                    self._tiles[each] = dict(zip(tiles.Bounds._fields, box, strict=True), place=self.tree.path(region))
            return [self._tiles[each] for each in tile]


def load(connection: sa.Connection) -> PlaceIndex:
    version = counters.value(connection, counters.PLACES_VERSION)
    rows = connection.execute(sa.select(places).order_by(places.c.id)).all()
    ids = np.array([row.id for row in rows], dtype=np.int64)
    parent = np.array(
        [NOWHERE if row.parent is None else np.searchsorted(ids, row.parent) for row in rows], dtype=np.int64
    )
    shapes = np.array([shapely.from_wkb(row.shape) for row in rows], dtype=object)
    return PlaceIndex(version, ids, [row.layer for row in rows], PlaceTree([row.name for row in rows], shapes, parent))


class PlaceCache:
    def __init__(self, server: App) -> None:
        self._database = server.database
        self._index: PlaceIndex | None = None

    def current(self) -> PlaceIndex:
        # First, since another request may load it meanwhile.
        version = counters.latest(self._database, counters.PLACES_VERSION)
        if self._index is None or self._index.version < version:
            with self._database.snapshot() as connection:
                self._index = load(connection)
        return self._index
