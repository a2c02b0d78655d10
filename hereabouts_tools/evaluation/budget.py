"""The default split of ε beside its neighbours, each of which moves a quarter from one field to another."""

from itertools import permutations
from typing import Any

import numpy as np
from numpy.random import Generator

from app.events.fit import chance_of_fitting
from hereabouts_core.arrays import Bools
from hereabouts_core.default_schema import BALANCED, FIELDS
from hereabouts_core.profiles import AREA, Noise, ProfileSchema
from hereabouts_tools.evaluation import simulation
from hereabouts_tools.evaluation.invitations import draw_requirements
from hereabouts_tools.simulation.population import draw_people, one_hot
from hereabouts_tools.terminal import progress

_PEOPLE, _EVENTS, _STEP = 40_000, 120, 0.25
_ASKED = {"sex": 0.15, "free_time": 0.4, AREA: 0.4}
"""The assumed share of events that require each field, beside age, activity and level."""

Event = dict[str, list[str]]


def evaluate(seed: int, around: dict[str, float] = BALANCED) -> list[dict[str, Any]]:
    """Best first, by the product of count error and invitations for each fitting invitee, relative to the default's."""
    rng = np.random.default_rng(seed)
    people = draw_people(_PEOPLE, rng)
    others = {
        "sex": 1 - people.female,
        "free_time": people.free_times,
        AREA: rng.binomial(15, 0.4, _PEOPLE),
    }
    truths = people.truths() | {name: one_hot(values, len(FIELDS[name].values)) for name, values in others.items()}
    events = [_event(truths, rng) for _ in range(_EVENTS)]
    moves = permutations(around.keys() - {"age"}, 2)
    splits = [
        around,
        *(around | {a: around[a] - _STEP, b: around[b] + _STEP} for a, b in sorted(moves) if around[a] > _STEP),
    ]
    rows = [
        {**split, **_measure(split, truths, events, seed)} for split in progress(splits, "Trying splits", len(splits))
    ]
    for row in rows:
        row["cost"] = (
            row["count_error"] / rows[0]["count_error"] * row["invitations_per_fit"] / rows[0]["invitations_per_fit"]
        )
    return sorted(rows, key=lambda row: row["cost"])


def _event(truths: dict[str, Bools], rng: Generator) -> Event:
    requirements = draw_requirements(truths, rng.choice([0.05, 0.2]), rng)[0]
    for name in (name for name, share in _ASKED.items() if rng.random() < share):
        first = int(truths[name][rng.integers(_PEOPLE)].argmax())
        allowed = slice(first, first + (3 if name == AREA else 1))
        requirements[name] = FIELDS[name].values[allowed]
    return requirements


def _measure(split: dict[str, float], truths: dict[str, Bools], events: list[Event], seed: int) -> dict[str, float]:
    """Both figures are geometric means: of the margin on a single value's count, and over events' best tenth."""
    schema = ProfileSchema(
        fields=FIELDS, presets={"balanced": {name: Noise(epsilon=each) for name, each in split.items()}}
    )
    population = simulation.population(schema, simulation.noised(schema, truths, np.random.default_rng(seed)))
    margins = [np.mean([each.high - each.value for each in population.histogram(name)]) for name in FIELDS]
    precisions = []
    for requirements in events:
        chance = chance_of_fitting(population, requirements)
        precisions.append(np.partition(chance, -_PEOPLE // 10)[-_PEOPLE // 10 :].mean())
    return {
        "count_error": float(np.exp(np.log(margins).mean())),
        "invitations_per_fit": float(np.exp(-np.log(precisions).mean())),
    }
