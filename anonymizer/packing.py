"""Several integer columns as one, where a single sort key, search key or database column is needed."""

import math

import numpy as np

from hereabouts_core.arrays import Ints

_BITS = 63
"""The budget: what a signed 64-bit integer holds without its sign."""


def pack_pair(high: Ints, low: Ints, low_bits: int) -> Ints:
    """Numbers that compare as the pairs (high, low) do. `low` has `low_bits` bits, and `high` the rest of the 63."""
    for column, bits in ((high, _BITS - low_bits), (low, low_bits)):
        if len(column) and not 0 <= column.min() <= column.max() < 2**bits:
            raise OverflowError(f"a number does not fit its {bits} bits")
    return high << low_bits | low


def high_of(packed: Ints, low_bits: int) -> Ints:
    return packed >> low_bits


def order_by(*columns: Ints) -> Ints:
    """The order that sorts rows by the first column, then by the second, and so on. Equal rows come in any order.

    Sorting one key is several times quicker than `np.lexsort`, which is left for columns whose ranges pass 63 bits.
    """
    if not len(columns[0]):
        return np.zeros(0, dtype=np.int64)
    ranges = [int(column.max()) - int(column.min()) + 1 for column in columns]
    if math.prod(ranges) >= 2**_BITS:
        return np.lexsort(columns[::-1])
    key = np.zeros(len(columns[0]), dtype=np.int64)
    for column, size in zip(columns, ranges, strict=True):
        key = key * size + (column - column.min())
    return np.argsort(key)
