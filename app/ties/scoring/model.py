"""The default scorer's weights: a logistic regression, which can be fitted afresh or drawn towards earlier weights."""

import json
from functools import cache
from importlib.resources import files

import numpy as np
from scipy.special import expit

from app import graphs
from app.ties.scoring.evidence import Evidence
from app.ties.scoring.features import GRAPH, NAMES, Single
from hereabouts_core.arrays import Bools, Floats
from hereabouts_core.limits import WEEK

WEIGHTS_FILE = "weights.json"
_KEYS = ["intercept", *NAMES]
_ABOUT_THE_PAIRS_FRIENDS = np.isin(_KEYS, GRAPH[:4])
_ENOUGH_LONG_WINDOWS = 0.05

Weights = dict[str, dict[str, Floats]]
"""For `checkins` and for `tracks`, the weights for `cloaks_alone` and `with_friends`: an intercept, then `NAMES`."""


@cache
def shipped() -> Weights:
    stored = json.loads(files("app.ties.scoring").joinpath(WEIGHTS_FILE).read_text())
    return {
        kind: {name: np.array([named.get(key, 0.0) for key in _KEYS]) for name, named in sets.items()}
        for kind, sets in stored.items()
    }


def as_json(weights: Weights) -> str:
    named = {
        kind: {
            name: {k: w for k, w in zip(_KEYS, each.round(4).tolist(), strict=True) if w} for name, each in sets.items()
        }
        for kind, sets in weights.items()
    }
    return json.dumps(named, indent=2) + "\n"


def suited_to(evidence: Evidence) -> Floats:
    """Blend the shipped weights to suit a deployment.

    Continuous tracks make neighbours and colleagues share cloaks all day, which check-ins do not. They show in windows
    that no single step of a clock grid gives. And while few people have a declared friend, visits are weighed as if
    alone, though a mutual friend counts from the first.
    """
    long_windows = evidence.crowd @ (WEEK % (evidence.end - evidence.start) > 0) / max(evidence.crowd.sum(), 1)
    tracked = min(float(long_windows) / _ENOUGH_LONG_WINDOWS, 1)
    alone, with_friends = (
        tracked * shipped()["tracks"][name] + (1 - tracked) * shipped()["checkins"][name]
        for name in ("cloaks_alone", "with_friends")
    )
    friends, visits = graphs.degrees(evidence.friends) > 0, graphs.degrees(evidence.visits) > 0
    trust = min(2 * friends.sum() / max((friends | visits).sum(), 1), 1)
    return np.asarray(np.where(_ABOUT_THE_PAIRS_FRIENDS, with_friends, trust * with_friends + (1 - trust) * alone))


def probability(weights: Floats, features: Single) -> Floats:
    # Not a matrix product, whose last digits would depend on how many threads the machine gives it.
    odds = weights[0] + np.einsum("pf,f->p", features, weights[1:].astype(np.float32))
    return np.asarray(expit(odds), dtype=np.float64)


def fit(features: Single, are_friends: Bools, towards: Floats, strength: float, offset: Floats | float = 0) -> Floats:
    """Newton's method on the log-likelihood, less `strength` times the squared distance from `towards`.

    The distance is measured in each feature's standard deviations, and the intercept is free. `offset` is added to
    each pair's log-odds, to undo a sampling of strangers.
    """
    design = np.column_stack([np.ones(len(features)), features])
    penalty, weights = strength * design.var(axis=0) + 1e-6, towards.copy()

    def loss(trial: Floats) -> float:
        odds = design @ trial + offset
        return float(np.logaddexp(0, np.where(are_friends, -odds, odds)).sum() + penalty @ (trial - towards) ** 2 / 2)

    for _ in range(50):
        chance, before = expit(design @ weights + offset), loss(weights)
        curvature = (design.T * (chance * (1 - chance))) @ design + np.diag(penalty)
        step = np.linalg.solve(curvature, design.T @ (are_friends - chance) - penalty * (weights - towards))
        while (after := loss(weights + step)) > before and np.abs(step).max() > 1e-9:
            step /= 2
        weights += step
        if before - after < 1e-2:
            break
    return weights


def average_precision(scores: Floats, are_friends: Bools) -> float:
    """The mean, over friends, of the precision among all pairs that score at least as high."""
    friends = np.sort(scores[are_friends])
    found = len(friends) - np.searchsorted(friends, friends)
    return float(np.mean(found / (len(scores) - np.searchsorted(np.sort(scores), friends)))) if len(friends) else 0.0
