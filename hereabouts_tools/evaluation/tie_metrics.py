"""How well scores tell friends from strangers. scikit-learn is the judge, so the product does not mark its own work."""

import numpy as np
from numpy.random import Generator
from sklearn.metrics import average_precision_score, precision_recall_fscore_support, roc_auc_score

from app.ties.scoring.paper import best_threshold
from hereabouts_core.arrays import Bools, Floats, rank_in_run, run_starts
from hereabouts_tools.evaluation.training import Trial

_LIST_LENGTH = 10


def measure(trial: Trial, scores: Floats) -> dict[str, float]:
    """Precision, recall and F are on one half of the people, at the other half's best threshold, both ways round."""
    rng = np.random.default_rng(0)
    is_judged, is_called_friends = _call_friends(trial, scores, rng)
    precision, recall, f_measure, _ = precision_recall_fscore_support(
        trial.are_friends[is_judged], is_called_friends[is_judged], average="binary", zero_division=0
    )
    return {
        "ap": float(average_precision_score(trial.are_friends, scores)),
        "hit_at_10": _hit_rate(trial, scores, rng),
        "auc": float(roc_auc_score(trial.are_friends, scores)),
        "precision": float(precision),
        "recall": float(recall),
        "f": float(f_measure),
    }


def _call_friends(trial: Trial, scores: Floats, rng: Generator) -> tuple[Bools, Bools]:
    """Which pairs lie within one half of the people, and which of those reach the other half's threshold."""
    is_in_first_half = rng.random(trial.evidence.people) < 0.5
    first_half = is_in_first_half[trial.a] & is_in_first_half[trial.b]
    second_half = ~is_in_first_half[trial.a] & ~is_in_first_half[trial.b]
    is_called_friends = np.zeros(len(scores), dtype=bool)
    for chosen_on, applied_to in ((first_half, second_half), (second_half, first_half)):
        threshold = best_threshold(scores[chosen_on], trial.are_friends[chosen_on])
        is_called_friends[applied_to] = scores[applied_to] >= threshold
    return first_half | second_half, is_called_friends


def _hit_rate(trial: Trial, scores: Floats, rng: Generator) -> float:
    """Of the people who have a friend to find, the share with one among their ten best. Equal scores are shuffled."""
    person = np.concatenate([trial.a, trial.b])
    are_friends = np.tile(trial.are_friends, 2)
    order = np.lexsort((rng.random(len(person)), -np.tile(scores, 2), person))
    listed = order[rank_in_run(run_starts(person[order])) < _LIST_LENGTH]
    hits = listed[are_friends[listed]]
    return len(np.unique(person[hits])) / len(np.unique(person[are_friends]))
