"""Noise that the server adds itself, through OpenDP, to figures that no device has noised."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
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
"""Of one draw of discrete Laplace noise."""

_ROUNDING_ROOM = 1e-9
"""OpenDP rounds its ε upward, so the scale is raised by this share to stay within the ε asked for."""
_LEAST_THRESHOLD = 2
"""Above the 1 that a person adds to a tile."""
_THRESHOLD_PRECISION = 50
"""The search for a threshold takes steps of 1 plus a fiftieth, so that a large one is found quickly."""


def noised_head_counts(counts: Sequence[int]) -> list[int]:
    """Add discrete Laplace noise to each count. A person spends ε on each one that they change."""
    if not counts:
        return []
    domain = vector_domain(atom_domain(T="i64"))
    add_noise = make_laplace(domain, l1_distance(T="i64"), scale=1 / HEAD_COUNT_EPSILON)
    return list(add_noise(list(counts)))


def noised_tile_counts(
    counts: Mapping[int, int], tiles_each: int, epsilon: float, delta: float
) -> tuple[dict[int, int], float]:
    """Release counts to which one person adds 1 in at most `tiles_each` places, and return the noise's scale.

    Which tiles have anyone at all is secret too, so a tile is kept only above a threshold. OpenDP 0.16 keeps a value
    equal to its threshold, but counts δ as if it did not; dropping those makes its figure true.
    """
    release, scale, threshold = _tile_release(tiles_each, epsilon, delta)
    noised = release({str(tile): count for tile, count in counts.items()})
    return {int(tile): count for tile, count in noised.items() if count > threshold}, scale


def tile_threshold(tiles_each: int, epsilon: float, delta: float) -> int:
    """The noised count that a tile must exceed to be kept."""
    _release, _scale, threshold = _tile_release(tiles_each, epsilon, delta)
    return threshold


@cache
def _tile_release(tiles_each: int, epsilon: float, delta: float) -> tuple[Any, float, int]:
    """OpenDP's measurement, with its scale and threshold."""
    domain = map_domain(atom_domain(T=str), atom_domain(T=int))
    metric = l01inf_distance(absolute_distance(T=int))
    # In this metric: how many counts one person changes, by how much in all, and by how much each at most.
    one_person = (tiles_each, tiles_each, 1)
    scale = tiles_each / epsilon * (1 + _ROUNDING_ROOM)
    threshold = _LEAST_THRESHOLD
    while True:
        release: Any = make_laplace_threshold(domain, metric, scale=scale, threshold=threshold)
        epsilon_spent, delta_spent = release.map(one_person)
        if delta_spent <= delta:
            break
        threshold += 1 + threshold // _THRESHOLD_PRECISION
    assert epsilon_spent <= epsilon
    return release, scale, threshold
