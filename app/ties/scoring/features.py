"""What the default scorer knows about a pair. Every feature is the same whichever of the two comes first."""

from dataclasses import dataclass
from enum import IntFlag, auto
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from app import graphs
from app.graphs import Matrix
from app.ties.scoring.overlap import Overlap
from app.ties.scoring.signatures import Kind, Signatures, Trait, cloak_worth, rarity
from hereabouts_core.arrays import Ints, batches
from hereabouts_infra.runtime.parallel import on_cores

Single = NDArray[np.float32]

MOBILITY = (
    *("cloaks", "cloak_count", "tiny_cloaks", "middling_cloaks", "short_cloaks", "fine_outings", "day_outings"),
    *("beside_best_companion", "companions", "companions_cosine"),
    *("areas_cosine", "towns_cosine", "districts_cosine", "rare_towns", "rare_districts", "rare_venues"),
    *("most_tiny_cloaks", "most_towns", "most_areas", "most_weeks", "most_share_short", "most_share_fine"),
)
GRAPH = (
    *("mutual_friends", "friends_cosine", "three_steps", "friends_companions"),
    *("most_friends", "fewest_friends", "friends_product", "hub_and_newcomer", "hub_without_path"),
)
NAMES = (*MOBILITY, "activity", *(f"{name}_by_activity" for name in MOBILITY), *GRAPH)
"""`activity` is how many visits the less active of the two has. An overlap means more between sparse histories."""

_COMPANIONS, _FRIENDS, _CIRCLE = range(3)
_ENTRIES_AT_ONCE = 4e6


class Sign(IntFlag):
    """The kinds of evidence behind a score, from the lowest bit up."""

    SHARED_CLOAKS = auto()
    SHARED_PLACES = auto()
    SHARED_COMPANIONS = auto()
    MUTUAL_FRIENDS = auto()
    LINKED_CIRCLES = auto()


@dataclass(frozen=True)
class Features:
    values: Single
    """Pairs by `NAMES`."""
    signs: NDArray[np.uint8]
    shared_cloaks: Matrix


@dataclass(frozen=True)
class Comparer:
    signatures: Signatures

    @cached_property
    def _cost(self) -> Ints:
        """How many entries are read for each person of a pair."""
        return sum(
            (graphs.degrees(block.rows) for block in self.signatures.blocks), np.full(len(self.signatures.traits), 30)
        )

    @cached_property
    def _cloak_weights(self) -> Single:
        block = self.signatures.cloaks
        kinds = (Kind.TINY, Kind.MIDDLING, Kind.SHORT, Kind.FINE, Kind.WITHIN_A_DAY)
        return np.stack([cloak_worth(block) * (block.kind & kind > 0) for kind in kinds] + [cloak_worth(block)], axis=1)

    @cached_property
    def _place_weights(self) -> tuple[Single, Single]:
        block = self.signatures.places
        levels = block.kind[:, None] == np.arange(4)
        scarcity = 1 / np.maximum(block.popularity, np.float32(1))
        return rarity(block, self.signatures.population)[:, None] * levels[:, :3], scarcity[:, None] * levels[:, 1:]

    @cached_property
    def _traits(self) -> Single:
        return self.signatures.traits.astype(np.float32)

    def batches(self, a: Ints, b: Ints) -> list[slice]:
        """Cut pairs into as many as are quickest to compare at once."""
        return batches(self._cost[a] + self._cost[b], _ENTRIES_AT_ONCE)

    def values(self, a: Ints, b: Ints) -> Single:
        """The features of any number of pairs."""
        parts = on_cores(lambda part: self.compare(a[part], b[part]).values, self.batches(a, b))
        return np.concatenate([np.zeros((0, len(NAMES)), dtype=np.float32), *parts])

    def compare(self, a: Ints, b: Ints) -> Features:
        known = self.signatures
        cloaks, places = (Overlap([block.rows], a, b).product() for block in (known.cloaks, known.places))
        people = Overlap([known.companions.rows, known.friends.rows, known.circle.rows], a, b)
        friends, together = people.product(_FRIENDS, _FRIENDS), people.dot(_COMPANIONS, _COMPANIONS)
        first, second = (self._traits.take(side, axis=0).T for side in (a, b))
        most = np.maximum(first, second)

        def per(value: Single, trait: Trait, power: float = 1) -> Single:
            return np.asarray(value / np.maximum(first[trait] * second[trait], 1e-9) ** power, dtype=np.float32)

        tiny, middling, short, _, _, rare_cloaks = (cloaks.sign() @ self._cloak_weights).T
        similarity, mutual = per(rare_cloaks, Trait.CLOAK_WEIGHT, 0.5), graphs.degrees(friends).astype(np.float32)
        cosines, rare_places = (places @ self._place_weights[0]).T, (places.sign() @ self._place_weights[1]).T
        paths = people.dot(_CIRCLE, _FRIENDS) + people.dot(_FRIENDS, _CIRCLE)
        introductions = people.dot(_COMPANIONS, _FRIENDS) + people.dot(_FRIENDS, _COMPANIONS)
        high, low = np.log1p(most[Trait.FRIENDS]), np.log1p(np.minimum(first[Trait.FRIENDS], second[Trait.FRIENDS]))
        mobility = [
            np.log1p(100 * similarity),
            np.log1p(graphs.degrees(cloaks)),
            np.log1p(5 * tiny),
            np.log1p(5 * middling),
            np.log1p(30 * per(short, Trait.SHORT_CLOAK_WEIGHT, 0.5)),
            np.log1p(10 * (cloaks @ self._cloak_weights)[:, 3]),
            np.log1p(20 * (cloaks.power(2) @ self._cloak_weights)[:, 4]),
            np.minimum(similarity / np.maximum(most[Trait.BEST_COMPANION], 1e-9), 1),
            np.log1p(300 * together),
            per(together, Trait.COMPANIONS_LENGTH),
            *map(per, cosines, (Trait.LENGTH_8, Trait.LENGTH_10, Trait.LENGTH_12)),
            *np.log1p(10 * rare_places),
            *np.log1p(most[[Trait.TINY_CLOAKS, Trait.TOWNS, Trait.AREAS, Trait.WEEKS]]),
            *most[[Trait.SHARE_SHORT, Trait.SHARE_FINE]],
        ]
        activity = np.minimum(np.log1p(np.minimum(first[Trait.VISITS], second[Trait.VISITS])), 5) - 3
        columns = [
            *mobility,
            activity,
            *(activity * each for each in mobility),
            np.log1p(20 * friends.sum(axis=1)),
            per(mutual, Trait.FRIENDS, 0.5),
            np.log1p(5 * paths),
            np.log1p(100 * introductions),
            high,
            low,
            high * low,
            high**2 * np.exp(-low),
            high / (1 + 5 * paths),
        ]
        found: list[ArrayLike] = [rare_cloaks, rare_places.sum(axis=0), together, mutual, paths + introductions]
        signs = np.packbits(np.array(found) > 0, axis=0, bitorder="little")[0]
        return Features(np.array(columns, dtype=np.float32).T, signs, cloaks)
