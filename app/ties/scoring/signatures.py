"""Each person's signature: sparse rows and a few numbers, from which any pair's features follow.

Nothing about a pair needs more than its two signatures. So a rebuild scores millions of pairs with sparse products, and
a request scores any one pair from two stored rows, with the same code.
"""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import sparse

from app import graphs
from app.graphs import Matrix
from app.places.tree import NOWHERE, PlaceTree
from app.ties.scoring.evidence import Evidence
from hereabouts_core import grid, tiles
from hereabouts_core.arrays import Floats, Ints, spans
from hereabouts_core.limits import FINEST_ZOOM, HOUR

LARGEST_CROWD = 200
"""A larger crowd, or a friend of more people, says little about any two of them, and would cost by the square."""

PLACE_ZOOMS = (8, 10, 12, 15)
_COMPANIONS = 20
_CIRCLE = 30


class Trait(IntEnum):
    """The numbers that describe one person."""

    CLOAK_WEIGHT = 0
    SHORT_CLOAK_WEIGHT = 1
    BEST_COMPANION = 2
    COMPANIONS_LENGTH = 3
    LENGTH_8 = 4
    LENGTH_10 = 5
    LENGTH_12 = 6
    FRIENDS = 7
    TINY_CLOAKS = 8
    TOWNS = 9
    AREAS = 10
    WEEKS = 11
    SHARE_SHORT = 12
    SHARE_FINE = 13
    VISITS = 14


@dataclass(frozen=True)
class Block:
    """People by things. Each thing has a kind, and a count of the people who have it."""

    rows: Matrix
    kind: NDArray[np.uint8]
    popularity: NDArray[np.float32]
    key: Ints
    """What each thing is, in a form that outlasts this numbering."""

    @classmethod
    def of(cls, rows: Matrix, kind: Ints | int = 0, key: Ints | None = None) -> "Block":
        rows.sort_indices()
        popularity = np.bincount(rows.indices, minlength=rows.shape[1]).astype(np.float32)
        key = np.arange(rows.shape[1]) if key is None else key
        return cls(rows, np.broadcast_to(kind, popularity.shape).astype(np.uint8), popularity, key)

    def at_least_as_popular(self, earlier: "Block") -> "Block":
        _, ours, theirs = np.intersect1d(self.key, earlier.key, assume_unique=True, return_indices=True)
        popularity = self.popularity.copy()
        popularity[ours] = np.maximum(popularity[ours], earlier.popularity[theirs])
        return replace(self, popularity=popularity)


@dataclass(frozen=True)
class Signatures:
    cloaks: Block
    """1 / √(how often the person has that tile), so that a routine counts for less than an outing."""
    places: Block
    """Nodes of the semantic tree, by 1 + log(visits). A node's kind is its place in `PLACE_ZOOMS`."""
    companions: Block
    """The people with whom they share most rare cloaks."""
    friends: Block
    """1 / √(the friend's number of friends)."""
    circle: Block
    """The people with whom they share most friends."""
    traits: Floats
    population: int

    @property
    def blocks(self) -> tuple[Block, ...]:
        return self.cloaks, self.places, self.companions, self.friends, self.circle


class Kind:
    """The bits of a cloak's kind."""

    TINY, FINE, MIDDLING, SHORT, WITHIN_A_DAY = 1, 2, 4, 8, 16


def cloak_worth(block: Block) -> NDArray[np.float32]:
    """A shared cloak is worth 1 / (crowd - 1): the chance of being one's companion in it."""
    return np.asarray(1 / np.maximum(block.popularity - 1, 1), dtype=np.float32)


def rarity(block: Block, population: int) -> NDArray[np.float32]:
    return (np.log1p(population / np.maximum(block.popularity, 1)) ** 2).astype(np.float32)


def build(evidence: Evidence, named: PlaceTree, earlier: Signatures | None = None) -> Signatures:
    """Where the evidence is that of some people only, `earlier` signatures tell how common things are among all."""
    population = int(np.count_nonzero(graphs.degrees(evidence.visits)))
    cloaks, places = _cloaks(evidence), _places(evidence, named)
    if earlier:
        cloaks, places = cloaks.at_least_as_popular(earlier.cloaks), places.at_least_as_popular(earlier.places)
        population = max(population, earlier.population)
    visits, worth = evidence.visits, cloak_worth(cloaks)
    unit = graphs.scaled(
        visits, 1 / np.sqrt(np.maximum(visits @ worth, 1e-9)), np.sqrt(worth) * (cloaks.popularity <= LARGEST_CROWD)
    )
    companions = Block.of(graphs.strongest_links(unit, unit, _COMPANIONS))

    traits = np.zeros((evidence.people, len(Trait)))
    traits[:, Trait.VISITS], traits[:, Trait.CLOAK_WEIGHT] = graphs.degrees(visits), visits @ worth
    traits[:, Trait.SHORT_CLOAK_WEIGHT] = visits @ (worth * (cloaks.kind & Kind.SHORT > 0))
    np.maximum.at(traits[:, Trait.BEST_COMPANION], graphs.row_numbers(companions.rows), companions.rows.data)
    traits[:, Trait.COMPANIONS_LENGTH] = np.sqrt(companions.rows.power(2).sum(axis=1))
    for kind, trait in enumerate((Trait.LENGTH_8, Trait.LENGTH_10, Trait.LENGTH_12)):
        traits[:, trait] = np.sqrt(places.rows.power(2) @ (rarity(places, population) * (places.kind == kind)))
    traits[:, Trait.AREAS], traits[:, Trait.TOWNS] = (places.rows.sign() @ (places.kind == kind) for kind in (0, 1))
    traits[:, Trait.TINY_CLOAKS] = visits @ (cloaks.kind & Kind.TINY > 0)
    week = grid.week_of(evidence.tile, evidence.start)[visits.indices]
    traits[:, Trait.WEEKS] = graphs.degrees(graphs.tally(graphs.row_numbers(visits), week, (evidence.people, 1 << 16)))
    for trait, among in (
        (Trait.SHARE_SHORT, cloaks.kind & Kind.SHORT > 0),
        (Trait.SHARE_FINE, tiles.zoom_of(evidence.tile) >= 15),
    ):
        traits[:, trait] = visits @ among / np.maximum(graphs.degrees(visits), 1)
    return with_friends(
        Signatures(cloaks, places, companions, companions, companions, traits, population), evidence.friends
    )


def with_friends(signatures: Signatures, friends: Matrix) -> Signatures:
    """The same people and visits, under another friend graph."""
    count, traits = graphs.degrees(friends), signatures.traits.copy()
    traits[:, Trait.FRIENDS] = count
    weight = 1 / np.sqrt(np.maximum(count, 1))
    circle = graphs.strongest_links(graphs.scaled(friends, None, weight * (count <= LARGEST_CROWD)), friends, _CIRCLE)
    return replace(
        signatures, friends=Block.of(graphs.scaled(friends, None, weight)), circle=Block.of(circle), traits=traits
    )


def _cloaks(evidence: Evidence) -> Block:
    hours = (evidence.end - evidence.start) // HOUR
    size = np.log2(hours) + 2 * (FINEST_ZOOM - tiles.zoom_of(evidence.tile))
    kind = Kind.TINY * (size < 5) + Kind.FINE * (size < 11) + Kind.MIDDLING * ((size >= 11) & (size < 16))
    kind += Kind.SHORT * (hours < 8) + Kind.WITHIN_A_DAY * (hours <= 24)
    rows = evidence.visits.copy()
    _, routine, times = np.unique(
        graphs.row_numbers(rows) << 36 | evidence.tile[rows.indices], return_inverse=True, return_counts=True
    )
    rows.data[:] = 1 / np.sqrt(times[routine])
    return Block.of(rows, kind, evidence.keys)


def _places(evidence: Evidence, named: PlaceTree) -> Block:
    distinct, tile_of_cloak = np.unique(evidence.tile, return_inverse=True)
    zoom, members, kinds, keys = tiles.zoom_of(distinct), [], [], []
    for kind, level in enumerate(PLACE_ZOOMS):
        inside = np.flatnonzero(zoom >= level)
        nodes, node = np.unique(tiles.ancestor(distinct[inside], level), return_inverse=True)
        members.append(graphs.incidence(inside, node, (len(distinct), len(nodes))))
        kinds.append(np.full(len(nodes), kind))
        keys.append(nodes)
    if len(named.names):
        members.append(_named_members(distinct, named))
        kinds.append(_nearest_level(named))
        keys.append(~np.arange(len(named.names)))
    by_tile = graphs.tally(
        graphs.row_numbers(evidence.visits), tile_of_cloak[evidence.visits.indices], (evidence.people, len(distinct))
    )
    rows = Matrix(by_tile @ sparse.hstack(members, format="csr"))
    rows.data[:] = 1 + np.log(rows.data)
    return Block.of(rows, np.concatenate(kinds), np.concatenate(keys))


def _named_members(tile: Ints, named: PlaceTree) -> Matrix:
    """Tiles by the named places above them."""
    region = named.region(tile)
    inside, depth = np.flatnonzero(region != NOWHERE), np.array([len(line) for line in named.lineage])
    entries = spans((np.cumsum(depth) - depth)[region[inside]], depth[region[inside]])
    return graphs.incidence(
        np.repeat(inside, depth[region[inside]]), np.concatenate(named.lineage)[entries], (len(tile), len(depth))
    )


def _nearest_level(named: PlaceTree) -> Ints:
    """A named place counts like the tiles of about its size."""
    zoom = np.log2(360 / np.sqrt(shapely.area(named.shapes)))
    return np.asarray(np.abs(zoom[:, None] - PLACE_ZOOMS).argmin(axis=1))
