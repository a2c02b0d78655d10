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
_CITY_PEOPLE = 300
_FOLDS = 5
_STRANGERS_KEPT = 0.1
_STRENGTH = 3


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


def trial(data: Dataset, stays: Stays, places: PlaceTree, seed: int, *, told: float = 0, cloaked: bool = True) -> Trial:
    """Uncloaked, each check-in stands alone in its zoom-17 tile and its hour."""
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
    if are_friends[untold].sum() < 20:
        raise Failure(f"{data.name}: too few friendships among people with {FEWEST_CHECKINS} or more check-ins")
    return Trial(evidence, places, a[untold], b[untold], are_friends[untold])


def active_pairs(data: Dataset) -> tuple[Ints, Ints]:
    """All pairs of those with enough check-ins or, in a large set, of a fixed sample of them."""
    active = np.flatnonzero(np.bincount(data.checkins.person) >= FEWEST_CHECKINS)
    people = np.sort(np.random.default_rng(0).permutation(active)[:MOST_PEOPLE])
    a, b = np.triu_indices(len(people), 1)
    return people[a], people[b]


def fit(lessons: Sequence[tuple[Trial, Bools | bool]]) -> Floats:
    """Fit one set of weights to the marked pairs of several trials.

    Each trial has its own intercept, since friendships are denser in some samples, and the first one's is returned.
    """
    rng, features, labels, sources = np.random.default_rng(0), [], [], []
    for number, (each, usable) in enumerate(lessons):
        rows = np.flatnonzero(usable & (each.are_friends | (rng.random(len(each.a)) < _STRANGERS_KEPT)))
        features.append(each.features[rows])
        labels.append(each.are_friends[rows])
        sources.append(np.full(len(rows), number))
    own_intercepts = np.concatenate(sources)[:, None] == np.arange(1, len(lessons))
    design = np.column_stack([np.concatenate(features), own_intercepts]).astype(np.float32)
    start = np.zeros(design.shape[1] + 1)
    return model.fit(design, np.concatenate(labels), start, _STRENGTH, -np.log(_STRANGERS_KEPT))[: len(NAMES) + 1]


def fit_shipped(real: Sequence[Dataset], seed: int) -> model.Weights:
    """No public set has both continuous tracks and friendships, so those weights also learn from a simulated city."""
    weights: model.Weights = {"checkins": {}, "tracks": {}}
    sets = [from_city(seed + 1000, _CITY_PEOPLE), *real]
    for name, told in (("cloaks_alone", 0), ("with_friends", 0.5)):
        lessons = [(trial(data, data.stays(seed), PlaceTree.of(), seed, told=told), True) for data in sets]
        weights["tracks"][name], weights["checkins"][name] = fit(lessons), fit(lessons[1:])
    return weights


def cross_validated(each: Trial) -> Floats:
    """Score each pair with weights that saw neither of its two people."""
    fold, scores = np.random.default_rng(0).permutation(each.evidence.people) % _FOLDS, np.zeros(len(each.a))
    for held_out in combinations(range(_FOLDS), 2):
        first, second = np.isin(fold[each.a], held_out), np.isin(fold[each.b], held_out)
        scores[first & second] = model.probability(fit([(each, ~first & ~second)]), each.features[first & second])
    return scores
