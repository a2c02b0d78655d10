"""Tong's Experiment 2: eleven five-year counts of ages 15 to 70, by their mean absolute percentage error."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from app.stats import queries
from app.stats.batching import BATCH
from client_sdk.tables import Column
from hereabouts_core.arrays import Floats, Ints
from hereabouts_core.default_schema import AGES, DEFAULT_SCHEMA, FIELDS
from hereabouts_core.profiles import Noise, ProfileSchema
from hereabouts_tools.evaluation import simulation
from hereabouts_tools.files.tables import read_table
from hereabouts_tools.simulation.population import age_band, draw_people, one_hot
from hereabouts_tools.terminal import Failure, progress, say

_YOUNGEST, _OLDEST, _COUNTS = 15, 70, 11
_USERS = 30_000


def evaluate(profiles: Path | None, trials: int, with_peers: bool, seed: int) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    ages = (
        read_table(profiles, [Column("age", "integer")])["age"].to_numpy() if profiles else draw_people(50_000, rng).age
    )
    if not len(ages := ages[(ages >= _YOUNGEST) & (ages <= _OLDEST)]):
        raise Failure(f"no age lies from {_YOUNGEST} to {_OLDEST}")
    if with_peers and not (with_peers := bool(find_spec("multi_freq_ldpy"))):
        say("Leaving out multi-freq-ldpy, which needs the `peers` extra.")
    settings = [
        *((each, _USERS) for each in (0.3, 0.5, 1, 2, 4)),
        *((2, each) for each in (300, 1000, 3000, 10_000, 100_000)),
    ]
    rows = [
        errors(ages, *each, trials, with_peers, rng) for each in progress(settings, "Measuring errors", len(settings))
    ]
    cases = progress(coverage_cases(ages, rng).items(), "Measuring coverage", 3)
    return {
        "ages": profiles.name if profiles else "simulated",
        "trials": trials,
        "by_epsilon": rows[:5],
        "by_users": sorted([*rows[5:], rows[3]], key=lambda row: row["users"]),
        "coverage": [{"case": name, **coverage(*case, 10 * trials, rng)} for name, case in cases],
    }


def errors(ages: Ints, epsilon: float, users: int, trials: int, with_peers: bool, rng: Generator) -> dict[str, Any]:
    schema = ProfileSchema(fields={"age": FIELDS["age"]}, presets={"balanced": {"age": Noise(epsilon=epsilon)}})
    found: dict[str, list[float]] = {}
    for _ in range(trials):
        sample = rng.choice(ages, users, replace=users > len(ages))
        band = age_band(sample)
        truth = np.bincount(band, minlength=len(AGES))[:_COUNTS]
        population = simulation.population(schema, simulation.noised(schema, {"age": one_hot(band, len(AGES))}, rng))
        estimates = {"paper": _papers_counting(sample, epsilon, rng), "ours": population.shares("age") * users}
        for name, estimate in (estimates | (_peers(band, epsilon) if with_peers else {})).items():
            found.setdefault(name, []).append(
                float(np.mean(np.abs(estimate[:_COUNTS] - truth)[truth > 0] / truth[truth > 0]))
            )
    means = {name: 100 * float(np.mean(each)) for name, each in found.items()}
    row = {"epsilon": epsilon, "users": users, "paper": means.pop("paper"), "ours": means.pop("ours")}
    return row | ({"best_peer": min(means.values()), "peer": min(means, key=means.__getitem__)} if means else {})


def _papers_counting(ages: Ints, epsilon: float, rng: Generator) -> Floats:
    """Add Laplace noise at the true sensitivity, and count the noised ages that fall in each range."""
    noised = ages + rng.laplace(0, (_OLDEST - _YOUNGEST) / epsilon, len(ages))
    return np.histogram(noised, np.arange(_YOUNGEST, _OLDEST + 1, 5) - 0.5)[0].astype(float)


def _peers(band: Ints, epsilon: float) -> dict[str, Floats]:
    from multi_freq_ldpy.pure_frequency_oracles import GRR, SS

    size, found = len(AGES), {}
    for name, module in (("GRR", GRR), ("SS", SS)):
        if name == "SS" and round(size / (np.exp(epsilon) + 1)) <= 1:
            continue  # with one pick it is GRR
        client = getattr(module, f"{name}_Client")
        reports = [client(each, size, float(epsilon)) for each in band.tolist()]
        for method in ("MI", "IBU"):
            found[f"{name} {method}"] = getattr(module, f"{name}_Aggregator_{method}")(reports, size, epsilon) * len(
                band
            )
    return found


def coverage_cases(ages: Ints, rng: Generator, users: int = 3000) -> dict[str, tuple[Ints, Ints | None]]:
    band = age_band(rng.choice(ages, users))
    spiky = rng.choice([1, 4, 9], users, p=[0.6, 0.3, 0.1])
    level = np.where(rng.random(users) < 0.95, np.digitize(band, [3, 6]), rng.integers(0, 3, users))
    return {"these ages": (band, None), "three ages only": (spiky, None), "level follows age": (band, level)}


def coverage(band: Ints, level: Ints | None, trials: int, rng: Generator) -> dict[str, float]:
    """How often each five-year count's published interval holds the truth, alone or for each level.

    Since the snapshot, as many people as can without the figures moving have all entered a count or all left it. Each
    count is given the worse of the two.
    """
    truths = {"age": one_hot(band, len(AGES))} | ({} if level is None else {"level": one_hot(level, 3)})
    truth = truths["age"].sum(axis=0) if level is None else (1 * truths["age"].T @ truths["level"]).ravel()
    pending = BATCH - 1
    truths_since = np.array([np.maximum(truth - pending, 0), truth + pending])
    held = np.zeros(truths_since.shape)
    for _ in range(trials):
        reports = simulation.noised(DEFAULT_SCHEMA, truths, rng)
        population = simulation.published(DEFAULT_SCHEMA, reports, rng)
        if level is None:
            estimates = population.histogram("age")
        else:
            estimates = [cell for row in population.table("age", "level") for cell in row]
        figures = map(queries.figure, estimates, queries.rounded_together(estimates))
        low, high = np.transpose([(each["low"], each["high"]) for each in figures])
        held += (low <= truths_since) & (truths_since <= high)
    covered = held.min(axis=0)
    return {
        "covered": covered.mean() / trials,
        "worst_count": covered.min() / trials,
        "best_count": covered.max() / trials,
    }
