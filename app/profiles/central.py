"""Noise that the server adds itself, through OpenDP, to figures that no device has noised."""

import math
from collections.abc import Sequence

HEAD_COUNT_EPSILON = 1.0
_DECAY = math.exp(-HEAD_COUNT_EPSILON)
HEAD_COUNT_VARIANCE = 2 * _DECAY / (1 - _DECAY) ** 2


def noised_head_counts(counts: Sequence[int]) -> list[int]:
    """Add discrete Laplace noise to counts that one person changes by one."""
    import opendp.prelude as dp  # slow to load, and needed once a period

    dp.enable_features("contrib")
    space = dp.vector_domain(dp.atom_domain(T="i64")), dp.l1_distance(T="i64")
    return list(dp.m.make_laplace(*space, scale=1 / HEAD_COUNT_EPSILON)(list(counts)))
