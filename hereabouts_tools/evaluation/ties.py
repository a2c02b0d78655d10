"""Tian's experiments (§V) and ours, with every method on the same pairs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from app.places.tree import PlaceTree
from app.ties import store
from app.ties.scoring import model
from app.ties.scoring.paper import Parameters
from app.ties.scoring.scorer import Pairs, Scorer
from client_sdk.tables import USER_ID, Column, Hints
from hereabouts_core.arrays import Floats, Ints
from hereabouts_tools.evaluation import tie_metrics, tie_peers, training
from hereabouts_tools.evaluation.datasets import Dataset
from hereabouts_tools.evaluation.tie_metrics import measure
from hereabouts_tools.evaluation.training import Trial
from hereabouts_tools.files.tables import read_table
from hereabouts_tools.terminal import say, step

Row = dict[str, Any]

_HALF = 0.5
_PLAIN_SCORES: dict[str, Callable[[Trial], Floats]] = {
    "shared cloaks": tie_peers.shared_cloaks,
    "shared cloaks, by 1 / crowd": tie_peers.shared_cloaks_by_crowd,
    "shared cloaks, by IDF": tie_peers.shared_cloaks_by_idf,
    "shared cloaks, cosine": tie_peers.shared_cloaks_cosine,
    "KSTCM-style": tie_peers.kstcm,
}
_TIANS_SCORES: dict[str, Callable[[Trial], Floats]] = {
    "Tian, weighted": partial(tie_peers.tian, parameters=Parameters()),
    "Tian, unweighted": partial(tie_peers.tian, parameters=Parameters(gamma=0)),
}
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


@dataclass(frozen=True)
class Study:
    data: Dataset
    places: PlaceTree
    seed: int
    weights: model.Weights

    def trial(self, k: int | None = None, *, told: float = 0, cloaked: bool = True) -> Trial:
        stays = self.data.stays(self.seed, k) if cloaked else self.data.unprotected_stays(self.seed, k)
        return training.trial(self.data, stays, self.places, self.seed, told=told, cloaked=cloaked)

    def scorer(self, trial: Trial) -> Scorer:
        return Scorer(trial.evidence, trial.places, "default", shipped=self.weights)

    def ours(self, trial: Trial) -> Floats:
        return self.scorer(trial).score(trial.a, trial.b).score

    def compare(self, venue: Ints | None) -> dict[str, Any]:
        """Every method's figures. walk2friends runs only if it is given each check-in's venue."""
        cloaked = self.trial()
        uncloaked = self.trial(cloaked=False)
        half_told = self.trial(told=_HALF)
        without_own_places = training.trial(self.data, self.data.unprotected_stays(self.seed), self.places, self.seed)
        with_friends = "cloaks, half the friendships"
        rows = [self._our_row("cloaks", cloaked)]
        rows += [_row(name, "cloaks", cloaked, score) for name, score in (_PLAIN_SCORES | _TIANS_SCORES).items()]
        for sees, trial in (("cloaks without own places", without_own_places), ("uncloaked check-ins", uncloaked)):
            rows.append(self._our_row(sees, trial))
            rows += [_row(name, sees, trial, score) for name, score in _PLAIN_SCORES.items()]
        if venue is not None:
            rows.append(_row("walk2friends", "raw venues", cloaked, partial(self._walk2friends, venue=venue)))
        rows.append(self._our_row(with_friends, half_told))
        rows.append(_row("Adamic-Adar", "half the friendships", half_told, tie_peers.adamic_adar))
        rows.append(self._our_row("uncloaked, half the friendships", self.trial(told=_HALF, cloaked=False)))
        rows.append(_row("a perfect ranking", "cloaks", cloaked, lambda trial: trial.are_friends.astype(float)))
        return {
            "data": self.data.name,
            "people": len(np.unique([cloaked.a, cloaked.b])),
            "share_of_pairs_who_are_friends": float(cloaked.are_friends.mean()),
            "methods": rows,
            "calibration_from_cloaks": tie_metrics.calibration(cloaked, self.ours(cloaked)),
            "calibration_with_half_the_friendships": tie_metrics.calibration(half_told, self.ours(half_told)),
        }

    def _our_row(self, sees: str, trial: Trial) -> Row:
        """`served_hit_at_10` is of the service's suggestions, and `listed_ap` of `hereabouts ties` as it comes."""
        with step(f"ours, on {sees}"):
            scorer = self.scorer(trial)
            everyone = np.arange(trial.evidence.people)
            suggested = Pairs.joined([pairs for _, pairs in scorer.suggestions(everyone, everyone, store.LIST_LENGTH)])
            listed = Pairs.joined(list(scorer.best(store.LIST_LENGTH)))
            return {
                "method": "ours",
                "sees": sees,
                **measure(trial, scorer.score(trial.a, trial.b).score),
                "served_hit_at_10": tie_metrics.served_hit_rate(trial, suggested.top(tie_metrics.LIST_LENGTH)),
                "listed_ap": tie_metrics.average_precision(trial, tie_metrics.listed_scores(trial, listed)),
            }

    def variants(self) -> list[Row]:
        """Our AP beside the best plain score's and Adamic-Adar's, on smaller and sparser versions of the set."""
        half_told = training.variant_trials(self.data, self.places, self.seed, told=_HALF)
        rows = []
        for name, trial in training.variant_trials(self.data, self.places, self.seed, told=0).items():
            with step(f"The set, {name}"):
                row = {
                    "variant": name,
                    "ours": _ap(trial, self.ours),
                    "best_plain_score": max(_ap(trial, score) for score in _PLAIN_SCORES.values()),
                }
                if name in half_told:
                    row["ours_with_half_the_friendships"] = _ap(half_told[name], self.ours)
                    row["adamic_adar"] = _ap(half_told[name], tie_peers.adamic_adar)
                rows.append(row)
        return rows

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


def _row(method: str, sees: str, trial: Trial, score: Callable[[Trial], Floats]) -> Row:
    with step(f"{method}, on {sees}"):
        scores = score(trial)
        suggested = tie_metrics.suggestions_by(trial, scores, trial.may_be_suggested)
        served = tie_metrics.served_hit_rate(trial, suggested)
        return {"method": method, "sees": sees, **measure(trial, scores), "served_hit_at_10": served}


def _ap(trial: Trial, score: Callable[[Trial], Floats]) -> float:
    return tie_metrics.average_precision(trial, score(trial))


def _figures_at_parameter(sample: Trial, name: str, value: float) -> Row:
    setting: dict[str, Any] = {name: value}
    return setting | measure(sample, tie_peers.tian(sample, Parameters(**setting)))


def _sample(trial: Trial) -> tuple[Trial, Ints]:
    """The trial among some of its people, and the numbers of the pairs that are left."""
    people = np.random.default_rng(0).permutation(np.unique([trial.a, trial.b]))[:_PEOPLE_IN_A_SWEEP]
    pairs = np.flatnonzero(np.isin(trial.a, people) & np.isin(trial.b, people))
    return replace(trial, a=trial.a[pairs], b=trial.b[pairs], are_friends=trial.are_friends[pairs]), pairs
