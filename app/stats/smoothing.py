"""Turning unbiased estimates into ones that could be true. It is post-processing, so it costs no privacy."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from hereabouts_core.arrays import Floats

_STRENGTHS = 10 ** np.arange(0, 8.1, 0.25)
"""The strengths of the prior that are averaged over: from 1 to 10⁸, four to a decade."""
_ORDER = 3
"""The prior penalises third differences, so it leaves a parabola as it is."""

_FITTING_ROUNDS = 200
_SEED_SHARE = 1e-3
"""Of the most that a cell could hold. No cell starts lower, since scaling could never fill a row of zeros."""
_SETTLED = 1e-10
"""Fitting ends once a round moves no share by more."""
_LEAST_TOTAL = 1e-12
"""Prevents a division by zero."""


def smoothed(shares: Floats, variance: Floats) -> Floats:
    """The posterior mean under a prior that penalises third differences, each relative to the shares around it."""
    difference_count = len(shares) - _ORDER
    if difference_count < 2:
        return shares
    # A first pass, with all differences penalised alike, tells how large the shares are around each.
    first_pass = _posterior_mean(shares, variance, np.ones(difference_count))
    level = np.maximum(first_pass, 0) + np.sqrt(variance)
    # The mean level of the values in each difference, as a multiple of an even share.
    window = np.full(_ORDER + 1, len(shares) / (_ORDER + 1))
    local_level = np.convolve(level, window, "valid")
    return _posterior_mean(shares, variance, local_level**-2.0)


def _posterior_mean(shares: Floats, variance: Floats, stiffness: Floats) -> Floats:
    """The prior's strength is averaged over by how well each explains the estimates, so spikes stay spikes.

    `stiffness` weighs each difference's penalty. From `precision` on, the arrays' first axis is the strength.
    """
    differences = np.diff(np.eye(len(shares)), _ORDER, axis=0)
    penalty = differences.T * stiffness @ differences
    precision = np.diag(1 / variance) + _STRENGTHS[:, None, None] * penalty
    means = np.linalg.solve(precision, (shares / variance)[:, None])[..., 0]
    misfit = (shares - means) @ (shares / variance)
    _, log_determinant = np.linalg.slogdet(precision)
    log_evidence = (len(stiffness) * np.log(_STRENGTHS) - log_determinant - misfit) / 2
    weights = np.exp(log_evidence - log_evidence.max())
    return np.asarray(weights @ means / weights.sum())


def onto_simplex(shares: Floats, variance: Floats) -> Floats:
    """The nearest shares that are non-negative and add up to one, moving most those that are least sure."""
    is_positive = np.ones(len(shares), dtype=bool)
    while True:
        missing = 1 - shares[is_positive].sum()
        moved = np.where(is_positive, shares + variance * missing / variance[is_positive].sum(), 0)
        if moved.min() >= 0:
            return moved
        is_positive &= moved > 0


def adding_up(shares: Floats, wholes: Sequence[Floats], is_partition: Sequence[bool]) -> Floats:
    """Make a table of shares agree with the tables that lack one of its axes, by iterative proportional fitting.

    `wholes` has such a table for each axis. No share exceeds its wholes, and along an axis whose values partition the
    people the shares add up to them, as far as the wholes agree with one another.
    """
    wholes = [np.expand_dims(whole, axis) for axis, whole in enumerate(wholes)]
    ceiling = reduce(np.minimum, wholes)
    shares = np.clip(shares, _SEED_SHARE * ceiling, ceiling)
    for _ in range(_FITTING_ROUNDS):
        before = shares
        for axis in np.flatnonzero(is_partition).tolist():
            shares = shares * wholes[axis] / np.maximum(shares.sum(axis=axis, keepdims=True), _LEAST_TOTAL)
        shares = np.minimum(shares, ceiling)
        if np.abs(shares - before).max() < _SETTLED:
            break
    return shares
