"""Tian's hierarchical semantic tree (§III-C): the world, named places, and unnamed tiles below the deepest of those."""

from dataclasses import dataclass

import numpy as np

from app.places.tree import NOWHERE, PlaceTree
from hereabouts_core import tiles
from hereabouts_core.arrays import Ints
from hereabouts_core.limits import AREA_ZOOM, FINEST_ZOOM

ROOT = 0


@dataclass(frozen=True)
class SemanticTree:
    paths: Ints
    """For each tile asked about, the nodes from the root down to it, padded with -1. Nodes are numbered from zero."""

    @property
    def depth(self) -> Ints:
        """The root's is 1, as in the paper."""
        return np.asarray((self.paths >= 0).sum(axis=1))

    @property
    def node(self) -> Ints:
        return self.paths[np.arange(len(self.paths)), self.depth - 1]

    @classmethod
    def of(cls, tile: Ints, places: PlaceTree) -> "SemanticTree":
        """A tile hangs below its parent tile if both have the same semantic region, or else below that region."""
        distinct, inverse = np.unique(tile, return_inverse=True)
        zooms = np.arange(AREA_ZOOM, FINEST_ZOOM + 1)
        around = tiles.ancestor(np.repeat(distinct[:, None], len(zooms), axis=1), zooms)
        every, number = np.unique(around, return_inverse=True)
        region = places.region(every)[number]
        same_region = np.minimum.accumulate((region == region[:, -1:])[:, ::-1], axis=1)[:, ::-1]
        unnamed = np.where(
            same_region & (zooms <= tiles.zoom_of(distinct)[:, None]), 1 + len(places.names) + number, -1
        )

        lineage = np.full((len(places.names) + 1, max(map(len, places.lineage), default=0)), -1)
        for place, line in enumerate(places.lineage):
            lineage[place, : len(line)] = np.array(line) + 1
        named = lineage[np.where(region[:, -1] == NOWHERE, len(places.names), region[:, -1])]
        paths = np.concatenate([np.full((len(distinct), 1), ROOT), named, unnamed], axis=1)
        return cls(np.take_along_axis(paths, np.argsort(paths < 0, axis=1, kind="stable"), axis=1)[inverse])
