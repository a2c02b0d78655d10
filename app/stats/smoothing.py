"""Turning unbiased estimates into ones that could be true. It is post-processing, so it costs no privacy."""

import numpy as np

from hereabouts_core.arrays import Floats

_STRENGTHS = 10 ** np.arange(0, 8.1, 0.25)
_ORDER = 3


def smoothed(shares: Floats, variance: Floats) -> Floats:
    """The posterior mean under a prior that penalises third differences, each relative to the shares around it."""
    if len(shares) < _ORDER + 2:
        return shares
    pilot = np.maximum(_posterior_mean(shares, variance, np.ones(len(shares) - _ORDER)), 0) + np.sqrt(variance)
    around = np.convolve(pilot, np.full(_ORDER + 1, len(shares) / (_ORDER + 1)), "valid")
    return _posterior_mean(shares, variance, around**-2.0)


def _posterior_mean(shares: Floats, variance: Floats, stiffness: Floats) -> Floats:
    """The prior's strength is averaged over by how well each explains the estimates, so spikes stay spikes."""
    differences = np.diff(np.eye(len(shares)), _ORDER, axis=0)
    precision = np.diag(1 / variance) + _STRENGTHS[:, None, None] * (differences.T * stiffness @ differences)
    means = np.linalg.solve(precision, (shares / variance)[:, None])[..., 0]
    misfit = (shares - means) @ (shares / variance)
    evidence = (len(stiffness) * np.log(_STRENGTHS) - np.linalg.slogdet(precision)[1] - misfit) / 2
    weights = np.exp(evidence - evidence.max())
    return np.asarray(weights @ means / weights.sum())


def onto_simplex(shares: Floats, variance: Floats) -> Floats:
    """The nearest shares that are non-negative and add up to one, moving most those that are least sure."""
    kept = np.ones(len(shares), dtype=bool)
    while True:
        moved = np.where(kept, shares + variance * (1 - shares[kept].sum()) / variance[kept].sum(), 0)
        if moved.min() >= 0:
            return moved
        kept &= moved > 0


def adding_up(table: Floats, row_totals: Floats | None, column_totals: Floats | None) -> Floats:
    """Scale a non-negative table until it has the given totals, by iterative proportional fitting."""
    table = table + 1e-3 * max(table.mean(), 1)
    for _ in range(200):
        if row_totals is not None:
            table *= (row_totals / np.maximum(table.sum(axis=1), 1e-12))[:, None]
        if column_totals is not None:
            table *= column_totals / np.maximum(table.sum(axis=0), 1e-12)
    return table
