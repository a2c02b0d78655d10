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
_MOSTLY_INSIDE = 0.5
_MUCH_LARGER = 20
_SAMPLES = (np.arange(3) + 0.5) / 3


def nest(shapes: Shapes) -> Ints:
    """Give each shape its parent, though real layers overlap rather than nest.

    The parent is the smallest larger shape that holds nine tenths of it. Half is enough in one twenty times its size,
    because a country's outline is too coarse to follow a town's shore. Of two equal shapes the earlier is the parent.
    """
    area = shapely.area(shapes)
    rank = np.argsort(np.argsort(-area, kind="stable"))
    shapely.prepare(shapes)
    outer, inner = shapely.STRtree(shapes).query(shapes, predicate="intersects")
    larger = rank[outer] < rank[inner]
    outer, inner = outer[larger], inner[larger]
    holds = shapely.contains_properly(shapes[outer], shapes[inner])
    for pair in np.flatnonzero(~holds).tolist():
        big, small = outer[pair], inner[pair]
        needed = _MOSTLY_INSIDE if area[big] > _MUCH_LARGER * area[small] else _INSIDE
        holds[pair] = shapely.intersection(shapes[big], shapes[small]).area >= needed * area[small]
    return _best(inner[holds], outer[holds], -rank[outer[holds]], len(shapes))


def _best(owner: Ints, choice: Ints, cost: Ints, owners: int) -> Ints:
    order = np.lexsort((cost, owner))
    order, best = order[run_starts(owner[order])], np.full(owners, NOWHERE)
    best[owner[order]] = choice[order]
    return best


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
    def _index(self) -> tuple[shapely.STRtree, Ints]:
        shapely.prepare(self.shapes)
        deepest_then_smallest = np.lexsort((shapely.area(self.shapes), np.array([-len(line) for line in self.lineage])))
        return shapely.STRtree(self.shapes), np.argsort(deepest_then_smallest)

    def region(self, tile: Ints) -> Ints:
        """Each tile's semantic region: the deepest place that covers the centres of all its nine parts."""
        if not len(self.names):
            return np.full(len(tile), NOWHERE)
        (south, west, north, east), (boxes, preference) = tiles.bounds(tile), self._index
        which, place = boxes.query(shapely.points((west + east) / 2, (south + north) / 2))
        for across in _SAMPLES:
            for up in _SAMPLES:
                lon, lat = (west + across * (east - west))[which], (south + up * (north - south))[which]
                inside = shapely.intersects_xy(self.shapes[place], lon, lat)
                which, place = which[inside], place[inside]
        return _best(which, place, preference[place], len(tile))

    def path(self, place: int) -> list[str]:
        return [] if place == NOWHERE else [self.names[each] for each in self.lineage[place]]
