"""The tree of named places (Tian §III-B), and the place that a tile belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import NDArray

from hereabouts_core import tiles
from hereabouts_core.arrays import Ints, run_starts

Shapes = NDArray[np.object_]

NOWHERE = -1

_INSIDE = 0.9
"""The share of a place's area that its parent must hold."""
_MOSTLY_INSIDE = 0.5
"""The share that is enough for a much larger parent."""
_MUCH_LARGER = 20
"""As a ratio of areas."""
_SAMPLES = (np.arange(3) + 0.5) / 3
"""The middles of the thirds of a tile's side."""


def nest(shapes: Shapes) -> Ints:
    """Give each shape its parent, though real layers overlap rather than nest.

    The parent is the smallest larger shape that holds nine tenths of it. Half is enough in one twenty times its size,
    because a country's outline is too coarse to follow a town's shore. Of two equal shapes the earlier is the parent.
    """
    area = shapely.area(shapes)
    rank = np.argsort(np.argsort(-area, kind="stable"))  # 0 for the largest
    shapely.prepare(shapes)
    outer, inner = shapely.STRtree(shapes).query(shapes, predicate="intersects")
    is_larger = rank[outer] < rank[inner]
    outer = outer[is_larger]
    inner = inner[is_larger]
    contains = shapely.contains_properly(shapes[outer], shapes[inner])
    for pair in np.flatnonzero(~contains).tolist():
        big = outer[pair]
        small = inner[pair]
        needed = _MOSTLY_INSIDE if area[big] > _MUCH_LARGER * area[small] else _INSIDE
        contains[pair] = shapely.intersection(shapes[big], shapes[small]).area >= needed * area[small]
    parents = outer[contains]
    return _cheapest_place(inner[contains], parents, cost=-rank[parents], item_count=len(shapes))


def _cheapest_place(item: Ints, place: Ints, cost: Ints, item_count: int) -> Ints:
    """Given pairs of an item and a place, each with a cost, return each item's cheapest place or `NOWHERE`."""
    order = np.lexsort((cost, item))
    cheapest_pairs = order[run_starts(item[order])]
    result = np.full(item_count, NOWHERE)
    result[item[cheapest_pairs]] = place[cheapest_pairs]
    return result


@dataclass(frozen=True)
class PlaceTree:
    names: Sequence[str]
    shapes: Shapes
    parent: Ints

    @classmethod
    def of(cls, names: Sequence[str] = (), shapes: Sequence[shapely.Geometry] = ()) -> "PlaceTree":
        array = np.array(shapes, dtype=object)
        return cls(names, array, nest(array))

    @cached_property
    def lineage(self) -> list[list[int]]:
        """Each place's ancestors, widest first, and then itself."""
        lines = [[place] for place in range(len(self.names))]
        for line in lines:
            while self.parent[line[0]] != NOWHERE:
                line.insert(0, int(self.parent[line[0]]))
        return lines

    @cached_property
    def _boxes(self) -> shapely.STRtree:
        shapely.prepare(self.shapes)
        return shapely.STRtree(self.shapes)

    @cached_property
    def _rank(self) -> Ints:
        """Each place's position when the deepest come first, and among those the smallest."""
        depth = np.array([len(line) for line in self.lineage])
        return np.argsort(np.lexsort((shapely.area(self.shapes), -depth)))

    def region(self, tile: Ints) -> Ints:
        """Each tile's semantic region: the deepest place that covers the centres of all its nine parts."""
        if not len(self.names):
            return np.full(len(tile), NOWHERE)
        south, west, north, east = tiles.bounds(tile)
        # Pairs of a tile and a place whose box holds its centre. Each of the nine points then rules some out.
        tile_index, place = self._boxes.query(shapely.points((west + east) / 2, (south + north) / 2))
        for across in _SAMPLES:
            for up in _SAMPLES:
                lon = west + across * (east - west)
                lat = south + up * (north - south)
                is_inside = shapely.intersects_xy(self.shapes[place], lon[tile_index], lat[tile_index])
                tile_index = tile_index[is_inside]
                place = place[is_inside]
        return _cheapest_place(tile_index, place, cost=self._rank[place], item_count=len(tile))

    def path(self, place: int) -> list[str]:
        """The names from the widest place down to this one."""
        if place == NOWHERE:
            return []
        return [self.names[ancestor] for ancestor in self.lineage[place]]
