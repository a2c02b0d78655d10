"""The three strategies on one friend graph, with the same reports, screening and responses."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator

from app import graphs
from app.events import choosing
from app.events.fit import USUAL_RESPONSE_RATE, chance_of_fitting
from app.events.waves import MOST_WAVES
from app.graphs import Matrix
from client_sdk.tables import Hints
from hereabouts_core.arrays import Bools, Floats, Ints
from hereabouts_core.default_schema import ACTIVITIES, AGES, DEFAULT_SCHEMA, FIELDS, LEVELS
from hereabouts_tools.evaluation import simulation
from hereabouts_tools.files import formats
from hereabouts_tools.simulation.population import draw_people
from hereabouts_tools.terminal import Failure, progress

SEATS, MIN_FRIENDS = 10, 2
STRATEGIES = ("waves", "greedy", "k-core")
QUALIFYING = (0.02, 0.05, 0.2)


@dataclass(frozen=True)
class Outcome:
    attendees: Ints
    invited: int
    turned_away: int


def read_graph(path: Path | None, hints: Hints, seed: int) -> tuple[list[str], Matrix]:
    if path is None:
        import networkx as nx

        a, b = np.array(nx.powerlaw_cluster_graph(20_000, 5, 0.8, seed=seed).edges).T
        # A grown graph has no leaves, as a real one does, until many of its edges are taken away.
        kept = (
            np.random.default_rng(seed).random(len(a))
            < np.random.default_rng(seed).random(20_000)[np.maximum(a, b)] ** 0.5
        )
        return [str(each) for each in range(20_000)], graphs.undirected(a[kept], b[kept], 20_000)
    pairs = formats.read_friends(path, hints)
    ids = pl.concat(pairs.get_columns()).unique().sort()
    if len(ids) < 200:
        raise Failure(f"{path.name}: the comparison needs at least 200 people")
    return ids.to_list(), graphs.undirected(
        formats.numbers(pairs["user_a"], ids), formats.numbers(pairs["user_b"], ids), len(ids)
    )


def draw_requirements(truths: dict[str, Bools], share: float, rng: Generator) -> tuple[dict[str, list[str]], Bools]:
    """An age range, an activity and a range of levels that about this share of people meet, and who does."""
    shares = {name: held[:5000].mean(axis=0) for name, held in truths.items()}
    while True:
        youngest, oldest = np.sort(rng.choice(len(AGES) + 1, 2, replace=False))
        lowest, highest = np.sort(rng.choice(4, 2, replace=False))
        activity = rng.integers(len(ACTIVITIES))
        allowed = {
            "age": slice(youngest, oldest),
            "activity": slice(activity, activity + 1),
            "level": slice(lowest, highest),
        }
        expected = np.prod([shares[name][part].sum() for name, part in allowed.items()])
        if highest - lowest < len(LEVELS) and abs(expected / share - 1) < 0.15:
            fits = np.all([truths[name][:, part].any(axis=1) for name, part in allowed.items()], axis=0)
            if fits.any():
                return {name: FIELDS[name].values[part] for name, part in allowed.items()}, fits


def hold_event(
    graph: Matrix, fit: Floats, would_accept: Bools, organizer: int, plan: choosing.Plan, rng: Generator
) -> Outcome:
    """Each wave is answered before the next. The server knows the usual response rate, not each person's."""
    everyone, attending, turned_away = np.ones(len(fit), dtype=bool), [organizer], 0
    members = choosing.Members(
        graph, graph, fit, np.full(len(fit), USUAL_RESPONSE_RATE), everyone, np.zeros(len(fit), dtype=np.int64)
    )
    for waves_left in reversed(range(MOST_WAVES if plan.strategy == "waves" else 1)):
        if free := plan.capacity + 1 - len(attending):
            invitees = choosing.choose(members, plan, np.array(attending), waves_left, rng)
            members.may_be_invited[invitees] = False
            accepting = rng.permutation(invitees[would_accept[invitees]]).tolist()
            attending, turned_away = attending + accepting[:free], turned_away + len(accepting[free:])
    return Outcome(np.array(attending[1:], dtype=np.int64), int((~members.may_be_invited).sum()), turned_away)


def compare(ids: list[str], graph: Matrix, events: int, newcomer_share: float, seed: int) -> dict[str, Any]:
    rng, people = np.random.default_rng(seed), len(ids)
    truths, response_rate = draw_people(people, rng).truths(), rng.uniform(0.6, 1, people)
    population = simulation.population(DEFAULT_SCHEMA, simulation.noised(DEFAULT_SCHEMA, truths, rng))
    is_new, rows = choosing.newcomers(graph, MIN_FRIENDS), []
    listed: dict[bool, list[dict[str, Any]]] = {True: [], False: []}
    for number in progress(range(events), "Holding events", events):
        qualifying = QUALIFYING[number % len(QUALIFYING)]
        requirements, fits = draw_requirements(truths, qualifying, rng)
        organizer = int(rng.choice(np.flatnonzero(graph @ fits.astype(np.float32))))
        would_accept, rounding = fits & (rng.random(people) < response_rate), rng.random()
        for noised, fit in ((True, chance_of_fitting(population, requirements)), (False, fits.astype(float))):
            attendees = {}
            for strategy in STRATEGIES:
                plan = choosing.Plan(strategy, SEATS, MIN_FRIENDS, newcomer_share, rounding)
                outcome = hold_event(graph, fit, would_accept, organizer, plan, rng)
                friends_there = graphs.degrees(graphs.among(graph, np.append(organizer, outcome.attendees)))
                attendees[strategy] = [ids[each] for each in outcome.attendees.tolist()]
                rows.append(
                    {
                        **{"noise": noised, "strategy": strategy, "qualifying": qualifying},
                        "good_seats": int((friends_there[1:] >= MIN_FRIENDS).sum()) / SEATS,
                        "filled": len(outcome.attendees) / SEATS,
                        "newcomer_seats": int(is_new[outcome.attendees].sum()) / SEATS,
                        "organizer_has_a_friend": float(friends_there[0] > 0),
                        **{"turned_away": outcome.turned_away, "invited": outcome.invited},
                    }
                )
            about = {"organizer": ids[organizer], "requirements": requirements, "qualifying": float(fits.mean())}
            listed[noised].append({**about, "attendees": attendees})
    return {"people": people, "capacity": SEATS, "min_friends": MIN_FRIENDS, **_summary(pl.DataFrame(rows))} | {
        "events": listed[True],
        "events_without_noise": listed[False],
    }


def _summary(rows: pl.DataFrame) -> dict[str, Any]:
    means = rows.drop("qualifying").group_by("noise", "strategy", maintain_order=True).mean()
    by_share = rows.pivot("strategy", index=["noise", "qualifying"], values="good_seats", aggregate_function="mean")

    def by_strategy(figure: str, noised: bool) -> dict[str, float]:
        return dict(means.filter(noise=noised).select("strategy", figure).iter_rows())

    return {
        "good_seats": by_strategy("good_seats", True),
        "good_seats_without_noise": by_strategy("good_seats", False),
        "turned_away": by_strategy("turned_away", True),
        "strategies": means.to_dicts(),
        "good_seats_by_share_qualifying": by_share.sort("noise", "qualifying", descending=[True, False]).to_dicts(),
    }
