"""A simulated club on a friend graph: its members, its weekly events, and how each member would answer each event.

Every number here is an assumption about people. None is fitted to a result.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.sparse.csgraph import breadth_first_order, connected_components

from app import graphs
from app.events.selection.fit import allowed_values
from app.graphs import Matrix
from hereabouts_core.arrays import Bools, Floats, Ints
from hereabouts_core.default_schema import DEFAULT_SCHEMA
from hereabouts_core.limits import DAY, HOUR
from hereabouts_core.matching import requirements_in_bands
from hereabouts_tools.evaluation.simulation import sample_many
from hereabouts_tools.simulation.population import draw_people

Behaviour = Literal["realistic", "habitual", "eager"]

MEMBERS = 2000
MEAN_FRIENDS = 5
MIN_FRIENDS = 2
_MEAN_FRIENDS_TOLERANCE = 0.25
_MOST_SAMPLES = 20
_WIDENING = 1.03
"""Each try at a club draws from this many times as many people as the last."""


class WeeklyEvent(NamedTuple):
    title: str
    capacity: int
    requirements: dict[str, str]


WEEKLY_EVENTS = (
    WeeklyEvent("Club outing", 30, {"activity": "running,cycling"}),
    WeeklyEvent("Hike", 20, {"activity": "hiking", "age": "25-49"}),
    WeeklyEvent("Swim", 10, {"activity": "swimming", "age": "25-49"}),
    WeeklyEvent("Fast ride", 10, {"activity": "cycling", "age": "20-39", "level": "intermediate+"}),
)
"""About 65%, 29%, 13% and 12% of the members fit them."""

# Realistic: each answer to an event that is shown is drawn afresh, so nobody is keener than anyone else.
_ACCEPTS = 0.25
_DECLINES = 0.10
_LATE_SHARE = 1 / 3
_MEAN_PROMPT_DELAY = 6 * HOUR
_MEAN_LATE_DELAY = 2 * DAY
# Habitual: the same on average, but each member has a lasting rate of accepting, drawn from a beta distribution.
_HABIT_CONCENTRATION = 2
"""The sum of its parameters. A member's answers to two events then have a correlation of one third."""
# Eager: most accept, and within hours.
_LEAST_EAGER_RATE = 0.6
_MEAN_EAGER_DELAY = HOUR

_MEAN_TIME_TO_THE_BOARD = 7 * DAY
"""Members look at the board at random, once a week on average, so 63% do while an event is open."""
_UNDECLARED_SHARE = 0.3
"""Of the friendships, in the settings that measure what likely ties add."""


@dataclass(frozen=True)
class Occasion:
    """One week's holding of an event. Each array has an entry for each member, and is the same in every setting."""

    week: int
    event: WeeklyEvent
    organizer: int
    fits: Bools
    would_accept: Bools
    would_decline: Bools
    delay: Floats
    """From an invitation to its reply, in seconds."""
    reads_board_after: Floats
    """From the opening."""


@dataclass(frozen=True)
class Club:
    people: Ints
    """Each member's number in the whole graph."""
    friends: Matrix
    partly_declared: Matrix
    reported: dict[str, Bools]
    """For each field, members by the values that their noised reports name."""
    caution: Floats
    """From 0 to 1. Where a share of the members reply with a condition, they are those below that share."""
    occasions: list[Occasion]


def draw_club(graph: Matrix, events: int, behaviour: Behaviour, rng: Generator) -> Club:
    people = _draw_members(graph, rng)
    friends = graphs.among(graph, people)
    size = len(people)
    truths = draw_people(size, rng).truths()
    reported = {name: sample_many(DEFAULT_SCHEMA.channel("balanced", name), held, rng) for name, held in truths.items()}
    one, other = graphs.edges(friends)
    is_declared = rng.random(len(one)) >= _UNDECLARED_SHARE
    partly_declared = graphs.undirected(one[is_declared], other[is_declared], size)
    caution = rng.random(size)

    fits = [_who_fits(event, truths) for event in WEEKLY_EVENTS]
    organizers = [_draw_organizer(friends, each, rng) for each in fits]
    accept_rate = _accept_rates(behaviour, size, rng)
    occasions = []
    for number in range(events):
        week, kind = divmod(number, len(WEEKLY_EVENTS))
        can_answer = fits[kind] & (np.arange(size) != organizers[kind])
        would_accept = can_answer & (rng.random(size) < accept_rate)
        occasion = Occasion(
            week=week,
            event=WEEKLY_EVENTS[kind],
            organizer=organizers[kind],
            fits=fits[kind],
            would_accept=would_accept,
            would_decline=can_answer & ~would_accept & (rng.random(size) < _DECLINES / (1 - _ACCEPTS)),
            delay=_delays(behaviour, size, rng),
            reads_board_after=rng.exponential(_MEAN_TIME_TO_THE_BOARD, size),
        )
        occasions.append(occasion)
    return Club(people, friends, partly_declared, reported, caution, occasions)


def _draw_members(graph: Matrix, rng: Generator) -> Ints:
    """The first sample that has about `MEAN_FRIENDS`, or else the nearest. A small graph is taken whole."""
    if graph.shape[0] <= MEMBERS:
        return np.arange(graph.shape[0])
    samples = []
    misses = []
    for _ in range(_MOST_SAMPLES):
        samples.append(_sample_around_someone(graph, rng))
        misses.append(abs(_mean_friends(graph, samples[-1]) - MEAN_FRIENDS))
        if misses[-1] <= _MEAN_FRIENDS_TOLERANCE:
            break
    return samples[int(np.argmin(misses))]


def _mean_friends(graph: Matrix, members: Ints) -> float:
    return float(graphs.degrees(graphs.among(graph, members)).mean())


def _sample_around_someone(graph: Matrix, rng: Generator) -> Ints:
    """A random sample from a circle around a random person, widened until members have `MEAN_FRIENDS` or fewer.

    The circle follows a breadth-first search of the largest component.
    """
    _, component = connected_components(graph, directed=False)
    start = int(rng.choice(np.flatnonzero(component == np.bincount(component).argmax())))
    connected = breadth_first_order(graph, start, return_predecessors=False)
    nearest_first = np.append(connected, np.flatnonzero(component != component[start]))
    lot = rng.random(len(nearest_first))
    circle = MEMBERS
    while True:
        members = np.sort(nearest_first[np.argsort(lot[:circle])[:MEMBERS]]).astype(np.int64)
        if circle >= len(nearest_first) or _mean_friends(graph, members) <= MEAN_FRIENDS:
            return members
        circle = round(circle * _WIDENING)


def _who_fits(event: WeeklyEvent, truths: dict[str, Bools]) -> Bools:
    requirements = requirements_in_bands(DEFAULT_SCHEMA, event.requirements)
    by_field = [
        truths[name][:, allowed_values(name, DEFAULT_SCHEMA.fields[name], requirements)].any(axis=1)
        for name in requirements
    ]
    return np.asarray(np.all(by_field, axis=0))


def _draw_organizer(friends: Matrix, fits: Bools, rng: Generator) -> int:
    """Anyone with a friend who fits."""
    possible = np.flatnonzero(friends @ fits.astype(np.float32))
    return int(rng.choice(possible if len(possible) else len(fits)))


def _accept_rates(behaviour: Behaviour, size: int, rng: Generator) -> Floats:
    if behaviour == "eager":
        return rng.uniform(_LEAST_EAGER_RATE, 1, size)
    if behaviour == "habitual":
        return rng.beta(_HABIT_CONCENTRATION * _ACCEPTS, _HABIT_CONCENTRATION * (1 - _ACCEPTS), size)
    return np.full(size, _ACCEPTS)


def _delays(behaviour: Behaviour, size: int, rng: Generator) -> Floats:
    if behaviour == "eager":
        return rng.exponential(_MEAN_EAGER_DELAY, size)
    return rng.exponential(np.where(rng.random(size) < _LATE_SHARE, _MEAN_LATE_DELAY, _MEAN_PROMPT_DELAY))
