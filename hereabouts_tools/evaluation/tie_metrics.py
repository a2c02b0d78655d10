"""How well scores tell friends from strangers. scikit-learn is the judge, so the product does not mark its own work."""

from itertools import pairwise

import numpy as np
from numpy.random import Generator
from sklearn.metrics import average_precision_score, precision_recall_fscore_support, roc_auc_score

from app import graphs
from app.ties.scoring.paper import best_threshold
from app.ties.scoring.scorer import Pairs
from hereabouts_core.arrays import Bools, Floats, rank_in_run, run_starts
from hereabouts_tools.evaluation.training import Trial

LIST_LENGTH = 10
_SCORE_BANDS = (0, 0.01, 0.03, 0.1, 0.25, 0.5, 1)


def measure(trial: Trial, scores: Floats) -> dict[str, float]:
    """Precision, recall and F are on one half of the people, at the other half's best threshold, both ways round."""
    rng = np.random.default_rng(0)
    is_judged, is_called_friends = _call_friends(trial, scores, rng)
    precision, recall, f_measure, _ = precision_recall_fscore_support(
        trial.are_friends[is_judged], is_called_friends[is_judged], average="binary", zero_division=0
    )
    return {
        "ap": average_precision(trial, scores),
        "hit_at_10": _hit_rate(trial, scores, rng),
        "auc": float(roc_auc_score(trial.are_friends, scores)),
        "precision": float(precision),
        "recall": float(recall),
        "f": float(f_measure),
    }


def average_precision(trial: Trial, scores: Floats) -> float:
    return float(average_precision_score(trial.are_friends, scores))


def listed_scores(trial: Trial, listed: Pairs) -> Floats:
    """Each pair's score if either of the two has the other on their list, and otherwise 0."""
    size = trial.evidence.people
    one_way = graphs.tally(listed.person, listed.other, (size, size), listed.score)
    return np.asarray(one_way.maximum(one_way.T)[trial.a, trial.b], dtype=float)


def served_hit_rate(trial: Trial, suggested: Pairs) -> float:
    """Of the people who have a friend to find, the share who are suggested one."""
    to_find = graphs.undirected(trial.a[trial.are_friends], trial.b[trial.are_friends], trial.evidence.people)
    is_hit = graphs.has_entries(to_find, suggested.person, suggested.other)
    return len(np.unique(suggested.person[is_hit])) / int(np.count_nonzero(graphs.degrees(to_find)))


def suggestions_by(trial: Trial, scores: Floats, may_be_suggested: Bools) -> Pairs:
    """The lists that the service would show if it ranked by these scores, and pruned nobody."""
    allowed = np.random.default_rng(0).permutation(np.flatnonzero(may_be_suggested))
    no_signs = np.zeros(len(allowed), dtype=np.uint8)
    # `top` takes no negative score, and a cosine may be one.
    pairs = Pairs(trial.a[allowed], trial.b[allowed], scores[allowed] - scores.min(), no_signs, no_signs > 0)
    return Pairs.joined([pairs, pairs.mirrored()]).top(LIST_LENGTH)


def calibration(trial: Trial, scores: Floats) -> list[dict[str, float]]:
    """For each band of scores that holds any pair: their mean score, and the share of them who are friends."""
    band = np.digitize(scores, _SCORE_BANDS[1:-1])
    rows = []
    for number, (low, high) in enumerate(pairwise(_SCORE_BANDS)):
        inside = band == number
        if inside.any():
            figures = {"mean_score": float(scores[inside].mean()), "friends": float(trial.are_friends[inside].mean())}
            rows.append({"from": low, "to": high, "pairs": int(inside.sum()), **figures})
    return rows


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
    listed = order[rank_in_run(run_starts(person[order])) < LIST_LENGTH]
    hits = listed[are_friends[listed]]
    return len(np.unique(person[hits])) / len(np.unique(person[are_friends]))
