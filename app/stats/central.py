"""Noise that the server adds itself, through OpenDP, to figures that no device has noised."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from types import ModuleType

HEAD_COUNT_EPSILON = 1.0
_DECAY = math.exp(-HEAD_COUNT_EPSILON)
HEAD_COUNT_VARIANCE = 2 * _DECAY / (1 - _DECAY) ** 2


@cache
def _opendp() -> ModuleType:
    import opendp.prelude as dp  # slow to load, and needed once a period

    dp.enable_features("contrib")
    return dp


def noised_head_counts(counts: Sequence[int]) -> list[int]:
    """Add discrete Laplace noise to the sizes of groups that do not overlap."""
    dp = _opendp()
    space = dp.vector_domain(dp.atom_domain(T="i64")), dp.l1_distance(T="i64")
    return list(dp.m.make_laplace(*space, scale=1 / HEAD_COUNT_EPSILON)(list(counts))) if counts else []


def noised_tile_counts(
    counts: Mapping[int, int], tiles_each: int, epsilon: float, delta: float
) -> tuple[dict[int, int], float]:
    """Release counts to which one person adds 1 in at most `tiles_each` places, and return the noise's scale.

    Which tiles have anyone at all is secret too, so a tile is kept only above a threshold. OpenDP 0.16 keeps a value
    equal to its threshold, but counts δ as if it did not; dropping those makes its figure true.
    """
    dp, one_person = _opendp(), (tiles_each, tiles_each, 1)
    space = dp.map_domain(dp.atom_domain(T=str), dp.atom_domain(T=int)), dp.l01inf_distance(dp.absolute_distance(T=int))
    scale = tiles_each / epsilon * (1 + 1e-9)
    threshold = 2
    while (release := dp.m.make_laplace_threshold(*space, scale=scale, threshold=threshold)).map(one_person)[1] > delta:
        threshold += 1 + threshold // 50
    assert release.map(one_person)[0] <= epsilon
    noised = release({str(tile): count for tile, count in counts.items()})
    return {int(tile): count for tile, count in noised.items() if count > threshold}, scale
