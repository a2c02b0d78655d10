"""Tong's Experiments 1 and 3 (§4.1, §4.3), at true ε, on 1,000 connected people from the graph."""

from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.sparse.csgraph import breadth_first_order

from app import graphs
from app.events import paper
from app.events.fit import USUAL_RESPONSE_RATE
from app.events.perturbation import inclusion, perturbed
from app.graphs import Matrix
from hereabouts_core.arrays import Bools, Floats, Ints
from hereabouts_tools.evaluation.invitations import MIN_FRIENDS, SEATS
from hereabouts_tools.terminal import progress

_USERS = 1000
_AGES, _CITY_KM = (15, 70), 50
_EPSILONS = (0.1, 0.3, 1, 4, 16)
_PS = (0, 0.001, 0.002, 0.005, 0.01)


def experiments(whole: Matrix, events: int, seed: int) -> dict[str, Any]:
    """Each experiment's events are shared out among its settings."""
    rng = np.random.default_rng(seed)
    start = int(np.argsort(graphs.degrees(whole))[whole.shape[0] * 3 // 4])
    reached = breadth_first_order(whole, start, return_predecessors=False)[: 3 * _USERS]
    graph = graphs.among(whole, rng.permutation(reached)[:_USERS].astype(np.int64))
    people = graph.shape[0]
    truth = np.column_stack([rng.integers(*_AGES, people, endpoint=True), rng.uniform(0, _CITY_KM, (people, 2))])
    first = [
        _utility(graph, truth, each, events // len(_EPSILONS), rng) for each in progress(_EPSILONS, "Experiment 1", 5)
    ]
    third = [_isolated(graph, truth, each, events // len(_PS), rng) for each in progress(_PS, "Experiment 3", 5)]
    return {"experiment_1": first, "experiment_3": third}


def _utility(graph: Matrix, truth: Floats, epsilon: float, events: int, rng: Generator) -> dict[str, float]:
    """The share of invitations that reach someone who fits, when the server takes Laplace-noised values at their word.

    A device that screens shows only those, so what its owner sees has a utility of 1 at any ε.
    """
    row, sensitivity = {"epsilon": epsilon}, np.array([_AGES[1] - _AGES[0], 2 * _CITY_KM, 2 * _CITY_KM])
    for case, is_noised in {"age": [1, 0, 0], "location": [0, 1, 1], "both": [1, 1, 1]}.items():
        noise = rng.laplace(0, sensitivity / epsilon, truth.shape) * is_noised
        reported = np.clip(truth + noise, (_AGES[0], 0, 0), (_AGES[1], _CITY_KM, _CITY_KM))
        right: dict[str, list[bool]] = {name: [] for name in paper.STRATEGIES}
        for _ in range(max(events // 3, 1)):
            seems_to_fit, fits = _meeting(rng, reported, truth)
            members, among = _candidates(graph, seems_to_fit, rng)
            for name, chosen in _invited(paper.core_before_perturbing(among, MIN_FRIENDS, 0)).items():
                right[name] += fits[members[chosen]].tolist()
        row |= {f"{name}_{case}": float(np.mean(each or [False])) for name, each in right.items()}
    return row


def _isolated(graph: Matrix, truth: Floats, p: float, events: int, rng: Generator) -> dict[str, float]:
    """The share of invitees from outside the k'-core, and how many of those the perturbed graph holds."""
    shares: dict[str, list[bool]] = {name: [] for name in paper.STRATEGIES}
    included, expected, events = 0, 0.0, max(events, 1)
    for _ in range(events):
        _, among = _candidates(graph, _meeting(rng, truth)[0], rng)
        core = paper.core_before_perturbing(among, MIN_FRIENDS, p)
        noisy, was_isolated = perturbed(core, p, rng), graphs.degrees(core) == 0
        included += int((was_isolated & (graphs.degrees(noisy) > 0)).sum())
        expected += was_isolated.sum() * inclusion(p, len(was_isolated) - 1)
        for name, chosen in _invited(noisy).items():
            shares[name] += was_isolated[chosen].tolist()
    counts = {"isolated_included": included / events, "expected": expected / events}
    return {"p": p, **{name: float(np.mean(each or [False])) for name, each in shares.items()}, **counts}


def _meeting(rng: Generator, *profiles: Floats) -> list[Bools]:
    """Draw an event's age range and venue, and tell who meets them by each table of profiles."""
    youngest, venue = rng.integers(_AGES[0], _AGES[1] - 15), rng.uniform(0, _CITY_KM, 2)
    oldest, km = youngest + rng.integers(15, 31), rng.uniform(20, 40)
    return [
        (each[:, 0] >= youngest) & (each[:, 0] <= oldest) & (np.hypot(*(each[:, 1:] - venue).T) <= km)
        for each in profiles
    ]


def _candidates(graph: Matrix, qualifies: Bools, rng: Generator) -> tuple[Ints, Matrix]:
    organizer = rng.integers(len(qualifies))
    members = np.append(organizer, np.flatnonzero(qualifies & (np.arange(len(qualifies)) != organizer)))
    return members, graphs.among(graph, members)


def _invited(graph: Matrix) -> dict[str, Ints]:
    return {name: pick(graph, paper.invitees(SEATS, USUAL_RESPONSE_RATE)) for name, pick in paper.STRATEGIES.items()}
