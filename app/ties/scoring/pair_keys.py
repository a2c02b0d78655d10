"""Two integers as one, for the places where millions of pairs are sorted or matched. Keys sort as the pairs do."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hereabouts_core.arrays import Ints

_BITS = 63
"""An int64, less its sign."""


@dataclass(frozen=True)
class PairKey:
    """The second integer gets `low_bits` bits, and the first one gets the rest."""

    low_bits: int

    def join(self, high: Ints, low: NDArray[np.signedinteger]) -> Ints:
        _require_fit(high, _BITS - self.low_bits)
        _require_fit(low, self.low_bits)
        return (high << self.low_bits) | low

    def split(self, key: Ints) -> tuple[Ints, Ints]:
        low_mask = (1 << self.low_bits) - 1
        return key >> self.low_bits, key & low_mask


def _require_fit(values: NDArray[np.signedinteger], bits: int) -> None:
    if values.min(initial=0) < 0 or values.max(initial=0) >= 1 << bits:
        raise ValueError(f"a part of a pair's key is negative or needs more than its {bits} bits")


TWO_NUMBERS = PairKey(low_bits=32)
"""Two people, or a row and a column of a sparse matrix, whose indices are int32."""
NUMBER_AND_TILE = PairKey(low_bits=36)
"""A tile of zoom 17 takes 35 bits. That leaves room for 134 million people or windows."""
NUMBER_AND_WEEK = PairKey(low_bits=16)
"""Weeks since 1970 fit until the year 3226."""
START_AND_END_HOURS = PairKey(low_bits=24)
"""Hours since 1970 fit until the year 3883. Stored signatures hold a hash of this key, so its layout is fixed."""
