"""Tian's experiments (§V) and ours, with every method on the same pairs."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from app.places.tree import PlaceTree
from app.ties.scoring import model
from app.ties.scoring.paper import Parameters, best_threshold
from client_sdk.tables import USER_ID, Column, Hints
from hereabouts_core.arrays import Floats, Ints, rank_in_run, run_starts
from hereabouts_tools.evaluation import tie_peers, training
from hereabouts_tools.evaluation.datasets import Dataset
from hereabouts_tools.evaluation.training import Trial
from hereabouts_tools.files.tables import read_table
from hereabouts_tools.terminal import say, step

Row = dict[str, Any]

_VENUE = Column("venue_id", "text", ("venue", "location_id", "place_id", "poi_id"), required=False)
_SWEEPS = {
    "alpha": (0.05, 0.1, 0.15, 0.25, 0.4),
    "beta": (0.05, 0.1, 0.15, 0.25, 0.4),
    "gamma": (0, 0.05, 0.15, 0.25, 0.4),
}
_PEOPLE_IN_A_SWEEP = 400


def venues(data: Dataset, checkins: Path | None, hints: Hints) -> Ints | None:
    """Each check-in's venue, or its position to about ten metres where the file names none."""
    if not find_spec("gensim"):
        say("Leaving out walk2friends, which needs the `peers` extra.")
        return None
    named = read_table(checkins, (USER_ID, _VENUE), hints)["venue_id"] if checkins else None
    if named is not None and not named.has_nulls():
        return named.rank("dense").to_numpy().astype(np.int64)
    return np.unique(np.round([data.checkins.lat, data.checkins.lon], 4), axis=1, return_inverse=True)[1]


def measure(trial: Trial, scores: Floats) -> Row:
    """Precision, recall and F are on one half of the people, at the other half's best threshold, both ways round."""
    truth, rng = trial.are_friends, np.random.default_rng(0)
    side = rng.random(trial.evidence.people) < 0.5
    halves, called = [side[trial.a] & side[trial.b], ~side[trial.a] & ~side[trial.b]], np.zeros(len(scores), dtype=bool)
    for chosen_on, applied_to in (halves, halves[::-1]):
        called |= applied_to & (scores >= best_threshold(scores[chosen_on], truth[chosen_on]))
    right, friends = (called & truth).sum(), (truth & (halves[0] | halves[1])).sum()

    person, both_ways = np.concatenate([trial.a, trial.b]), np.tile(truth, 2)
    order = np.lexsort((rng.random(len(person)), -np.tile(scores, 2), person))
    top_ten = order[rank_in_run(run_starts(person[order])) < 10]
    strangers = np.sort(scores[~truth])
    beaten = sum(np.searchsorted(strangers, scores[truth], side) for side in ("left", "right")) / 2
    return {
        "ap": model.average_precision(scores, truth),
        "hit_at_10": len(np.unique(person[top_ten[both_ways[top_ten]]])) / len(np.unique(person[both_ways])),
        "auc": float(np.mean(beaten) / len(strangers)),
        "precision": float(right / max(called.sum(), 1)),
        "recall": float(right / max(friends, 1)),
        "f": float(2 * right / max(called.sum() + friends, 1)),
    }


@dataclass(frozen=True)
class Study:
    data: Dataset
    places: PlaceTree
    seed: int
    use_shipped: bool

    def trial(self, k: int | None = None, *, told: float = 0, cloaked: bool = True) -> Trial:
        stays = self.data.stays(self.seed, k) if cloaked else self.data.unprotected_stays(self.seed, k)
        return training.trial(self.data, stays, self.places, self.seed, told=told, cloaked=cloaked)

    def ours(self, trial: Trial) -> Floats:
        if self.use_shipped:
            return model.probability(model.suited_to(trial.evidence), trial.features)
        return training.cross_validated(trial)

    def compare(self, venue: Ints | None) -> dict[str, Any]:
        cloaked, bare, half = self.trial(), self.trial(cloaked=False), self.trial(told=0.5)
        methods: list[tuple[str, str, Trial, Callable[[Trial], Floats]]] = [
            ("ours", "cloaks", cloaked, self.ours),
            ("Tian, weighted", "cloaks", cloaked, lambda each: tie_peers.tian(each, Parameters())),
            ("Tian, unweighted", "cloaks", cloaked, lambda each: tie_peers.tian(each, Parameters(gamma=0))),
            ("KSTCM-style", "cloaks", cloaked, tie_peers.kstcm),
            ("ours", "uncloaked check-ins", bare, self.ours),
            ("Tian, weighted", "uncloaked check-ins", bare, lambda each: tie_peers.tian(each, Parameters())),
            ("ours", "cloaks, half the friendships", half, self.ours),
            ("Adamic-Adar", "half the friendships", half, tie_peers.adamic_adar),
        ]
        if venue is not None:
            methods.insert(6, ("walk2friends", "raw venues", bare, lambda each: self._walk2friends(each, venue)))
        rows = []
        for name, sees, trial, method in methods:
            with step(f"{name}, on {sees}"):
                began, scores = time.perf_counter(), method(trial)
                rows.append(
                    {"method": name, "sees": sees, "seconds": time.perf_counter() - began, **measure(trial, scores)}
                )
        return {
            "data": self.data.name,
            "people": len(np.unique([cloaked.a, cloaked.b])),
            "share_of_pairs_who_are_friends": float(cloaked.are_friends.mean()),
            "our_weights": "shipped" if self.use_shipped else "cross-validated by user",
            "methods": rows,
        }

    def _walk2friends(self, trial: Trial, venue: Ints) -> Floats:
        vectors = tie_peers.walk2friends(self.data.checkins.person, venue, self.seed)
        people, (a, b) = np.unique([trial.a, trial.b], return_inverse=True)
        return np.asarray((vectors[people] @ vectors[people].T)[a, b])

    def sweep(self) -> dict[str, list[Row]]:
        """The paper's method as one thing at a time changes (its figures 9 and 10), on a sample of the people."""
        rows: dict[str, list[Row]] = {"k": []}
        with step("Varying k"):
            for k in (4, 6, 8, 10):
                trial = self.trial(k)
                sample, kept = _sample(trial)
                ours = {
                    f"our_{name}": value
                    for name, value in measure(sample, self.ours(trial)[kept]).items()
                    if name in ("ap", "f")
                }
                rows["k"].append({"k": k, **measure(sample, tie_peers.tian(sample, Parameters())), **ours})
        sample = _sample(self.trial())[0]
        for name, values in _SWEEPS.items():
            with step(f"Varying {name}"):
                settings = [(value, Parameters(**{name: value})) for value in values]  # type: ignore[arg-type]
                rows[name] = [
                    {name: value, **measure(sample, tie_peers.tian(sample, each))} for value, each in settings
                ]
        return rows


def _sample(trial: Trial) -> tuple[Trial, Ints]:
    people = np.random.default_rng(0).permutation(np.unique([trial.a, trial.b]))[:_PEOPLE_IN_A_SWEEP]
    kept = np.flatnonzero(np.isin(trial.a, people) & np.isin(trial.b, people))
    return replace(trial, a=trial.a[kept], b=trial.b[kept], are_friends=trial.are_friends[kept]), kept
