"""Noise that the server adds itself, through OpenDP, to figures that no device has noised."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

# Not `opendp.prelude`, which spends over a second loading scikit-learn and Polars.
from opendp.domains import atom_domain, map_domain, vector_domain
from opendp.measurements import make_laplace, make_laplace_threshold
from opendp.metrics import absolute_distance, l01inf_distance, l1_distance
from opendp.mod import enable_features

enable_features("contrib")

HEAD_COUNT_EPSILON = 1.0
_DECAY = math.exp(-HEAD_COUNT_EPSILON)
HEAD_COUNT_VARIANCE = 2 * _DECAY / (1 - _DECAY) ** 2


def noised_head_counts(counts: Sequence[int]) -> list[int]:
    """Add discrete Laplace noise to each count. A person spends ε on each one that they change."""
    space = vector_domain(atom_domain(T="i64")), l1_distance(T="i64")
    return list(make_laplace(*space, scale=1 / HEAD_COUNT_EPSILON)(list(counts))) if counts else []


def noised_tile_counts(
    counts: Mapping[int, int], tiles_each: int, epsilon: float, delta: float
) -> tuple[dict[int, int], float]:
    """Release counts to which one person adds 1 in at most `tiles_each` places, and return the noise's scale.

    Which tiles have anyone at all is secret too, so a tile is kept only above a threshold. OpenDP 0.16 keeps a value
    equal to its threshold, but counts δ as if it did not; dropping those makes its figure true.
    """
    one_person = tiles_each, tiles_each, 1
    space = map_domain(atom_domain(T=str), atom_domain(T=int)), l01inf_distance(absolute_distance(T=int))
    scale = tiles_each / epsilon * (1 + 1e-9)
    threshold = 2
    measurement: Callable[..., Any] = partial(make_laplace_threshold, *space, scale=scale)
    while (release := measurement(threshold=threshold)).map(one_person)[1] > delta:
        threshold += 1 + threshold // 50
    assert release.map(one_person)[0] <= epsilon
    noised = release({str(tile): count for tile, count in counts.items()})
    return {int(tile): count for tile, count in noised.items() if count > threshold}, scale
