"""The three strategies on one friend graph, with the same reports, screening and responses."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator

from app import graphs
from app.events import choosing
from app.events.fit import chance_of_fitting
from app.events.responses import USUAL_RESPONSE_RATE
from app.events.waves import MOST_WAVES
from app.graphs import Matrix
from client_sdk.tables import Hints
from hereabouts_core.arrays import Bools, Floats, Ints
from hereabouts_core.default_schema import ACTIVITIES, AGES, DEFAULT_SCHEMA, FIELDS, LEVELS
from hereabouts_tools.evaluation import simulation
from hereabouts_tools.files import formats
from hereabouts_tools.simulation.population import draw_people
from hereabouts_tools.terminal import Failure, progress

SEATS = 10
MIN_FRIENDS = 2
STRATEGIES = ("waves", "greedy", "k-core")
QUALIFYING = (0.02, 0.05, 0.2)
"""The share of people who meet an event's requirements. Events take these in turn."""

_FEWEST_PEOPLE = 200
_LOWEST_RESPONSE_RATE = 0.6
_PEOPLE_FOR_A_SHARE = 5000
_SHARE_TOLERANCE = 0.15

# The simulated graph is Holme and Kim's: it has hubs, and many triangles.
_SIMULATED_PEOPLE = 20_000
_EDGES_A_NEW_NODE = 5
_CHANCE_OF_A_TRIANGLE = 0.8


@dataclass(frozen=True)
class Outcome:
    attendees: Ints
    invited: int
    turned_away: int


def read_graph(path: Path | None, hints: Hints, seed: int) -> tuple[list[str], Matrix]:
    if path is None:
        return [str(number) for number in range(_SIMULATED_PEOPLE)], _simulated_graph(seed)
    pairs = formats.read_friends(path, hints)
    ids = pl.concat(pairs.get_columns()).unique().sort()
    if len(ids) < _FEWEST_PEOPLE:
        raise Failure(f"{path.name}: the comparison needs at least {_FEWEST_PEOPLE} people")
    return ids.to_list(), graphs.undirected(
        formats.numbers(pairs["user_a"], ids), formats.numbers(pairs["user_b"], ids), len(ids)
    )


def _simulated_graph(seed: int) -> Matrix:
    import networkx as nx

    grown = nx.powerlaw_cluster_graph(_SIMULATED_PEOPLE, _EDGES_A_NEW_NODE, _CHANCE_OF_A_TRIANGLE, seed=seed)
    a, b = np.array(grown.edges).T
    # A grown graph has no leaves, as a real one does, until many of its edges are taken away.
    # Each person has a chance of keeping the edges with which they joined.
    chance_of_keeping = np.sqrt(np.random.default_rng(seed).random(_SIMULATED_PEOPLE))
    survives = np.random.default_rng(seed).random(len(a)) < chance_of_keeping[np.maximum(a, b)]
    return graphs.undirected(a[survives], b[survives], _SIMULATED_PEOPLE)


def draw_requirements(truths: dict[str, Bools], share: float, rng: Generator) -> tuple[dict[str, list[str]], Bools]:
    """An age range, an activity and a range of levels that about this share of people meet, and who does."""
    shares = {name: held[:_PEOPLE_FOR_A_SHARE].mean(axis=0) for name, held in truths.items()}
    while True:
        youngest, oldest = np.sort(rng.choice(len(AGES) + 1, 2, replace=False))
        lowest, highest = np.sort(rng.choice(len(LEVELS) + 1, 2, replace=False))
        activity = rng.integers(len(ACTIVITIES))
        allowed = {
            "age": slice(youngest, oldest),
            "activity": slice(activity, activity + 1),
            "level": slice(lowest, highest),
        }
        expected = np.prod([shares[name][part].sum() for name, part in allowed.items()])
        excludes_a_level = highest - lowest < len(LEVELS)
        if excludes_a_level and abs(expected / share - 1) < _SHARE_TOLERANCE:
            fits = np.all([truths[name][:, part].any(axis=1) for name, part in allowed.items()], axis=0)
            if fits.any():
                return {name: FIELDS[name].values[part] for name, part in allowed.items()}, fits


def hold_event(
    graph: Matrix, fit: Floats, would_accept: Bools, organizer: int, plan: choosing.Plan, rng: Generator
) -> Outcome:
    """Each wave is answered before the next. The server knows the usual response rate, not each person's."""
    members = choosing.Members(
        friends=graph,
        acquaintances=graph,
        fit=fit,
        response_rate=np.full(len(fit), USUAL_RESPONSE_RATE),
        may_be_invited=np.ones(len(fit), dtype=bool),
        accepted_before=np.zeros(len(fit), dtype=np.int64),
    )
    attendees: list[int] = []
    turned_away = 0
    waves = MOST_WAVES if plan.strategy == "waves" else 1
    for waves_left in reversed(range(waves)):
        free_seats = plan.capacity - len(attendees)
        if not free_seats:
            break
        invitees = choosing.choose(members, plan, np.array([organizer, *attendees]), waves_left, rng)
        members.may_be_invited[invitees] = False
        accepting = rng.permutation(invitees[would_accept[invitees]]).tolist()
        attendees += accepting[:free_seats]
        turned_away += len(accepting[free_seats:])
    invited = int(np.count_nonzero(~members.may_be_invited))
    return Outcome(np.array(attendees, dtype=np.int64), invited, turned_away)


def compare(ids: list[str], graph: Matrix, events: int, newcomer_share: float, seed: int) -> dict[str, Any]:
    """Hold each event under every strategy, once on noised reports and once on the true profiles."""
    rng = np.random.default_rng(seed)
    people = len(ids)
    truths = draw_people(people, rng).truths()
    response_rate = rng.uniform(_LOWEST_RESPONSE_RATE, 1, people)
    population = simulation.population(DEFAULT_SCHEMA, simulation.noised(DEFAULT_SCHEMA, truths, rng))
    is_newcomer = choosing.newcomers(graph, MIN_FRIENDS)
    rows = []
    events_by_noise: dict[bool, list[dict[str, Any]]] = {True: [], False: []}
    for number in progress(range(events), "Holding events", events):
        qualifying = QUALIFYING[number % len(QUALIFYING)]
        requirements, fits = draw_requirements(truths, qualifying, rng)
        friends_who_fit = graph @ fits.astype(np.float32)
        organizer = int(rng.choice(np.flatnonzero(friends_who_fit)))
        would_accept = fits & (rng.random(people) < response_rate)
        rounding = rng.random()
        about = {"organizer": ids[organizer], "requirements": requirements, "qualifying": float(fits.mean())}
        fit_by_noise = {True: chance_of_fitting(population, requirements), False: np.where(fits, 1.0, 0.0)}
        for is_noised, fit in fit_by_noise.items():
            attendees = {}
            for strategy in STRATEGIES:
                plan = choosing.Plan(strategy, SEATS, MIN_FRIENDS, newcomer_share, rounding)
                outcome = hold_event(graph, fit, would_accept, organizer, plan, rng)
                attendees[strategy] = [ids[person] for person in outcome.attendees.tolist()]
                setting = {"noise": is_noised, "strategy": strategy, "qualifying": qualifying}
                rows.append(setting | _figures(graph, organizer, outcome, is_newcomer))
            events_by_noise[is_noised].append(about | {"attendees": attendees})
    return {
        "people": people,
        "capacity": SEATS,
        "min_friends": MIN_FRIENDS,
        **_summary(pl.DataFrame(rows)),
        "events": events_by_noise[True],
        "events_without_noise": events_by_noise[False],
    }


def _figures(graph: Matrix, organizer: int, outcome: Outcome, is_newcomer: Bools) -> dict[str, float]:
    """A good seat is taken by someone who has enough friends there."""
    friends_there = graphs.degrees(graphs.among(graph, np.append(organizer, outcome.attendees)))
    friends_of_organizer = friends_there[0]
    friends_of_attendees = friends_there[1:]
    return {
        "good_seats": int(np.count_nonzero(friends_of_attendees >= MIN_FRIENDS)) / SEATS,
        "filled": len(outcome.attendees) / SEATS,
        "newcomer_seats": int(np.count_nonzero(is_newcomer[outcome.attendees])) / SEATS,
        "organizer_has_a_friend": 1.0 if friends_of_organizer else 0.0,
        "turned_away": outcome.turned_away,
        "invited": outcome.invited,
    }


def _summary(rows: pl.DataFrame) -> dict[str, Any]:
    means = rows.drop("qualifying").group_by("noise", "strategy", maintain_order=True).mean()
    by_share = rows.pivot("strategy", index=["noise", "qualifying"], values="good_seats", aggregate_function="mean")

    def by_strategy(figure: str, *, noised: bool) -> dict[str, float]:
        return dict(means.filter(noise=noised).select("strategy", figure).iter_rows())

    return {
        "good_seats": by_strategy("good_seats", noised=True),
        "good_seats_without_noise": by_strategy("good_seats", noised=False),
        "turned_away": by_strategy("turned_away", noised=True),
        "strategies": means.to_dicts(),
        "good_seats_by_share_qualifying": by_share.sort("noise", "qualifying", descending=[True, False]).to_dicts(),
    }
