"""Tian's experiments (§V) and ours, with every method on the same pairs."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from app.places.tree import PlaceTree
from app.ties.scoring import model
from app.ties.scoring.paper import Parameters
from client_sdk.tables import USER_ID, Column, Hints
from hereabouts_core.arrays import Floats, Ints
from hereabouts_tools.evaluation import tie_peers, training
from hereabouts_tools.evaluation.datasets import Dataset
from hereabouts_tools.evaluation.tie_metrics import measure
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
_SWEPT_KS = (4, 6, 8, 10)
_PEOPLE_IN_A_SWEEP = 400
_VENUE_DECIMALS = 4
"""Of a degree: about ten metres."""


def venues(data: Dataset, checkins: Path | None, hints: Hints) -> Ints | None:
    """Each check-in's venue, or its position to about ten metres where the file names none."""
    if not find_spec("gensim"):
        say("Leaving out walk2friends, which needs the `peers` extra.")
        return None
    if checkins:
        named = read_table(checkins, (USER_ID, _VENUE), hints)["venue_id"]
        if not named.has_nulls():
            return named.rank("dense").to_numpy().astype(np.int64)
    positions = np.round([data.checkins.lat, data.checkins.lon], _VENUE_DECIMALS)
    _, venue = np.unique(positions, axis=1, return_inverse=True)
    return venue


class _Run(NamedTuple):
    method: str
    sees: str
    trial: Trial
    score: Callable[[Trial], Floats]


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
        """Every method's figures. walk2friends runs only if it is given each check-in's venue."""
        cloaked = self.trial()
        uncloaked = self.trial(cloaked=False)
        half_told = self.trial(told=0.5)
        tian = partial(tie_peers.tian, parameters=Parameters())
        unweighted_tian = partial(tie_peers.tian, parameters=Parameters(gamma=0))
        runs = [
            _Run("ours", "cloaks", cloaked, self.ours),
            _Run("Tian, weighted", "cloaks", cloaked, tian),
            _Run("Tian, unweighted", "cloaks", cloaked, unweighted_tian),
            _Run("KSTCM-style", "cloaks", cloaked, tie_peers.kstcm),
            _Run("ours", "uncloaked check-ins", uncloaked, self.ours),
            _Run("Tian, weighted", "uncloaked check-ins", uncloaked, tian),
        ]
        if venue is not None:
            runs.append(_Run("walk2friends", "raw venues", uncloaked, partial(self._walk2friends, venue=venue)))
        runs.append(_Run("ours", "cloaks, half the friendships", half_told, self.ours))
        runs.append(_Run("Adamic-Adar", "half the friendships", half_told, tie_peers.adamic_adar))
        return {
            "data": self.data.name,
            "people": len(np.unique([cloaked.a, cloaked.b])),
            "share_of_pairs_who_are_friends": float(cloaked.are_friends.mean()),
            "our_weights": "shipped" if self.use_shipped else "cross-validated by user",
            "methods": [_timed_figures(run) for run in runs],
        }

    def _walk2friends(self, trial: Trial, venue: Ints) -> Floats:
        vectors = tie_peers.walk2friends(self.data.checkins.person, venue, self.seed)
        people, a, b = trial.renumbered()
        cosines = vectors[people] @ vectors[people].T
        return np.asarray(cosines[a, b])

    def sweep(self) -> dict[str, list[Row]]:
        """The paper's method as one thing at a time changes (its figures 9 and 10), on a sample of the people."""
        rows = {}
        with step("Varying k"):
            rows["k"] = [self._figures_at_k(k) for k in _SWEPT_KS]
        sample, _ = _sample(self.trial())
        for name, values in _SWEEPS.items():
            with step(f"Varying {name}"):
                rows[name] = [_figures_at_parameter(sample, name, value) for value in values]
        return rows

    def _figures_at_k(self, k: int) -> Row:
        trial = self.trial(k)
        sample, sampled_pairs = _sample(trial)
        our_figures = measure(sample, self.ours(trial)[sampled_pairs])
        tian_figures = measure(sample, tie_peers.tian(sample, Parameters()))
        return {"k": k, **tian_figures, "our_ap": our_figures["ap"], "our_f": our_figures["f"]}


def _timed_figures(run: _Run) -> Row:
    with step(f"{run.method}, on {run.sees}"):
        began = time.perf_counter()
        scores = run.score(run.trial)
        seconds = time.perf_counter() - began
        return {"method": run.method, "sees": run.sees, "seconds": seconds, **measure(run.trial, scores)}


def _figures_at_parameter(sample: Trial, name: str, value: float) -> Row:
    setting: dict[str, Any] = {name: value}
    return setting | measure(sample, tie_peers.tian(sample, Parameters(**setting)))


def _sample(trial: Trial) -> tuple[Trial, Ints]:
    """The trial among some of its people, and the numbers of the pairs that are left."""
    people = np.random.default_rng(0).permutation(np.unique([trial.a, trial.b]))[:_PEOPLE_IN_A_SWEEP]
    pairs = np.flatnonzero(np.isin(trial.a, people) & np.isin(trial.b, people))
    return replace(trial, a=trial.a[pairs], b=trial.b[pairs], are_friends=trial.are_friends[pairs]), pairs
