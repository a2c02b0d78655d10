"""Tong's two strategies (§3.3): take the k'-core of those who qualify, perturb it, then run GREEDY or K-CORE."""

import math

import numpy as np
from numpy.random import Generator

from app import graphs
from app.events.perturbation import k_before_perturbing, p_for_inclusion, perturbed
from app.graphs import Matrix
from hereabouts_core.arrays import Floats, Ints


def invitees(capacity: int, response_rate: float) -> int:
    """m + m/r for m seats, as the paper has it, though about 1.8 m of them accept."""
    return capacity + math.ceil(capacity / response_rate)


def qualified(fit: Floats) -> Ints:
    """Those likeliest to fit, as many as are expected to. Taking noised reports at their word would do worse."""
    count = min(max(round(fit.sum()), 1), len(fit))
    return np.flatnonzero((fit >= np.partition(fit, -count)[-count]) & (fit > 0))


def p_for_share(graph: Matrix, k: int, wanted: float) -> float:
    """The p at which the perturbed graph is expected to take in `wanted` people from outside the k-core."""
    outside = int((~graphs.k_core(graph, k)).sum())
    return p_for_inclusion(min(wanted / outside, 0.99), graph.shape[0] - 1) if outside else 0


def core_before_perturbing(graph: Matrix, k: int, p: float) -> Matrix:
    """The k'-core's edges. Row 0 is the organizer, who keeps theirs. With no such core, the deepest that there is."""
    k_before = min(math.ceil(k_before_perturbing(k, p, graph.shape[0]) - 1e-9), int(graphs.degrees(graph).max()))
    core = next(each for depth in range(k_before, -1, -1) if (each := graphs.k_core(graph, depth)).any())
    core[0] = True
    return graphs.scaled(graph, core, core)


def greedy(graph: Matrix, size: int) -> Ints:
    """From the organizer, keep adding whoever has most neighbours among the chosen, the higher degree breaking ties."""
    degree, chosen = graphs.degrees(graph), [0]
    rank = np.where(degree > 0, degree / len(degree), -np.inf)
    while True:
        rank[chosen[-1]] = -np.inf
        rank[graph.indices[graph.indptr[chosen[-1]] : graph.indptr[chosen[-1] + 1]]] += 1
        if len(chosen) > size or rank[best := int(rank.argmax())] == -np.inf:
            return np.array(chosen[1:], dtype=np.int64)
        chosen.append(best)


def peel(graph: Matrix, size: int) -> Ints:
    """K-CORE: delete those with fewer than k neighbours, raising k, until `size` are left beside the organizer."""
    degree, k = graphs.degrees(graph), 1
    inside = degree > 0
    inside[0] = False
    while (excess := int(inside.sum()) - size) > 0:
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
    members = np.concatenate([[organizer], qualified(fit)])
    graph = graphs.among(friends, members)
    p = p_for_share(graph, k, newcomer_share * size)
    chosen = STRATEGIES[strategy](perturbed(core_before_perturbing(graph, k, p), p, rng), size)
    # With no friendships at all the paper would invite nobody.
    return members[chosen] if len(chosen) else rng.permutation(members[1:])[:size]
