"""How often people answer an invitation that they are shown, how late, and who is likelier to accept than others.

The server cannot see who was shown one. So an invitation counts as the chance that its member fitted, times the share
of replies that come within the time that they have had. That lets open events count beside closed ones.
"""

from dataclasses import dataclass

import numpy as np

from app.events.selection.past import Attendance, PastInvitations
from hereabouts_core.arrays import Bools, Floats, Ints
from hereabouts_core.limits import HOUR

# These constants are assumptions about people, not measurements. Each gives way to the replies as they come.
USUAL_RESPONSE_RATE = 0.8
"""The share of shown invitations that are accepted. It is high, since a wave that was too large cannot be undone."""
_USUAL_RATE_WEIGHT = 5
"""The usual rate counts as this many shown invitations."""
_LEAST_RESPONSE_RATE = 0.02
"""Nobody's chance falls to zero, however many invitations they ignore."""
_GREATEST_REPLY_RATE = 0.8
"""Anyone may miss an invitation, so one silence never rules a person out."""

_DELAYS = np.array([0, 1, 3, 6, 12, 24, 48, 96, 168]) * HOUR
_USUAL_DELAY_SHARES = np.array([0.35, 0.2, 0.1, 0.1, 0.1, 0.08, 0.05, 0.02])
"""The share of replies that come between each delay and the next."""
_USUAL_DELAYS_WEIGHT = 30
"""Those shares count as this many shown invitations."""

_USUAL_SPREAD = 0.3
"""The variance among members of their response rate over everyone's."""
_USUAL_SPREAD_WEIGHT = 5
"""That counts as this many expected pairs of acceptances by one member."""
_USUAL_ATTENDER_LIFT = 2
"""Someone who has come to an event is this many times as likely to accept as someone who has not."""
_USUAL_LIFT_WEIGHT = 10
"""That counts as this many expected acceptances on either side."""
_USUAL_FIRM_ACCEPTANCES = 5
"""The share of acceptances that have a condition starts at 0, as if this many had come without one."""
_BENEFIT_OF_THE_DOUBT = 2
"""In someone's chance of turning up, they are credited with this many events that they came to."""


@dataclass(frozen=True)
class Responses:
    accept_rate: float
    """Of shown invitations, given time, by a member whose eagerness is 1."""
    reply_rate: float
    """The same for any reply, by any member."""
    cumulative_shares: Floats
    """Of the replies, by each of `_DELAYS`."""

    def answered_within(self, seconds: Ints | int) -> Floats:
        """The share of replies that come this soon."""
        return np.asarray(np.interp(seconds, _DELAYS, self.cumulative_shares))

    def rates(self, eagerness: Floats) -> Floats:
        return np.asarray(np.clip(self.accept_rate * eagerness, _LEAST_RESPONSE_RATE, 1))

    def still_to_come(self, waited: Ints, time_left: int) -> Floats:
        """For someone who fits and has been silent so long, their chance of accepting in time over their rate."""
        so_far = self.answered_within(waited)
        return (self.answered_within(waited + time_left) - so_far) / (1 - self.reply_rate * so_far)


def learn(past: PastInvitations) -> Responses:
    """Those who joined from the board are left out: the board's readers who did not join are unknown."""
    asked = ~past.joined
    cumulative_shares = np.append(0, np.cumsum(_delay_shares(past)))
    shown = (past.fit * np.interp(past.waited, _DELAYS, cumulative_shares))[asked]
    accept_rate = _rate(past.accepted[asked], shown * past.eagerness[asked])
    reply_rate = _rate(past.replied[asked], shown)
    return Responses(min(accept_rate, 1), min(reply_rate, _GREATEST_REPLY_RATE), cumulative_shares)


def _rate(happened: Bools | Ints, chances: Floats) -> float:
    return float((happened.sum() + _USUAL_RATE_WEIGHT * USUAL_RESPONSE_RATE) / (chances.sum() + _USUAL_RATE_WEIGHT))


def _delay_shares(past: PastInvitations) -> Floats:
    """The replies in each span of delay, over the shown invitations that are old enough to have had one in it."""
    is_timed = ~past.joined & (past.sent_at > 0) & (past.replied != np.isnan(past.delay))
    share_of_span_passed = np.clip((past.waited[is_timed, None] - _DELAYS[:-1]) / np.diff(_DELAYS), 0, 1)
    shown = past.fit[is_timed] @ share_of_span_passed
    has_reply = is_timed & past.replied
    replies, _ = np.histogram(np.minimum(past.delay[has_reply], _DELAYS[-1]), _DELAYS)
    usual = _USUAL_DELAY_SHARES * _rate(has_reply, shown * _USUAL_DELAY_SHARES)
    rates = (replies + _USUAL_DELAYS_WEIGHT * usual) / (shown + _USUAL_DELAYS_WEIGHT)
    return np.asarray(rates / rates.sum())


def conditional_share(past: PastInvitations) -> float:
    """Of acceptances, from the board too."""
    return float((past.accepted & past.has_condition).sum() / (past.accepted.sum() + _USUAL_FIRM_ACCEPTANCES))


def eagerness(
    past: PastInvitations, responses: Responses, attendance: Attendance, shown: Floats, accepted: Ints
) -> Floats:
    """Each member's response rate over the usual one, from their whole record and from having come to events.

    `shown` and `accepted` are each member's totals over all closed events. How far such a record is trusted depends
    on how much members have been seen to differ.
    """
    shown_lately = np.where(past.joined, 0, past.fit * responses.answered_within(past.waited))
    accepted_lately = past.accepted & ~past.joined
    expected_lately = shown_lately * _rate(accepted_lately, shown_lately)

    first_came_at = np.full(len(shown), np.inf)
    np.minimum.at(first_came_at, attendance.member[attendance.came], attendance.at[attendance.came])
    had_come = first_came_at[past.member] < past.sent_at
    lift = _attender_lift(had_come, accepted_lately, expected_lately)
    without_a_record = np.where(np.isfinite(first_came_at), lift, 1)

    spread = _spread(past.member, accepted_lately, expected_lately)
    expected = shown * _rate(accepted, shown)
    # The mean of a gamma prior with that variance, after a Poisson count.
    return np.asarray((without_a_record + spread * accepted) / (1 + spread * expected))


def _attender_lift(had_come: Bools, accepted: Bools, expected: Floats) -> float:
    weight = _USUAL_LIFT_WEIGHT
    attenders = (accepted[had_come].sum() + weight * _USUAL_ATTENDER_LIFT) / (expected[had_come].sum() + weight)
    others = (accepted[~had_come].sum() + weight) / (expected[~had_come].sum() + weight)
    return float(attenders / others)


def _spread(member: Ints, accepted: Bools, expected: Floats) -> float:
    """By the method of moments: how far one surprise from a member goes with another from the same member."""

    def sum_over_pairs(values: Floats) -> float:
        return float(((np.bincount(member, values) ** 2).sum() - (values**2).sum()) / 2)

    together = sum_over_pairs(accepted - expected) + _USUAL_SPREAD_WEIGHT * _USUAL_SPREAD
    return max(together / (sum_over_pairs(expected) + _USUAL_SPREAD_WEIGHT), 0)


def chance_of_turning_up(attendance: Attendance, size: int) -> Floats:
    """For each member, once they have a seat. It is 1 for anyone who has never stayed away."""
    came = np.bincount(attendance.member[attendance.came], minlength=size)
    marked = np.bincount(attendance.member, minlength=size)
    return np.asarray((came + _BENEFIT_OF_THE_DOUBT) / (marked + _BENEFIT_OF_THE_DOUBT))
