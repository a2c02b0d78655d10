"""Where members are active: a central, per-person differentially private release, drawn once a period."""

import math
import threading
from typing import Any

import numpy as np
import sqlalchemy as sa

from app.context import App
from app.facts import MapDrawn, state
from app.stats import central
from app.stats.schemas import ActivityMap, MapTile, Polygon, TileCount
from app.stats.tables import maps
from app.visits.tables import visits
from hereabouts_core import tiles
from hereabouts_core.arrays import Ints, rank_in_run, run_starts
from hereabouts_core.limits import DAY
from hereabouts_core.wire import to_seconds, to_time
from hereabouts_infra.db.inserts import upsert
from hereabouts_infra.db.locks import lock
from hereabouts_infra.db.queries import fetch_columns

TILES_EACH = 2
DELTA = 1e-7

_LATEST = sa.select(maps).order_by(maps.c.drawn_at.desc()).limit(1)


def members_by_tile(member: Ints, tile: Ints, visit_count: Ints, zoom: int) -> dict[int, int]:
    """Count each member in their two most visited tiles of this zoom.

    A coarser cloak says too little, and is left out.
    """
    fine = tiles.zoom_of(tile) >= zoom
    keys, inverse = np.unique(member[fine] << 32 | tiles.ancestor(tile[fine], zoom), return_inverse=True)
    keys = keys[np.lexsort((-np.bincount(inverse, visit_count[fine]), keys >> 32))]
    kept = keys[rank_in_run(run_starts(keys >> 32)) < TILES_EACH] & (1 << 32) - 1
    return dict(zip(*(each.tolist() for each in np.unique(kept, return_counts=True)), strict=True))


class MapPublisher:
    def __init__(self, server: App) -> None:
        self._server, self._drawing = server, threading.Lock()

    def current(self) -> bytes:
        """This period's map, drawn now if nobody has asked for it yet. With the budget spent, the last map for ever."""
        database = self._server.database
        with database.read() as connection:
            latest = connection.execute(_LATEST).first()
            may_draw = self._may_draw(connection, latest)
        # While one request draws, the others get the map before, if there is one.
        if may_draw and self._drawing.acquire(blocking=latest is None):
            try:
                latest = self._draw()
            finally:
                self._drawing.release()
        return bytes(latest.content) if latest else ActivityMap().model_dump_json().encode()

    def _may_draw(self, connection: sa.Connection, latest: Any) -> bool:
        settings = self._server.settings
        if latest and self._server.clock() < latest.drawn_at + settings.map_period_days * DAY:
            return False
        return _spent(connection) + settings.map_epsilon <= settings.map_budget + 1e-9

    def _draw(self) -> Any:
        settings, database = self._server.settings, self._server.database
        with database.read() as connection:
            if not self._may_draw(connection, latest := connection.execute(_LATEST).first()):
                return latest
            by_tile = visits.c["member", "tile"]
            member, tile, count = fetch_columns(connection, sa.select(*by_tile, sa.func.count()).group_by(*by_tile))
        if not len(member):
            return latest  # a look at a new deployment should not use up its first period
        counts = members_by_tile(member, tile, count, settings.map_zoom)
        noised, scale = central.noised_tile_counts(counts, TILES_EACH, settings.map_epsilon, DELTA)
        with database.write() as connection:
            lock(connection, "maps")
            # If another replica was quicker, this draw is thrown away unseen.
            if self._may_draw(connection, connection.execute(_LATEST).first()):
                now, spent = self._server.clock(), _spent(connection) + settings.map_epsilon
                facts = {"drawn_at": to_time(now), "epsilon": settings.map_epsilon, "delta": DELTA}
                drawn = ActivityMap(features=_features(noised, scale), budget_left=settings.map_budget - spent, **facts)
                save(connection, drawn)
            return connection.execute(_LATEST).first()


def save(connection: sa.Connection, drawn: ActivityMap) -> None:
    """Charge a map to the budget, and put it in place of the one before."""
    assert drawn.drawn_at is not None
    connection.execute(maps.update().values(content=b""))
    content = drawn.model_dump_json().encode()
    upsert(connection, maps, drawn_at=to_seconds(drawn.drawn_at), epsilon=drawn.epsilon, delta=DELTA, content=content)
    state(connection, MapDrawn(drawn.model_dump(mode="json")))


def _spent(connection: sa.Connection) -> float:
    return float(connection.scalar(sa.select(sa.func.sum(maps.c.epsilon))) or 0)


def _features(noised: dict[int, int], scale: float) -> list[MapTile]:
    order, margin = sorted(noised), math.ceil(scale * math.log(20))
    boxes = np.stack(tiles.bounds(np.array(order, dtype=np.int64)), axis=1).tolist()
    return [
        MapTile(
            geometry=Polygon(coordinates=[[(west, south), (east, south), (east, north), (west, north), (west, south)]]),
            properties=TileCount(estimate=noised[tile], low=max(noised[tile] - margin, 0), high=noised[tile] + margin),
        )
        for tile, (south, west, north, east) in zip(order, boxes, strict=True)
    ]
