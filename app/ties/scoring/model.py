"""The default scorer's weights: a logistic regression, which can be fitted afresh or drawn towards earlier weights."""

import json
from functools import cache
from importlib.resources import files

import numpy as np
from scipy.special import expit

from app import graphs
from app.ties.scoring.evidence import Evidence
from app.ties.scoring.features import LINKS, NAMES
from app.ties.scoring.signatures import Float32s
from hereabouts_core.arrays import Bools, Floats
from hereabouts_core.limits import WEEK

WEIGHTS_FILE = "weights.json"
_WEIGHT_NAMES = ["intercept", *NAMES]
_DECIMALS_IN_THE_FILE = 4

_LONG_WINDOWS_OF_TRACKS = 0.05
"""From this share of visits with long windows on, the weights for tracks are used alone."""
_ENOUGH_WITH_FRIENDS = 0.5
"""From this share of people with a declared friend on, the weights with friends are used alone."""

_MOST_NEWTON_STEPS = 50
_SMALLEST_STEP = 1e-9
_SMALLEST_GAIN = 1e-2
"""In log-likelihood. A step that gains less ends the fit."""
_SMALLEST_PENALTY = 1e-6
"""Keeps the curvature invertible when a feature is constant."""

Weights = dict[str, dict[str, Floats]]
"""For `checkins` and for `tracks`, the weights for `cloaks_alone` and `with_friends`: an intercept, then `NAMES`."""


@cache
def shipped() -> Weights:
    in_file = json.loads(files("app.ties.scoring").joinpath(WEIGHTS_FILE).read_text())
    return {source: {case: _in_order(named) for case, named in cases.items()} for source, cases in in_file.items()}


def as_json(weights: Weights) -> str:
    in_file = {source: {case: _by_name(row) for case, row in cases.items()} for source, cases in weights.items()}
    return json.dumps(in_file, indent=2) + "\n"


def _in_order(named: dict[str, float]) -> Floats:
    return np.array([named.get(name, 0.0) for name in _WEIGHT_NAMES])


def _by_name(weights: Floats) -> dict[str, float]:
    rounded = weights.round(_DECIMALS_IN_THE_FILE).tolist()
    return {name: weight for name, weight in zip(_WEIGHT_NAMES, rounded, strict=True) if weight != 0}


def suited_to(evidence: Evidence) -> Floats:
    """Blend the shipped weights to suit a deployment.

    Continuous tracks make neighbours and colleagues share cloaks all day, which check-ins do not. And while few people
    have a declared friend, visits are weighed as if alone, though a mutual friend counts from the first.
    """
    tracks = shipped()["tracks"]
    checkins = shipped()["checkins"]
    like_tracks = min(_share_of_long_windows(evidence) / _LONG_WINDOWS_OF_TRACKS, 1)
    alone = _blend(tracks["cloaks_alone"], checkins["cloaks_alone"], like_tracks)
    with_friends = _blend(tracks["with_friends"], checkins["with_friends"], like_tracks)
    trust_in_friends = min(_share_with_friends(evidence) / _ENOUGH_WITH_FRIENDS, 1)
    is_about_links = np.isin(_WEIGHT_NAMES, list(LINKS))
    return np.where(is_about_links, with_friends, _blend(with_friends, alone, trust_in_friends))


def _blend(first: Floats, second: Floats, share_of_first: float) -> Floats:
    return share_of_first * first + (1 - share_of_first) * second


def _share_of_long_windows(evidence: Evidence) -> float:
    """The share of visits whose window is no single step of a clock grid. Every step divides a week."""
    is_long = WEEK % (evidence.end - evidence.start) > 0
    return float(evidence.crowd[is_long].sum() / max(evidence.crowd.sum(), 1))


def _share_with_friends(evidence: Evidence) -> float:
    """Among the people of whom anything is known."""
    has_friends = graphs.degrees(evidence.friends) > 0
    has_visits = graphs.degrees(evidence.visits) > 0
    return float(np.count_nonzero(has_friends) / max(int(np.count_nonzero(has_friends | has_visits)), 1))


def probability(weights: Floats, features: Float32s) -> Floats:
    # Not a matrix product, whose last digits would depend on how many threads the machine gives it.
    log_odds = weights[0] + np.einsum("pf,f->p", features, weights[1:].astype(np.float32))
    return np.asarray(expit(log_odds), dtype=np.float64)


def fit(features: Float32s, are_friends: Bools, towards: Floats, strength: float, offset: float = 0) -> Floats:
    """Newton's method on the log-likelihood, less `strength` times the squared distance from `towards`.

    The distance is measured in each feature's standard deviations, and the intercept is free. `offset` is added to
    each pair's log-odds, to undo a sampling of strangers.
    """
    design = np.column_stack([np.ones(len(features)), features])
    labels = np.where(are_friends, 1.0, 0.0)
    penalty = strength * design.var(axis=0) + _SMALLEST_PENALTY

    def loss(trial: Floats) -> float:
        log_odds = design @ trial + offset
        surprise = np.logaddexp(0, np.where(are_friends, -log_odds, log_odds)).sum()
        return float(surprise + penalty @ (trial - towards) ** 2 / 2)

    weights = towards.copy()
    loss_before = loss(weights)
    for _ in range(_MOST_NEWTON_STEPS):
        chance = expit(design @ weights + offset)
        slope = design.T @ (labels - chance) - penalty * (weights - towards)
        curvature = (design.T * (chance * (1 - chance))) @ design + np.diag(penalty)
        step = np.linalg.solve(curvature, slope)
        loss_after = loss(weights + step)
        while loss_after > loss_before and np.abs(step).max() > _SMALLEST_STEP:
            step /= 2
            loss_after = loss(weights + step)
        weights += step
        if loss_before - loss_after < _SMALLEST_GAIN:
            break
        loss_before = loss_after
    return weights


def average_precision(scores: Floats, are_friends: Bools) -> float:
    """The mean, over friends, of the precision among all pairs that score at least as high. A refit is judged by it."""
    friend_scores = np.sort(scores[are_friends])
    if not len(friend_scores):
        return 0.0
    friends_as_high = len(friend_scores) - np.searchsorted(friend_scores, friend_scores)
    pairs_as_high = len(scores) - np.searchsorted(np.sort(scores), friend_scores)
    return float(np.mean(friends_as_high / pairs_as_high))
