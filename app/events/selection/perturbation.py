"""Tong's graph perturbation (§3.3): each possible edge is flipped with probability p, which lets isolated people in."""

import numpy as np
from numpy.random import Generator

from app import graphs
from app.graphs import Matrix
from hereabouts_core.arrays import Ints


def inclusion(p: float, others: int) -> float:
    """The chance that an isolated person gains an edge. Lemma 3.5's bound of p / (1 - p) does not hold."""
    return 1 - (1 - p) ** others


def p_for_inclusion(chance: float, others: int) -> float:
    """The inverse of `inclusion`."""
    return float(1 - (1 - chance) ** (1 / max(others, 1)))


def k_before_perturbing(k: int, p: float, size: int) -> float:
    """Lemma 3.5's k', from which perturbation gives degree k on average."""
    if p >= 1 / 2:
        return 0  # an edge is then no likelier to be there afterwards for having been there before
    return max((k - (size - 1) * p) / (1 - 2 * p), 0)


def flipped_pairs(pairs: int, p: float, rng: Generator) -> Ints:
    """Pick each of `pairs` numbers with probability p, in time that depends on how many are picked."""
    return rng.choice(pairs, rng.binomial(pairs, p), replace=False, shuffle=False)


def perturbed(graph: Matrix, p: float, rng: Generator) -> Matrix:
    """The graph with each possible edge flipped with probability p."""
    size = graph.shape[0]
    flips = flipped_pairs(size * (size - 1) // 2, p, rng)
    result = graph
    if len(flips):
        higher, lower = _ends_of(flips)
        result = Matrix(abs(graph - graphs.undirected(higher, lower, size)))
    result.eliminate_zeros()
    return result


def _ends_of(pair: Ints) -> tuple[Ints, Ints]:
    """The pair of a and b < a has the number a (a - 1) / 2 + b. This is the inverse."""
    higher = ((1 + np.sqrt(1 + 8 * pair)) // 2).astype(np.int64)
    lower = pair - higher * (higher - 1) // 2
    return higher, lower
