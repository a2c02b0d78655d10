"""Tong's Experiments 1 and 3 (§4.1, §4.3), at true ε, on 1,000 connected people from the graph."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.sparse.csgraph import breadth_first_order

from app import graphs
from app.events.selection import paper
from app.events.selection.perturbation import inclusion, perturbed
from app.events.selection.responses import USUAL_RESPONSE_RATE
from app.graphs import Matrix
from hereabouts_core.arrays import Bools, Floats, Ints
from hereabouts_tools.evaluation.club import MIN_FRIENDS
from hereabouts_tools.terminal import progress

_SEATS = 10
_USERS = 1000
_PEOPLE_REACHED = 3 * _USERS
"""The users are drawn from this many people near one well-connected person."""
_YOUNGEST = 15
_OLDEST = 70
_CITY_KM = 50
"""The side of the square in which people live."""
_EPSILONS = (0.1, 0.3, 1, 4, 16)
_FLIP_CHANCES = (0, 0.001, 0.002, 0.005, 0.01)
"""The paper's p."""

# What an event requires is drawn from these ranges.
_NARROWEST_AGE_RANGE = 15
_WIDEST_AGE_RANGE = 30
_SMALLEST_RADIUS_KM = 20
_LARGEST_RADIUS_KM = 40

# A profile is a row of age, x and y. A position's sensitivity is the city's width plus its height.
_AGE = 0
_POSITION = slice(1, 3)
_LOWEST = np.array([_YOUNGEST, 0, 0])
_HIGHEST = np.array([_OLDEST, _CITY_KM, _CITY_KM])
_SENSITIVITY = np.array([_OLDEST - _YOUNGEST, 2 * _CITY_KM, 2 * _CITY_KM])
_NOISED_COLUMNS = {"age": [True, False, False], "location": [False, True, True], "both": [True, True, True]}


@dataclass(frozen=True)
class _Requirements:
    youngest: int
    oldest: int
    venue: Floats
    radius_km: float

    @classmethod
    def drawn(cls, rng: Generator) -> "_Requirements":
        youngest = int(rng.integers(_YOUNGEST, _OLDEST - _NARROWEST_AGE_RANGE))
        venue = rng.uniform(0, _CITY_KM, 2)
        oldest = youngest + int(rng.integers(_NARROWEST_AGE_RANGE, _WIDEST_AGE_RANGE + 1))
        return cls(youngest, oldest, venue, rng.uniform(_SMALLEST_RADIUS_KM, _LARGEST_RADIUS_KM))

    def are_met_by(self, profiles: Floats) -> Bools:
        age = profiles[:, _AGE]
        east, north = (profiles[:, _POSITION] - self.venue).T
        return np.asarray((age >= self.youngest) & (age <= self.oldest) & (np.hypot(east, north) <= self.radius_km))


def experiments(whole: Matrix, events: int, seed: int) -> dict[str, Any]:
    """Each experiment's events are shared out among its settings."""
    rng = np.random.default_rng(seed)
    upper_quartile = whole.shape[0] * 3 // 4
    start = int(np.argsort(graphs.degrees(whole))[upper_quartile])
    reached = breadth_first_order(whole, start, return_predecessors=False)[:_PEOPLE_REACHED]
    graph = graphs.among(whole, rng.permutation(reached)[:_USERS].astype(np.int64))
    people = graph.shape[0]
    ages = rng.integers(_YOUNGEST, _OLDEST, people, endpoint=True)
    positions = rng.uniform(0, _CITY_KM, (people, 2))
    truth = np.column_stack([ages, positions])

    epsilons = progress(_EPSILONS, "Experiment 1", len(_EPSILONS))
    first = [_utility(graph, truth, epsilon, events // len(_EPSILONS), rng) for epsilon in epsilons]
    flip_chances = progress(_FLIP_CHANCES, "Experiment 3", len(_FLIP_CHANCES))
    third = [_isolated(graph, truth, p, events // len(_FLIP_CHANCES), rng) for p in flip_chances]
    return {"experiment_1": first, "experiment_3": third}


def _utility(graph: Matrix, truth: Floats, epsilon: float, events: int, rng: Generator) -> dict[str, float]:
    """The share of invitations that reach someone who fits, when the server takes Laplace-noised values at their word.

    A device that screens shows only those, so what its owner sees has a utility of 1 at any ε.
    """
    row = {"epsilon": epsilon}
    for case, is_noised in _NOISED_COLUMNS.items():
        noise = np.where(is_noised, rng.laplace(0, _SENSITIVITY / epsilon, truth.shape), 0)
        reported = np.clip(truth + noise, _LOWEST, _HIGHEST)
        invitee_fits: dict[str, list[bool]] = {strategy: [] for strategy in paper.STRATEGIES}
        for _ in range(max(events // len(_NOISED_COLUMNS), 1)):
            requirements = _Requirements.drawn(rng)
            fits = requirements.are_met_by(truth)
            members, subgraph = _candidates(graph, requirements.are_met_by(reported), rng)
            for strategy, chosen in _invited(paper.core_before_perturbing(subgraph, MIN_FRIENDS, 0)).items():
                invitee_fits[strategy] += fits[members[chosen]].tolist()
        for strategy, outcomes in invitee_fits.items():
            row[f"{strategy}_{case}"] = _share(outcomes)
    return row


def _isolated(graph: Matrix, truth: Floats, p: float, events: int, rng: Generator) -> dict[str, float]:
    """The share of invitees from outside the k'-core, and how many of those the perturbed graph holds."""
    events = max(events, 1)
    invitee_was_isolated: dict[str, list[bool]] = {strategy: [] for strategy in paper.STRATEGIES}
    included = 0
    expected = 0.0
    for _ in range(events):
        _, subgraph = _candidates(graph, _Requirements.drawn(rng).are_met_by(truth), rng)
        core = paper.core_before_perturbing(subgraph, MIN_FRIENDS, p)
        was_isolated = graphs.degrees(core) == 0
        noisy = perturbed(core, p, rng)
        included += int(np.count_nonzero(was_isolated & (graphs.degrees(noisy) > 0)))
        expected += was_isolated.sum() * inclusion(p, len(was_isolated) - 1)
        for strategy, chosen in _invited(noisy).items():
            invitee_was_isolated[strategy] += was_isolated[chosen].tolist()
    shares = {strategy: _share(outcomes) for strategy, outcomes in invitee_was_isolated.items()}
    return {"p": p, **shares, "isolated_included": included / events, "expected": expected / events}


def _share(outcomes: list[bool]) -> float:
    return outcomes.count(True) / max(len(outcomes), 1)


def _candidates(graph: Matrix, qualifies: Bools, rng: Generator) -> tuple[Ints, Matrix]:
    """Someone as the organizer, followed by all who qualify, and the graph among them."""
    organizer = rng.integers(len(qualifies))
    members = np.append(organizer, np.flatnonzero(qualifies & (np.arange(len(qualifies)) != organizer)))
    return members, graphs.among(graph, members)


def _invited(graph: Matrix) -> dict[str, Ints]:
    return {name: pick(graph, paper.invitees(_SEATS, USUAL_RESPONSE_RATE)) for name, pick in paper.STRATEGIES.items()}
