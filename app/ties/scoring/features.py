"""What the default scorer knows about a pair. Every feature is the same whichever of the two comes first.

A generation's weights are stored as a list in the order of `NAMES`, so changing the formulas below needs a
migration that clears the stored weights.

Most measures are small and have a long tail, so a feature is `log1p(scale * measure)`: linear up to about 1 / scale and
logarithmic beyond. The shipped weights were fitted with these scales. After changing a formula, refit them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntFlag
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from app import graphs
from app.graphs import Matrix
from app.ties.scoring.measures import Lookups, Measures
from app.ties.scoring.signatures import Float32s, Signatures, Trait
from hereabouts_core.arrays import Ints, batches
from hereabouts_infra.runtime.parallel import on_cores

Column = NDArray[np.floating]
Formula = Callable[[Measures], Column]

_MUCH_SURPRISE = 50
"""About a dozen small cloaks. `first_surprise` levels off beyond it."""
_ENTRIES_AT_ONCE = 4e6
_OVERHEAD_ENTRIES = 30
"""What a person with an empty signature costs, counted in entries."""


def _log(measure: Float32s, *, scale: float) -> Column:
    return np.asarray(np.log1p(scale * measure))


def _beside_companions(pair: Measures) -> Column:
    """How the pair's similarity compares with that of each of them with their nearest others."""
    return _log(pair.over_product(pair.cloaks_cosine**2, Trait.COMPANIONS_NORM), scale=100)


PORTABLE: dict[str, Formula] = {
    "surprise": lambda pair: _log(pair.surprise, scale=0.1),
    "first_surprise": lambda pair: _log(pair.surprise / (pair.surprise + _MUCH_SURPRISE), scale=4),
    "short_cloaks": lambda pair: _log(pair.over_geometric_mean(pair.short_worth, Trait.SHORT_CLOAK_WORTH), scale=30),
    "haunts": lambda pair: np.sqrt(pair.haunts_cosine),
    "companions": lambda pair: pair.over_product(pair.shared_companions, Trait.COMPANIONS_NORM),
    "most_towns": lambda pair: np.log1p(pair.larger(Trait.TOWNS)),
    "most_visits": lambda pair: np.log1p(pair.larger(Trait.VISITS)),
}
"""From visits: those whose weights carry over from one set of check-ins to another."""

_LOCAL: dict[str, Formula] = {
    "beside_companions": _beside_companions,
    "fine_outings": lambda pair: _log(pair.fine_outings, scale=10),
    "rare_outings": lambda pair: _log(pair.rare_outings, scale=20),
    "rare_towns": lambda pair: _log(pair.rare_towns, scale=10),
    "rare_districts": lambda pair: _log(pair.rare_districts, scale=10),
    "rare_venues": lambda pair: _log(pair.rare_venues, scale=10),
}
"""From visits: those whose worth depends on the deployment. Check-ins without friendships do not use them."""

LINKS: dict[str, Formula] = {
    "mutual_friends": lambda pair: _log(pair.mutual_friend_weight, scale=20),
    "many_mutual_friends": lambda pair: _log(pair.mutual_friend_weight, scale=3),
    "three_steps": lambda pair: _log(pair.three_step_paths, scale=5),
    "circles": lambda pair: pair.over_product(pair.shared_circle, Trait.CIRCLE_NORM),
    "friends_companions": lambda pair: _log(pair.friends_among_companions, scale=100),
}
"""From the friendships that link the two."""

_POPULARITY: dict[str, Formula] = {
    "most_friends": lambda pair: pair.log_most_friends,
    "fewest_friends": lambda pair: pair.log_fewest_friends,
    "hub_and_newcomer": lambda pair: pair.log_most_friends**2 * np.exp(-pair.log_fewest_friends),
}
"""From how many friends each has."""

_FORMULAS = PORTABLE | _LOCAL | LINKS | _POPULARITY
NAMES = tuple(_FORMULAS)

MAY_COUNT_AGAINST = ("most_towns", "most_visits", *_POPULARITY)
"""These describe one person. The rest are things in common, and get no negative weight."""


class Sign(IntFlag):
    """The kinds of evidence behind a score. They are stored with each tie, so the numbers are fixed."""

    SHARED_CLOAKS = 1
    SHARED_PLACES = 2
    SHARED_COMPANIONS = 4
    MUTUAL_FRIENDS = 8
    LINKED_CIRCLES = 16


def _values(pair: Measures) -> Float32s:
    return np.array([formula(pair) for formula in _FORMULAS.values()], dtype=np.float32).T


def _signs(pair: Measures) -> NDArray[np.uint8]:
    amounts = {
        Sign.SHARED_CLOAKS: pair.shared_worth,
        Sign.SHARED_PLACES: pair.rare_towns + pair.rare_districts + pair.rare_venues,
        Sign.SHARED_COMPANIONS: pair.shared_companions,
        Sign.MUTUAL_FRIENDS: pair.mutual_friend_count,
        Sign.LINKED_CIRCLES: pair.three_step_paths + pair.friends_among_companions,
    }
    signs = np.zeros(len(pair.shared_worth), dtype=np.uint8)
    for sign, amount in amounts.items():
        signs |= np.where(amount > 0, np.uint8(sign), np.uint8(0))
    return signs


@dataclass(frozen=True)
class Features:
    values: Float32s
    """Pairs by `NAMES`."""
    signs: NDArray[np.uint8]
    shared_cloaks: Matrix


@dataclass(frozen=True)
class Comparer:
    """Works out the features of pairs of the people whose signatures it has."""

    signatures: Signatures

    @cached_property
    def _lookups(self) -> Lookups:
        return Lookups.of(self.signatures)

    @cached_property
    def _cost(self) -> Ints:
        """How many entries are read for each person of a pair."""
        cost = np.full(len(self.signatures.traits), _OVERHEAD_ENTRIES)
        for block in self.signatures.blocks:
            cost += graphs.degrees(block.rows)
        return cost

    def batches(self, a: Ints, b: Ints) -> list[slice]:
        """Cut pairs into as many as are quickest to compare at once."""
        return batches(self._cost[a] + self._cost[b], _ENTRIES_AT_ONCE)

    def values(self, a: Ints, b: Ints) -> Float32s:
        """The features of any number of pairs."""
        no_pairs = np.zeros((0, len(NAMES)), dtype=np.float32)
        parts = on_cores(lambda part: self.compare(a[part], b[part]).values, self.batches(a, b))
        return np.concatenate([no_pairs, *parts])

    def compare(self, a: Ints, b: Ints) -> Features:
        """The features of one batch of pairs."""
        pair = Measures(self.signatures, self._lookups, a, b)
        return Features(_values(pair), _signs(pair), pair.shared_cloaks)
