"""Learning from a deployment's own friendships, but only where that beats the shipped weights on people held out."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from app import graphs
from app.graphs import Matrix
from app.ties.scoring import model
from app.ties.scoring.candidates import Candidates
from app.ties.scoring.features import Comparer
from app.ties.scoring.signatures import Float32s, Signatures, with_friends
from hereabouts_core.arrays import Bools, Floats, Ints

FEWEST_FRIENDSHIPS = 1000
_SHARE_HIDDEN = 0.3
_FEWEST_HIDDEN_IN_A_HALF = 30
"""With fewer friendships to find, comparing two average precisions would be chance."""
_PEOPLE_SAMPLED = 1500
_CANDIDATES_A_PERSON = 60
"""With `_PEOPLE_SAMPLED`, this bounds a refit's cost at any population."""
_PULL_TOWARDS_SHIPPED = 100
_LEAST_IMPROVEMENT = 1.05
_LARGEST_INTERCEPT = 500
"""Far enough out that the probabilities are 0 at one end of the search and 1 at the other."""


class _Sample(NamedTuple):
    person: Ints
    other: Ints
    features: Float32s


def refit(signatures: Signatures, friends: Matrix, shipped: Floats) -> Floats | None:
    """Hide some friendships, learn to find them on half the people, and check on the other half, both ways round."""
    a, b = graphs.edges(friends)
    if len(a) < FEWEST_FRIENDSHIPS:
        return None
    rng = np.random.default_rng(0)
    population = friends.shape[0]
    is_shown = rng.random(len(a)) >= _SHARE_HIDDEN
    people = graphs.sample_with_neighbours(friends, _PEOPLE_SAMPLED, rng)
    shown = graphs.undirected(a[is_shown], b[is_shown], population)
    person, other, features = _sample(with_friends(signatures, shown), shown, people)
    if not len(person):
        return None
    are_friends = graphs.has_entries(friends, person, other)

    is_in_first_half = rng.random(population) < 0.5
    first_half = is_in_first_half[person] & is_in_first_half[other]
    second_half = ~is_in_first_half[person] & ~is_in_first_half[other]
    for training, testing in ((first_half, second_half), (second_half, first_half)):
        if not _beats_shipped(features, are_friends, shipped, training=training, testing=testing):
            return None

    weights = model.fit(features, are_friends, shipped, _PULL_TOWARDS_SHIPPED)
    expected_friendships = np.count_nonzero(are_friends) / _SHARE_HIDDEN
    return _calibrated(weights, _sample(signatures, friends, people).features, float(expected_friendships))


def _beats_shipped(features: Float32s, are_friends: Bools, shipped: Floats, *, training: Bools, testing: Bools) -> bool:
    if min(are_friends[training].sum(), are_friends[testing].sum()) < _FEWEST_HIDDEN_IN_A_HALF:
        return False

    def precision(weights: Floats) -> float:
        return model.average_precision(model.probability(weights, features[testing]), are_friends[testing])

    refitted = model.fit(features[training], are_friends[training], shipped, _PULL_TOWARDS_SHIPPED)
    return precision(refitted) >= _LEAST_IMPROVEMENT * precision(shipped)


def _sample(signatures: Signatures, friends: Matrix, people: Ints) -> _Sample:
    everyone = np.ones(friends.shape[0], dtype=bool)
    candidates = Candidates(signatures, friends, everyone, _CANDIDATES_A_PERSON, direct=False)
    person, other = np.concatenate([candidates.of(block) for block in candidates.blocks(people)], axis=1)
    return _Sample(person, other, Comparer(signatures).values(person, other))


def _calibrated(weights: Floats, features: Float32s, expected_friendships: float) -> Floats:
    """Set the intercept as the shipped one is set: for as many friendships undeclared as declared."""
    from scipy.optimize import brentq  # slow to import, and seldom needed

    if not len(features):
        return weights
    log_odds = features @ weights[1:]
    wanted = min(expected_friendships, len(features) / 2)

    def excess(intercept: float) -> float:
        return float(expit(intercept + log_odds).sum() - wanted)

    calibrated = weights.copy()
    calibrated[0] = brentq(excess, -_LARGEST_INTERCEPT, _LARGEST_INTERCEPT)
    return calibrated
