"""Tong's two strategies (§3.3): take the k'-core of those who qualify, perturb it, then run GREEDY or K-CORE."""

import math
from bisect import bisect_left

import numpy as np
from numpy.random import Generator

from app import graphs
from app.events.selection.perturbation import k_before_perturbing, p_for_inclusion, perturbed
from app.graphs import Matrix
from hereabouts_core.arrays import Floats, Ints

MOST_INVITEES = 5000
"""What the paper asks for 1,000 seats if a quarter accept. Where hardly anyone does, it would ask for 51,000."""

_ORGANIZER = 0
"""Their row, in every graph here but that of all friendships."""
_MOST_INCLUSION = 0.99
"""Taking in every outsider for certain would need p = 1, which flips every edge."""
_WIDENING = 1.25
"""Each further try takes this many times as many people to qualify."""
_ROUNDING_ERROR = 1e-9
"""So that a k' which is a whole number is not rounded up to the next."""


def invitees(capacity: int, response_rate: float) -> int:
    """m + m/r for m seats, as the paper has it, though about 1.8 m of them accept."""
    return min(capacity + math.ceil(capacity / response_rate), MOST_INVITEES)


def qualified(fit: Floats) -> Ints:
    """Those likeliest to fit, as many as are expected to. Taking noised reports at their word would do worse."""
    return _likeliest(fit, round(fit.sum()))


def _qualified_for_a_list(friends: Matrix, fit: Floats, size: int, k: int) -> Ints:
    """With the next likeliest too, until their k-core could fill the list. Without any core, the first will do."""
    at_first = qualified(fit)
    members = at_first
    while True:
        core_size = np.count_nonzero(graphs.k_core(graphs.among(friends, members), k))
        if core_size >= size:
            return members
        if len(members) == np.count_nonzero(fit):
            return members if core_size else at_first
        members = _likeliest(fit, math.ceil(len(members) * _WIDENING))


def _likeliest(fit: Floats, count: int) -> Ints:
    """With all who are as likely as the last of them, but nobody who cannot fit."""
    count = min(max(count, 1), len(fit))
    least_fit = np.partition(fit, -count)[-count]
    return np.flatnonzero((fit >= least_fit) & (fit > 0))


def p_for_share(graph: Matrix, k: int, wanted: float) -> float:
    """The p at which the perturbed graph is expected to take in `wanted` people from outside the k-core."""
    outside = int((~graphs.k_core(graph, k)).sum())
    if not outside:
        return 0
    return p_for_inclusion(min(wanted / outside, _MOST_INCLUSION), graph.shape[0] - 1)


def core_before_perturbing(graph: Matrix, k: int, p: float) -> Matrix:
    """The k'-core's edges, and the organizer's into it. With no such core, the deepest that there is."""
    depth = math.ceil(k_before_perturbing(k, p, graph.shape[0]) - _ROUNDING_ERROR)
    depth = min(depth, int(graphs.degrees(graph).max()))
    core = graphs.k_core(graph, depth)
    if not core.any():
        first_empty = bisect_left(range(depth), True, key=lambda tried: not graphs.k_core(graph, tried).any())
        core = graphs.k_core(graph, first_empty - 1)
    core[_ORGANIZER] = True
    return graphs.scaled(graph, core, core)


def greedy(graph: Matrix, size: int) -> Ints:
    """From the organizer, keep adding whoever has most neighbours among the chosen, the higher degree breaking ties."""
    degree = graphs.degrees(graph)
    # A rank's whole part counts neighbours among the chosen, and its fraction is the degree. -inf cannot be chosen.
    rank = np.where(degree > 0, degree / len(degree), -np.inf)
    chosen: list[int] = []
    latest = _ORGANIZER
    while len(chosen) < size:
        rank[latest] = -np.inf
        neighbours = graph.indices[graph.indptr[latest] : graph.indptr[latest + 1]]
        rank[neighbours] += 1
        latest = int(rank.argmax())
        if rank[latest] == -np.inf:
            break
        chosen.append(latest)
    return np.array(chosen, dtype=np.int64)


def peel(graph: Matrix, size: int) -> Ints:
    """K-CORE: delete those with fewer than k neighbours, raising k, until `size` are left beside the organizer."""
    degree = graphs.degrees(graph)
    k = 1
    inside = degree > 0
    inside[_ORGANIZER] = False
    while inside.sum() > size:
        excess = int(inside.sum()) - size
        k = max(k, int(degree[inside].min()) + 1)
        leaving = np.flatnonzero(inside & (degree < k))
        leaving = leaving[np.argsort(degree[leaving], kind="stable")[:excess]]
        inside[leaving] = False
        degree -= np.bincount(graphs.neighbours(graph, leaving), minlength=len(inside))
    return np.flatnonzero(inside)


STRATEGIES = {"greedy": greedy, "k-core": peel}


def choose(
    strategy: str,
    friends: Matrix,
    fit: Floats,
    organizer: int,
    size: int,
    k: int,
    newcomer_share: float,
    rng: Generator,
) -> Ints:
    """`fit` is 0 for the organizer, and for anyone who cannot be invited."""
    members = np.concatenate([[organizer], _qualified_for_a_list(friends, fit, size, k)])
    graph = graphs.among(friends, members)
    p = p_for_share(graph, k, newcomer_share * size)
    core = core_before_perturbing(graph, k, p)
    chosen = STRATEGIES[strategy](perturbed(core, p, rng), size)
    # With no friendships at all the paper would invite nobody.
    return members[chosen] if len(chosen) else rng.permutation(members[1:])[:size]
