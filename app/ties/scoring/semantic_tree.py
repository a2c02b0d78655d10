"""Tian's hierarchical semantic tree (§III-C): the world, named places, and unnamed tiles below the deepest of those."""

from dataclasses import dataclass

import numpy as np

from app.places.tree import NOWHERE, PlaceTree
from hereabouts_core import tiles
from hereabouts_core.arrays import Ints
from hereabouts_core.limits import AREA_ZOOM, FINEST_ZOOM

ROOT = 0
"""The named places are numbered next, and the tiles after them."""
NO_NODE = -1
_FIRST_NAMED_NODE = 1


@dataclass(frozen=True)
class SemanticTree:
    paths: Ints
    """For each tile asked about, the nodes from the root down to it, padded with `NO_NODE`."""

    @property
    def depth(self) -> Ints:
        """The root's is 1, as in the paper."""
        return np.asarray((self.paths != NO_NODE).sum(axis=1))

    @property
    def node(self) -> Ints:
        """The last node of each path."""
        return self.paths[np.arange(len(self.paths)), self.depth - 1]

    @classmethod
    def of(cls, tile: Ints, places: PlaceTree) -> "SemanticTree":
        """A tile hangs below its parent tile if both have the same semantic region, or else below that region."""
        distinct, inverse = np.unique(tile, return_inverse=True)
        region, tile_nodes = _regions_and_tile_nodes(distinct, places)
        root = np.full((len(distinct), 1), ROOT)
        paths = np.concatenate([root, _named_nodes(region, places), tile_nodes], axis=1)
        padding_last = np.argsort(paths == NO_NODE, axis=1, kind="stable")
        return cls(np.take_along_axis(paths, padding_last, axis=1)[inverse])


def _regions_and_tile_nodes(tile: Ints, places: PlaceTree) -> tuple[Ints, Ints]:
    """Each tile's semantic region. And tiles by zooms: the nodes of the ancestors that lie below that region."""
    zooms = np.arange(AREA_ZOOM, FINEST_ZOOM + 1)
    ancestors = tiles.ancestor(np.repeat(tile[:, None], len(zooms), axis=1), zooms)
    distinct_ancestors, ancestor_number = np.unique(ancestors, return_inverse=True)
    region_of_ancestor = places.region(distinct_ancestors)[ancestor_number]
    region = region_of_ancestor[:, -1]
    has_same_region = region_of_ancestor == region[:, None]
    # Going up from the tile, the first ancestor in another region ends the chain.
    is_in_chain = np.fliplr(np.logical_and.accumulate(np.fliplr(has_same_region), axis=1))
    is_no_finer = zooms <= tiles.zoom_of(tile)[:, None]
    first_tile_node = _FIRST_NAMED_NODE + len(places.names)
    return region, np.where(is_in_chain & is_no_finer, first_tile_node + ancestor_number, NO_NODE)


def _named_nodes(region: Ints, places: PlaceTree) -> Ints:
    """For each region, the nodes of the named places from the top down to it."""
    row_of_nowhere = len(places.names)
    deepest = max((len(lineage) for lineage in places.lineage), default=0)
    nodes = np.full((row_of_nowhere + 1, deepest), NO_NODE)
    for place, lineage in enumerate(places.lineage):
        nodes[place, : len(lineage)] = _FIRST_NAMED_NODE + np.array(lineage)
    return nodes[np.where(region == NOWHERE, row_of_nowhere, region)]
