"""Learning from a deployment's own friendships, but only where that beats the shipped weights on people held out."""

import numpy as np
from scipy.special import expit

from app import graphs
from app.graphs import Matrix
from app.ties.scoring import model
from app.ties.scoring.candidates import Candidates
from app.ties.scoring.features import Comparer, Single
from app.ties.scoring.signatures import Signatures, with_friends
from hereabouts_core.arrays import Floats, Ints

FEWEST_FRIENDSHIPS = 1000
_HIDDEN = 0.3
_PEOPLE = 1500
_WIDTH = 60
_STRENGTH = 100
_IMPROVEMENT = 1.05


def refit(signatures: Signatures, friends: Matrix, shipped: Floats) -> Floats | None:
    """Hide some friendships, learn to find them on half the people, and check on the other half, both ways round."""
    if friends.nnz < 2 * FEWEST_FRIENDSHIPS:
        return None
    rng, everyone = np.random.default_rng(0), friends.shape[0]
    a, b = graphs.edges(friends)
    shown = rng.random(len(a)) >= _HIDDEN
    people = np.sort(rng.permutation(np.flatnonzero(graphs.degrees(friends)))[:_PEOPLE])
    known = graphs.undirected(a[shown], b[shown], everyone)
    person, other, features = _sample(with_friends(signatures, known), known, people)
    if not len(person):
        return None
    hidden, side = graphs.holds(friends, person, other), rng.random(everyone) < 0.5

    halves = [side[person] & side[other], ~side[person] & ~side[other]]
    for taught, tested in (halves, halves[::-1]):
        if min(hidden[taught].sum(), hidden[tested].sum()) < 30:
            return None
        trial = model.fit(features[taught], hidden[taught], shipped, _STRENGTH)
        ours, theirs = (
            model.average_precision(model.probability(w, features[tested]), hidden[tested]) for w in (trial, shipped)
        )
        if ours < _IMPROVEMENT * theirs:
            return None
    weights = model.fit(features, hidden, shipped, _STRENGTH)
    return _calibrated(weights, _sample(signatures, friends, people)[2], hidden.sum() / _HIDDEN)


def _sample(signatures: Signatures, friends: Matrix, people: Ints) -> tuple[Ints, Ints, Single]:
    candidates = Candidates(signatures, friends, np.ones(friends.shape[0], dtype=bool), _WIDTH, direct=False)
    person, other = np.concatenate([candidates.of(block) for block in candidates.blocks(people)], axis=1)
    return person, other, Comparer(signatures).values(person, other)


def _calibrated(weights: Floats, features: Single, expected: float) -> Floats:
    """Set the intercept as the shipped one is set: for as many friendships undeclared as declared."""
    from scipy.optimize import brentq  # slow to import, and seldom needed

    odds, wanted = features @ weights[1:], min(expected, len(features) / 2)
    return (
        np.array([brentq(lambda intercept: expit(intercept + odds).sum() - wanted, -500, 500), *weights[1:]])
        if len(odds)
        else weights
    )
