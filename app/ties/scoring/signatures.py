"""Each person's signature: sparse rows and a few numbers, from which any pair's features follow.

Nothing about a pair needs more than its two signatures. So a rebuild scores millions of pairs with sparse products, and
a request scores any one pair from two stored rows, with the same code.

Signatures are stored (see `packing`), so the numbers in `Trait`, `CloakKind` and `Level` are fixed.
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
from app.ties.scoring.pair_keys import NUMBER_AND_TILE
from hereabouts_core import tiles
from hereabouts_core.arrays import Bools, Floats, Ints, spans
from hereabouts_core.limits import FINEST_ZOOM, HOUR

Float32s = NDArray[np.float32]

LARGEST_CROWD = 200
"""A larger crowd, or a friend of more people, says little about any two of them, and would cost by the square."""
NEARLY_ZERO = 1e-9
"""Stands in for a divisor of zero, where the dividend is zero too."""

# The shipped weights were fitted with the values below. After changing one, refit them.
_MOST_COMPANIONS = 20
_LARGEST_CIRCLE = 30
# A cloak's size is the log2 of its volume, in zoom-17 tiles times hours.
_TINY_BELOW_SIZE = 5
_FINE_BELOW_SIZE = 11
_MIDDLING_BELOW_SIZE = 16
_SHORT_BELOW_HOURS = 8
_HOURS_A_DAY = 24


class Level(IntEnum):
    """The kinds of place, by size."""

    AREA = 0
    TOWN = 1
    DISTRICT = 2
    VENUE = 3


_ZOOM_OF_LEVEL = {Level.AREA: 8, Level.TOWN: 10, Level.DISTRICT: 12, Level.VENUE: 15}


class CloakKind(IntEnum):
    """The bits of a cloak's kind. Several may be set."""

    TINY = 1
    FINE = 2
    MIDDLING = 4
    SHORT = 8
    WITHIN_A_DAY = 16


class Trait(IntEnum):
    """The numbers that describe one person. A norm is a row's Euclidean length, by which a cosine is divided."""

    CLOAK_WORTH = 0
    SHORT_CLOAK_WORTH = 1
    BEST_COMPANION = 2
    COMPANIONS_NORM = 3
    AREAS_NORM = 4
    TOWNS_NORM = 5
    DISTRICTS_NORM = 6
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
    popularity: Float32s
    key: Ints
    """What each thing is, in a form that outlasts this numbering."""

    @classmethod
    def of(cls, rows: Matrix, kind: Ints, key: Ints) -> "Block":
        rows.sort_indices()
        popularity = np.bincount(rows.indices, minlength=rows.shape[1]).astype(np.float32)
        return cls(rows, kind.astype(np.uint8), popularity, key)

    @classmethod
    def of_people(cls, rows: Matrix) -> "Block":
        """People by people, who are all of one kind and are known by their numbers."""
        people = np.arange(rows.shape[1])
        return cls.of(rows, kind=np.zeros_like(people), key=people)

    def at_least_as_popular(self, earlier: "Block") -> "Block":
        _, column, earlier_column = np.intersect1d(self.key, earlier.key, assume_unique=True, return_indices=True)
        popularity = self.popularity.copy()
        popularity[column] = np.maximum(popularity[column], earlier.popularity[earlier_column])
        return replace(self, popularity=popularity)


@dataclass(frozen=True)
class Signatures:
    cloaks: Block
    """1 / √(how often the person has that tile), so that a routine counts for less than an outing."""
    places: Block
    """Nodes of the semantic tree, by 1 + log(visits). A node's kind is its `Level`."""
    companions: Block
    """The people with whom they share most rare cloaks."""
    friends: Block
    """1 / √(the friend's number of friends)."""
    circle: Block
    """The people with whom they share most friends."""
    traits: Floats
    """People by `Trait`."""
    population: int

    @property
    def blocks(self) -> tuple[Block, ...]:
        return self.cloaks, self.places, self.companions, self.friends, self.circle


def is_of_kind(cloaks: Block, kind: CloakKind) -> Bools:
    return np.asarray((cloaks.kind & kind.value) != 0)


def cloak_worth(cloaks: Block) -> Float32s:
    """A shared cloak is worth 1 / (crowd - 1): the chance of being one's companion in it."""
    return np.asarray(1 / np.maximum(cloaks.popularity - 1, 1), dtype=np.float32)


def rarity(places: Block, population: int) -> Float32s:
    """The square of each place's inverse document frequency, since it weighs a product of two people's entries."""
    return (np.log1p(population / np.maximum(places.popularity, 1)) ** 2).astype(np.float32)


def build(evidence: Evidence, named: PlaceTree, earlier: Signatures | None = None) -> Signatures:
    """Where the evidence is that of some people only, `earlier` signatures tell how common things are among all."""
    population = int(np.count_nonzero(graphs.degrees(evidence.visits)))
    cloaks = _cloaks(evidence)
    places = _places(evidence, named)
    if earlier:
        cloaks = cloaks.at_least_as_popular(earlier.cloaks)
        places = places.at_least_as_popular(earlier.places)
        population = max(population, earlier.population)
    companions = _companions(evidence.visits, cloaks)

    traits = np.zeros((evidence.people, len(Trait)))
    by_trait = _visit_traits(evidence, cloaks) | _place_traits(places, population) | _companion_traits(companions)
    for trait, values in by_trait.items():
        traits[:, trait] = values

    no_edges = np.zeros(0, dtype=np.int64)
    nobody = Block.of_people(graphs.undirected(no_edges, no_edges, evidence.people))
    friendless = Signatures(
        cloaks, places, companions, friends=nobody, circle=nobody, traits=traits, population=population
    )
    return with_friends(friendless, evidence.friends)


def with_friends(signatures: Signatures, friends: Matrix) -> Signatures:
    """The same people and visits, under another friend graph."""
    friend_count = graphs.degrees(friends)
    traits = signatures.traits.copy()
    traits[:, Trait.FRIENDS] = friend_count
    weight = 1 / np.sqrt(np.maximum(friend_count, 1))
    weighted = graphs.scaled(friends, by_column=weight)
    without_hubs = graphs.scaled(friends, by_column=np.where(friend_count <= LARGEST_CROWD, weight, 0))
    circle = graphs.strongest_links(without_hubs, friends, _LARGEST_CIRCLE)
    return replace(signatures, friends=Block.of_people(weighted), circle=Block.of_people(circle), traits=traits)


def _visit_traits(evidence: Evidence, cloaks: Block) -> dict[Trait, NDArray[np.number]]:
    visits = evidence.visits
    visit_count = graphs.degrees(visits)
    worth = cloak_worth(cloaks)
    is_short = is_of_kind(cloaks, CloakKind.SHORT)
    is_venue_sized = tiles.zoom_of(evidence.tile) >= _ZOOM_OF_LEVEL[Level.VENUE]
    week_count = int(evidence.week.max(initial=0)) + 1
    by_week = graphs.tally(graphs.row_numbers(visits), evidence.week[visits.indices], (evidence.people, week_count))
    return {
        Trait.VISITS: visit_count,
        Trait.CLOAK_WORTH: visits @ worth,
        Trait.SHORT_CLOAK_WORTH: visits @ np.where(is_short, worth, 0),
        Trait.TINY_CLOAKS: _count_in_columns(visits, is_of_kind(cloaks, CloakKind.TINY)),
        Trait.WEEKS: graphs.degrees(by_week),
        Trait.SHARE_SHORT: _count_in_columns(visits, is_short) / np.maximum(visit_count, 1),
        Trait.SHARE_FINE: _count_in_columns(visits, is_venue_sized) / np.maximum(visit_count, 1),
    }


def _place_traits(places: Block, population: int) -> dict[Trait, NDArray[np.number]]:
    squares = places.rows.power(2)
    visited = places.rows.sign()
    weight = rarity(places, population)

    def norm(level: Level) -> Float32s:
        return np.asarray(np.sqrt(squares @ np.where(places.kind == level, weight, 0)))

    return {
        Trait.AREAS_NORM: norm(Level.AREA),
        Trait.TOWNS_NORM: norm(Level.TOWN),
        Trait.DISTRICTS_NORM: norm(Level.DISTRICT),
        Trait.AREAS: _count_in_columns(visited, places.kind == Level.AREA),
        Trait.TOWNS: _count_in_columns(visited, places.kind == Level.TOWN),
    }


def _companion_traits(companions: Block) -> dict[Trait, NDArray[np.number]]:
    rows = companions.rows
    best = np.zeros(rows.shape[0])
    np.maximum.at(best, graphs.row_numbers(rows), rows.data)
    return {Trait.BEST_COMPANION: best, Trait.COMPANIONS_NORM: np.sqrt(rows.power(2).sum(axis=1))}


def _count_in_columns(ones: Matrix, is_counted: Bools) -> Float32s:
    """How many of each row's entries lie in the marked columns."""
    return np.asarray(ones @ is_counted.astype(np.float32))


def _companions(visits: Matrix, cloaks: Block) -> Block:
    """Each person's nearest others, by the cosine of their visits, with each cloak weighted by its worth."""
    worth = cloak_worth(cloaks)
    unit_rows = graphs.scaled(
        visits,
        by_row=1 / np.sqrt(np.maximum(visits @ worth, NEARLY_ZERO)),
        by_column=np.where(cloaks.popularity <= LARGEST_CROWD, np.sqrt(worth), 0),
    )
    return Block.of_people(graphs.strongest_links(unit_rows, unit_rows, _MOST_COMPANIONS))


def _cloaks(evidence: Evidence) -> Block:
    rows = evidence.visits.copy()
    person_and_tile = NUMBER_AND_TILE.join(graphs.row_numbers(rows), evidence.tile[rows.indices])
    _, routine, repeats = np.unique(person_and_tile, return_inverse=True, return_counts=True)
    rows.data[:] = 1 / np.sqrt(repeats[routine])
    return Block.of(rows, _cloak_kinds(evidence), evidence.keys)


def _cloak_kinds(evidence: Evidence) -> Ints:
    hours = (evidence.end - evidence.start) // HOUR
    size = np.log2(hours) + 2 * (FINEST_ZOOM - tiles.zoom_of(evidence.tile))
    conditions = {
        CloakKind.TINY: size < _TINY_BELOW_SIZE,
        CloakKind.FINE: size < _FINE_BELOW_SIZE,
        CloakKind.MIDDLING: (size >= _FINE_BELOW_SIZE) & (size < _MIDDLING_BELOW_SIZE),
        CloakKind.SHORT: hours < _SHORT_BELOW_HOURS,
        CloakKind.WITHIN_A_DAY: hours <= _HOURS_A_DAY,
    }
    kind = np.zeros(len(hours), dtype=np.int64)
    for bit, applies in conditions.items():
        kind |= np.where(applies, bit, 0)
    return kind


def _places(evidence: Evidence, named: PlaceTree) -> Block:
    """The columns are the tiles of each level, and then the named places."""
    distinct_tiles, tile_of_cloak = np.unique(evidence.tile, return_inverse=True)
    zoom = tiles.zoom_of(distinct_tiles)
    tiles_by_places = []
    kinds = []
    keys = []
    for level, level_zoom in _ZOOM_OF_LEVEL.items():
        fine_enough = np.flatnonzero(zoom >= level_zoom)
        nodes, node = np.unique(tiles.ancestor(distinct_tiles[fine_enough], level_zoom), return_inverse=True)
        tiles_by_places.append(graphs.incidence(fine_enough, node, (len(distinct_tiles), len(nodes))))
        kinds.append(np.full(len(nodes), level))
        keys.append(nodes)
    if len(named.names):
        tiles_by_places.append(_tiles_by_named_places(distinct_tiles, named))
        kinds.append(_nearest_level(named))
        keys.append(-1 - np.arange(len(named.names)))  # negative, so that none equals a tile
    people_by_tiles = graphs.tally(
        graphs.row_numbers(evidence.visits),
        tile_of_cloak[evidence.visits.indices],
        (evidence.people, len(distinct_tiles)),
    )
    rows = Matrix(people_by_tiles @ sparse.hstack(tiles_by_places, format="csr"))
    rows.data[:] = 1 + np.log(rows.data)
    return Block.of(rows, np.concatenate(kinds), np.concatenate(keys))


def _tiles_by_named_places(tile: Ints, named: PlaceTree) -> Matrix:
    """Each tile is in its own named place and in all those above that one."""
    region = named.region(tile)
    inside = np.flatnonzero(region != NOWHERE)
    depth = np.array([len(lineage) for lineage in named.lineage])
    first_entry = np.cumsum(depth) - depth
    place = region[inside]
    ancestors = np.concatenate(named.lineage)[spans(first_entry[place], depth[place])]
    return graphs.incidence(np.repeat(inside, depth[place]), ancestors, (len(tile), len(depth)))


def _nearest_level(named: PlaceTree) -> Ints:
    """A named place counts like the tiles of about its size."""
    side_degrees = np.sqrt(shapely.area(named.shapes))
    zoom = np.log2(360 / side_degrees)
    level_zooms = [_ZOOM_OF_LEVEL[level] for level in Level]
    return np.asarray(np.abs(zoom[:, None] - level_zooms).argmin(axis=1))
