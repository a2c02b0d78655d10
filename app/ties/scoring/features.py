"""What the default scorer knows about a pair. Every feature is the same whichever of the two comes first.

A generation's weights are stored as a list in the order of `NAMES`, so the order of the formulas below is fixed.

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
from app.ties.scoring.signatures import NEARLY_ZERO, CloakKind, Float32s, Level, Signatures, Trait
from hereabouts_core.arrays import Ints, batches
from hereabouts_infra.runtime.parallel import on_cores

Column = NDArray[np.floating]
Formula = Callable[[Measures], Column]

_PATH_SCALE = 5
_MOST_LOG_VISITS = 5
"""Beyond about 150 visits, more make no difference to `activity`."""
_USUAL_LOG_VISITS = 3
"""`activity` is zero at about 20 visits."""
_ENTRIES_AT_ONCE = 4e6
_OVERHEAD_ENTRIES = 30
"""What a person with an empty signature costs, counted in entries."""


def _log(measure: Float32s, *, scale: int) -> Column:
    return np.log1p(scale * measure)


def _beside_best_companion(pair: Measures) -> Column:
    """How the pair's similarity compares with the best that either of them has with anyone."""
    best = np.maximum(pair.larger(Trait.BEST_COMPANION), NEARLY_ZERO)
    return np.asarray(np.minimum(pair.cloaks_cosine / best, 1))


def _activity(pair: Measures) -> Column:
    """How many visits the less active of the two has. An overlap means more between sparse histories."""
    log_visits = np.log1p(pair.smaller(Trait.VISITS))
    return np.asarray(np.minimum(log_visits, _MOST_LOG_VISITS) - _USUAL_LOG_VISITS)


_MOBILITY: dict[str, Formula] = {
    "cloaks": lambda pair: _log(pair.cloaks_cosine, scale=100),
    "cloak_count": lambda pair: np.log1p(graphs.degrees(pair.shared_cloaks)),
    "tiny_cloaks": lambda pair: _log(pair.worth_of(CloakKind.TINY), scale=5),
    "middling_cloaks": lambda pair: _log(pair.worth_of(CloakKind.MIDDLING), scale=5),
    "short_cloaks": lambda pair: _log(
        pair.over_geometric_mean(pair.worth_of(CloakKind.SHORT), Trait.SHORT_CLOAK_WORTH), scale=30
    ),
    "fine_outings": lambda pair: _log(pair.outings(CloakKind.FINE), scale=10),
    "day_outings": lambda pair: _log(pair.rare_outings(CloakKind.WITHIN_A_DAY), scale=20),
    "beside_best_companion": _beside_best_companion,
    "companions": lambda pair: _log(pair.shared_companions, scale=300),
    "companions_cosine": lambda pair: pair.over_product(pair.shared_companions, Trait.COMPANIONS_NORM),
    "areas_cosine": lambda pair: pair.places_cosine(Level.AREA, Trait.AREAS_NORM),
    "towns_cosine": lambda pair: pair.places_cosine(Level.TOWN, Trait.TOWNS_NORM),
    "districts_cosine": lambda pair: pair.places_cosine(Level.DISTRICT, Trait.DISTRICTS_NORM),
    "rare_towns": lambda pair: _log(pair.rare_towns, scale=10),
    "rare_districts": lambda pair: _log(pair.rare_districts, scale=10),
    "rare_venues": lambda pair: _log(pair.rare_venues, scale=10),
    "most_tiny_cloaks": lambda pair: np.log1p(pair.larger(Trait.TINY_CLOAKS)),
    "most_towns": lambda pair: np.log1p(pair.larger(Trait.TOWNS)),
    "most_areas": lambda pair: np.log1p(pair.larger(Trait.AREAS)),
    "most_weeks": lambda pair: np.log1p(pair.larger(Trait.WEEKS)),
    "most_share_short": lambda pair: pair.larger(Trait.SHARE_SHORT),
    "most_share_fine": lambda pair: pair.larger(Trait.SHARE_FINE),
}
"""From visits. Each also appears multiplied by `activity`."""

LINKS: dict[str, Formula] = {
    "mutual_friends": lambda pair: _log(pair.mutual_friend_weight, scale=20),
    "friends_cosine": lambda pair: pair.over_geometric_mean(pair.mutual_friend_count, Trait.FRIENDS),
    "three_steps": lambda pair: _log(pair.three_step_paths, scale=_PATH_SCALE),
    "friends_companions": lambda pair: _log(pair.friends_among_companions, scale=100),
}
"""From the friendships that link the two."""

_POPULARITY: dict[str, Formula] = {
    "most_friends": lambda pair: pair.log_most_friends,
    "fewest_friends": lambda pair: pair.log_fewest_friends,
    "friends_product": lambda pair: pair.log_most_friends * pair.log_fewest_friends,
    "hub_and_newcomer": lambda pair: pair.log_most_friends**2 * np.exp(-pair.log_fewest_friends),
    "hub_without_path": lambda pair: pair.log_most_friends / (1 + _PATH_SCALE * pair.three_step_paths),
}
"""From how many friends each has."""

_BY_ACTIVITY = {f"{name}_by_activity": name for name in _MOBILITY}

NAMES = (*_MOBILITY, "activity", *_BY_ACTIVITY, *LINKS, *_POPULARITY)


class Sign(IntFlag):
    """The kinds of evidence behind a score. They are stored with each tie, so the numbers are fixed."""

    SHARED_CLOAKS = 1
    SHARED_PLACES = 2
    SHARED_COMPANIONS = 4
    MUTUAL_FRIENDS = 8
    LINKED_CIRCLES = 16


def _values(pair: Measures) -> Float32s:
    columns = {name: formula(pair) for name, formula in (_MOBILITY | LINKS | _POPULARITY).items()}
    columns["activity"] = _activity(pair)
    for name, plain_name in _BY_ACTIVITY.items():
        columns[name] = columns["activity"] * columns[plain_name]
    return np.array([columns[name] for name in NAMES], dtype=np.float32).T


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
