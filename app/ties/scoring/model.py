"""The default scorer's weights: a logistic regression, which can be fitted afresh or drawn towards earlier weights."""

import json
from functools import cache
from importlib.resources import files

import numpy as np
from scipy.special import expit

from app import graphs
from app.ties.scoring.evidence import Evidence
from app.ties.scoring.features import LINKS, MAY_COUNT_AGAINST, NAMES
from app.ties.scoring.signatures import Float32s
from hereabouts_core.arrays import Bools, Floats
from hereabouts_core.limits import WEEK

WEIGHTS_FILE = "weights.json"
_WEIGHT_NAMES = ["intercept", *NAMES]
_DECIMALS_IN_THE_FILE = 4
LOWEST_WEIGHTS = np.where(np.isin(_WEIGHT_NAMES, ["intercept", *MAY_COUNT_AGAINST]), -np.inf, 0)

_LONG_WINDOWS_OF_CHECKINS = 0.05
"""Up to this share of visits with long windows, the weights for check-ins are used alone. Late evenings make a few."""
_LONG_WINDOWS_OF_TRACKS = 0.2
"""From this share on, the weights for tracks are used alone. Each night at home makes one."""
_ENOUGH_WITH_FRIENDS = 0.5
"""From this share of people with a declared friend on, the weights with friends are used alone."""

_MOST_NEWTON_STEPS = 50
_SMALLEST_STEP = 1e-9
_SMALLEST_GAIN = 1e-2
"""In log-likelihood. A step that gains less ends the fit."""
_SMALLEST_PENALTY = 1e-6
"""Keeps the curvature invertible."""
_SMALLEST_VARIANCE = 0.01
"""Or a feature that hardly varies could get any weight, and decide alone for the few pairs where it does vary."""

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


def suited_to(evidence: Evidence, weights: Weights) -> Floats:
    """Blend the sets of weights to suit a deployment.

    Continuous tracks make neighbours and colleagues share cloaks all day, which check-ins do not. And while few people
    have a declared friend, visits are weighed as if alone, though a mutual friend counts from the first.
    """
    tracks = weights["tracks"]
    checkins = weights["checkins"]
    ramp = [_LONG_WINDOWS_OF_CHECKINS, _LONG_WINDOWS_OF_TRACKS]
    like_tracks = float(np.interp(_share_of_long_windows(evidence), ramp, [0, 1]))
    alone = _blend(tracks["cloaks_alone"], checkins["cloaks_alone"], like_tracks)
    with_friends = _blend(tracks["with_friends"], checkins["with_friends"], like_tracks)
    is_about_links = np.isin(_WEIGHT_NAMES, list(LINKS))
    return np.where(is_about_links, with_friends, _blend(with_friends, alone, trust_in_friends(evidence)))


def trust_in_friends(evidence: Evidence) -> float:
    """From 0 to 1: how far the declared friendships can stand for all friendships."""
    return min(_share_with_friends(evidence) / _ENOUGH_WITH_FRIENDS, 1)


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


def fit(
    features: Float32s,
    are_friends: Bools,
    towards: Floats,
    strength: Floats | float,
    counts: Floats | float = 1,
    lowest: Floats | float = -np.inf,
) -> Floats:
    """Newton's method on the log-likelihood, less `strength` times the squared distance from `towards`.

    The distance is measured in each feature's standard deviations, and the intercept is free. `counts` says how
    many pairs each row stands for. No weight falls below `lowest`.
    """
    design = np.column_stack([np.ones(len(features)), features])
    labels = np.where(are_friends, 1.0, 0.0)
    penalty = strength * np.maximum(design.var(axis=0), _SMALLEST_VARIANCE) + _SMALLEST_PENALTY
    penalty[0] = _SMALLEST_PENALTY

    def loss(trial: Floats) -> float:
        log_odds = design @ trial
        surprise = np.sum(counts * np.logaddexp(0, np.where(are_friends, -log_odds, log_odds)))
        return float(surprise + penalty @ (trial - towards) ** 2 / 2)

    weights = towards.copy()
    loss_before = loss(weights)
    for _ in range(_MOST_NEWTON_STEPS):
        chance = expit(design @ weights)
        slope = design.T @ (counts * (labels - chance)) - penalty * (weights - towards)
        curvature = (design.T * (counts * chance * (1 - chance))) @ design + np.diag(penalty)
        may_move = (weights > lowest) | (slope > 0)
        step = np.zeros(len(weights))
        step[may_move] = np.linalg.solve(curvature[np.ix_(may_move, may_move)], slope[may_move])
        loss_after = loss(np.maximum(weights + step, lowest))
        while loss_after > loss_before and np.abs(step).max() > _SMALLEST_STEP:
            step /= 2
            loss_after = loss(np.maximum(weights + step, lowest))
        weights = np.maximum(weights + step, lowest)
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
