"""Fitting the default scorer's weights to data sets whose friendships are known."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from anonymizer.cloaking import Stays, climb
from app import graphs
from app.places.tree import PlaceTree
from app.ties.scoring import model, signatures
from app.ties.scoring.evidence import Evidence
from app.ties.scoring.features import NAMES, Comparer
from app.ties.scoring.signatures import Float32s
from hereabouts_core import grid
from hereabouts_core.arrays import Bools, Floats, Ints
from hereabouts_core.ladder import LADDER
from hereabouts_core.limits import HOUR
from hereabouts_tools.evaluation.datasets import Dataset, from_city
from hereabouts_tools.terminal import Failure

FEWEST_CHECKINS = 20
MOST_PEOPLE = 2000
"""Every pair is scored, and this many people make two million."""
_FEWEST_FRIENDSHIPS = 20
_CITY_PEOPLE = 300
_CITY_SEED_OFFSET = 1000
"""So that the weights never learn from the city that an evaluation with the same seed simulates."""
_FOLDS = 5
_SHARE_OF_STRANGERS = 0.1
"""Nearly all pairs are strangers, so a fit sees only this share of them."""
_PULL_TOWARDS_ZERO = 3
_SHARE_TOLD = {"cloaks_alone": 0, "with_friends": 0.5}
"""For each set of shipped weights, the share of friendships that the scorer is told."""


@dataclass(frozen=True)
class Trial:
    """All pairs of active people, but for friendships that the scorer is told."""

    evidence: Evidence
    places: PlaceTree
    a: Ints
    b: Ints
    are_friends: Bools

    @cached_property
    def features(self) -> Float32s:
        return Comparer(signatures.build(self.evidence, self.places)).values(self.a, self.b)

    def renumbered(self) -> tuple[Ints, Ints, Ints]:
        """The people who are in any pair, and `a` and `b` as positions among those."""
        people, (a, b) = np.unique([self.a, self.b], return_inverse=True)
        return people, a, b


def trial(data: Dataset, stays: Stays, places: PlaceTree, seed: int, *, told: float = 0, cloaked: bool = True) -> Trial:
    """`told` is the share of friendships that the scorer knows. Uncloaked, a check-in has its zoom-17 tile and hour."""
    rng = np.random.default_rng(seed)
    known = data.graph(rng.random(len(data.friends[0])) < told)
    if cloaked:
        cloaks = climb(stays, LADDER)
        evidence = Evidence.of(stays.person[cloaks.stay], cloaks.tile, cloaks.start, cloaks.end, known)
    else:
        start, end = grid.window(grid.origin(stays.tile), stays.arrived, stays.left, HOUR)
        evidence = Evidence.of(stays.person, stays.tile, start, end, known)
    a, b = active_pairs(data)
    untold = ~graphs.has_entries(known, a, b)
    are_friends = graphs.has_entries(data.graph(), a, b)
    if are_friends[untold].sum() < _FEWEST_FRIENDSHIPS:
        raise Failure(f"{data.name}: too few friendships among people with {FEWEST_CHECKINS} or more check-ins")
    return Trial(evidence, places, a[untold], b[untold], are_friends[untold])


def active_pairs(data: Dataset) -> tuple[Ints, Ints]:
    """All pairs of those with enough check-ins or, in a large set, of a fixed sample of them."""
    active = np.flatnonzero(np.bincount(data.checkins.person) >= FEWEST_CHECKINS)
    people = np.sort(np.random.default_rng(0).permutation(active)[:MOST_PEOPLE])
    a, b = np.triu_indices(len(people), 1)
    return people[a], people[b]


def fit(trials: Sequence[Trial], *, usable_pairs: Bools | None = None) -> Floats:
    """Fit one set of weights to several trials, or to the marked pairs of one.

    Each trial has its own intercept, since friendships are denser in some samples, and the first one's is returned.
    """
    rng = np.random.default_rng(0)
    features = []
    labels = []
    sources = []
    for number, source in enumerate(trials):
        is_used = source.are_friends | (rng.random(len(source.a)) < _SHARE_OF_STRANGERS)
        if usable_pairs is not None:
            is_used &= usable_pairs
        pairs = np.flatnonzero(is_used)
        features.append(source.features[pairs])
        labels.append(source.are_friends[pairs])
        sources.append(np.full(len(pairs), number))
    is_from_later_trial = np.concatenate(sources)[:, None] == np.arange(1, len(trials))
    design = np.column_stack([np.concatenate(features), is_from_later_trial]).astype(np.float32)
    weights = model.fit(
        design,
        np.concatenate(labels),
        towards=np.zeros(1 + design.shape[1]),
        strength=_PULL_TOWARDS_ZERO,
        offset=-np.log(_SHARE_OF_STRANGERS),
    )
    return weights[: 1 + len(NAMES)]


def fit_shipped(real: Sequence[Dataset], seed: int) -> model.Weights:
    """No public set has both continuous tracks and friendships, so those weights also learn from a simulated city."""
    weights: model.Weights = {"checkins": {}, "tracks": {}}
    city = from_city(seed + _CITY_SEED_OFFSET, _CITY_PEOPLE)
    for case, told in _SHARE_TOLD.items():
        city_trial = trial(city, city.stays(seed), PlaceTree.of(), seed, told=told)
        real_trials = [trial(data, data.stays(seed), PlaceTree.of(), seed, told=told) for data in real]
        weights["tracks"][case] = fit([city_trial, *real_trials])
        weights["checkins"][case] = fit(real_trials)
    return weights


def cross_validated(whole: Trial) -> Floats:
    """Score each pair with weights that saw neither of its two people."""
    fold = np.random.default_rng(0).permutation(whole.evidence.people) % _FOLDS
    scores = np.zeros(len(whole.a))
    for held_out in combinations(range(_FOLDS), 2):
        is_a_held_out = np.isin(fold[whole.a], held_out)
        is_b_held_out = np.isin(fold[whole.b], held_out)
        weights = fit([whole], usable_pairs=~is_a_held_out & ~is_b_held_out)
        tested = is_a_held_out & is_b_held_out
        scores[tested] = model.probability(weights, whole.features[tested])
    return scores
