"""Setting a deployment's intercept, so that its scores add up to the number of ties that it can be expected to have.

The features rank pairs alike in sparse and in dense data, but their level differs: where everyone meets everyone, most
pairs would look like friends.
"""

import numpy as np
from scipy.special import expit

from app import graphs
from app.ties.scoring import model
from app.ties.scoring.evidence import Evidence
from app.ties.scoring.refit import Rehearsal, Sample
from app.ties.scoring.signatures import Signatures
from hereabouts_core.arrays import Floats, Ints

_PEOPLE_SAMPLED = 300
_USUAL_TIES_A_PERSON = 3
"""Among the candidates of a well-observed person. It is 2 to 5 in three of the four sets that the weights come from."""
_VISITS_IF_WELL_OBSERVED = 10
_PEOPLE_FOR_HALF_A_SAY = 50
"""With this many people, the usual number of ties counts as much as the weights' own estimate."""
_LARGEST_SHARE_TIED = 0.5
_LARGEST_INTERCEPT = 500
"""Far enough out that the probabilities are 0 at one end of the search and 1 at the other."""


def calibrated(weights: Floats, signatures: Signatures, evidence: Evidence, rehearsal: Rehearsal | None) -> Floats:
    """With a rehearsal, as many friendships are taken to be undeclared as declared."""
    rng = np.random.default_rng(0)
    people = graphs.sample_with_neighbours(evidence.friends if rehearsal else evidence.visits, _PEOPLE_SAMPLED, rng)
    if not len(people):
        return weights
    features = Sample.of(signatures, evidence.friends, people).features
    if not len(features):
        return weights
    most_ties = _LARGEST_SHARE_TIED * len(features)
    predicted = min(float(model.probability(weights, features).sum()), most_ties)
    ties = _drawn_towards_usual(predicted, graphs.degrees(evidence.visits)[people], most_ties)
    if rehearsal:
        # One more than were found, since finding none does not show that there are none.
        declared = min(rehearsal.friends_found_a_person * len(people) + 1, most_ties)
        ties += model.trust_in_friends(evidence) * (declared - ties)
    return np.concatenate([[_intercept(features @ weights[1:], ties)], weights[1:]])


def _drawn_towards_usual(predicted: float, visit_counts: Ints, most_ties: float) -> float:
    """A weighted geometric mean. Someone with few visits counts as part of a person."""
    observed_people = np.minimum(visit_counts / _VISITS_IF_WELL_OBSERVED, 1).sum()
    usual = min(_USUAL_TIES_A_PERSON * observed_people, most_ties)
    say = observed_people / (observed_people + _PEOPLE_FOR_HALF_A_SAY)
    return float(usual**say * predicted ** (1 - say))


def _intercept(log_odds: Floats, ties: float) -> float:
    """The one at which the probabilities add up to `ties`."""
    from scipy.optimize import brentq  # slow to import, and only a rebuild needs it

    return float(brentq(lambda trial: expit(trial + log_odds).sum() - ties, -_LARGEST_INTERCEPT, _LARGEST_INTERCEPT))
