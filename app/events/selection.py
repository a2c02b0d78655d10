"""Whom to invite. Plain functions over the friend graph, with members as row numbers."""

import math

import numpy as np

from app import graphs
from app.graphs import Matrix
from hereabouts_core.arrays import Bools, Floats, Ints

RESPONSE_RATE = 0.8
MOST_IN_A_WAVE = 2000


def k_core(graph: Matrix, among: Bools, k: int) -> Bools:
    """The largest part of `among` in which everyone has k neighbours."""
    inside, degree = among.copy(), graph @ among.astype(np.float32)
    while len(leaving := np.flatnonzero(inside & (degree < k))):
        inside[leaving] = False
        degree -= np.bincount(graphs.neighbours(graph, leaving), minlength=len(inside))
    return inside


def paper_size(capacity: int) -> int:
    """Tong §3.3 invites m + m/r people for m seats."""
    return capacity + math.ceil(capacity / RESPONSE_RATE)


def greedy(graph: Matrix, among: Bools, organizer: int, size: int) -> Ints:
    """Tong's GREEDY: keep adding whoever has most neighbours among the chosen, the higher degree breaking ties."""
    rank = np.where(among, (graph @ among.astype(np.float32)) / len(among), -np.inf)
    chosen = [organizer]
    while True:
        rank[chosen[-1]] = -np.inf
        rank[graphs.neighbours(graph, np.array(chosen[-1:]))] += 1
        if len(chosen) > size or rank.max() == -np.inf:
            return np.array(chosen[1:], dtype=np.int64)
        chosen.append(int(rank.argmax()))


def peel(graph: Matrix, among: Bools, organizer: int, size: int) -> Ints:
    """Tong's K-CORE: delete those with fewer than k neighbours, raising k, until `size` are left."""
    inside, degree, k = among.copy(), graph @ among.astype(np.float32), 1
    inside[organizer] = False
    while (excess := int(inside.sum()) - size) > 0:
        k = max(k, int(degree[inside].min()) + 1)
        leaving = np.flatnonzero(inside & (degree < k))
        leaving = leaving[np.argsort(degree[leaving], kind="stable")[:excess]]
        inside[leaving] = False
        degree -= np.bincount(graphs.neighbours(graph, leaving), minlength=len(inside))
    return np.flatnonzero(inside)


def wave(graph: Matrix, chance: Floats, attending: Ints, seats: int, k: int) -> Ints:
    """Invite until the expected acceptances fill the seats, best first by the friends each can expect there.

    `chance` is each member's probability of accepting, and zero for those who cannot be invited.
    """
    friends_there = np.bincount(graphs.neighbours(graph, attending), minlength=len(chance)).astype(float)
    open_to = chance > 0
    in_core = k_core(graph, open_to | np.isin(np.arange(len(chance)), attending), k)
    chosen: list[int] = []
    expected = 0.0
    while open_to.any() and len(chosen) < MOST_IN_A_WAVE:
        best = int(np.where(open_to, friends_there + k * in_core * (friends_there > 0) + chance / 10, -1).argmax())
        if chosen and expected + chance[best] / 2 > seats:
            break
        chosen.append(best)
        open_to[best], expected = False, expected + chance[best]
        friends_there[graphs.neighbours(graph, np.array([best]))] += chance[best]
    return np.array(chosen, dtype=np.int64)
