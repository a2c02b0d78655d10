"""Array types and the few array idioms that several features share."""

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Records = NDArray[np.void]
"""A structured array, whose fields are read by name."""


def run_starts(*columns: NDArray[np.generic]) -> Bools:
    """Mark each row that differs from the one before it in any column."""
    starts = np.zeros(len(columns[0]), dtype=bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def rank_in_run(starts: Bools) -> Ints:
    """Number the rows of each run from zero."""
    rows = np.arange(len(starts))
    return rows - np.maximum.accumulate(np.where(starts, rows, 0))


def spans(first: Ints, lengths: Ints) -> Ints:
    """Concatenate `range(first[i], first[i] + lengths[i])` over all i."""
    return np.repeat(first - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())


def batches(costs: NDArray[np.number], budget: float) -> list[slice]:
    """Cut consecutive rows into slices that cost about `budget` each. No row is split."""
    firsts = np.flatnonzero(run_starts((np.cumsum(costs) - costs) // budget)).tolist()
    return [slice(first, last) for first, last in zip(firsts, [*firsts[1:], len(costs)], strict=False)]


def parts(key: Ints, size: int) -> list[Ints]:
    """Deal the rows into parts of about `size`, each in order. Rows with the same key stay together."""
    part = (key % min(len(key) // size + 1, 1 << 16)).astype(np.uint16)
    return np.split(np.argsort(part, kind="stable"), np.cumsum(np.bincount(part))[:-1])
