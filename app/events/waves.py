"""The default strategy: invite just enough, so that a k-core grows around those who are coming.

An invitation that is hidden or ignored costs nothing, but an acceptance takes a seat for good. So each candidate is
valued by what their acceptance would be worth: their own chance of ending up with k friends there, what they add to
others' chances, and the good candidates that they would open up for later waves.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit, ndtr

from app import graphs
from app.events.perturbation import flipped_pairs, p_for_inclusion
from app.graphs import Matrix
from hereabouts_core.arrays import Bools, Floats, Ints

MOST_WAVES = 6
MOST_IN_A_WAVE = 500

_POOL = 1000
_LEAST_CHANCE = 0.2
"""As a share of the average. Someone far less likely to accept is not worth a turn of their weekly cap."""
_ORGANIZER_WEIGHT = 3
_STRANGER_READINESS = 0.08
_OPENING_WORTH = 0.4
_PARTIAL_CREDIT = 0.2
_TURNED_AWAY, _TURNED_AWAY_AT_LAST = 0.2, 0.45
"""The expected number whom one wave may leave without a seat."""
_PACE = 1.5
"""Even with poor candidates, a wave aims at this many times its even share of the seats."""
_NEWCOMER_PACE = 0.45
_RESTARTS = 6


@dataclass(frozen=True)
class Situation:
    graph: Matrix
    """Friendships at weight 1, and likely ties at their probability."""
    chance: Floats
    """That each member would accept an invitation now. 0 for those who cannot be invited."""
    attending: Ints
    """The organizer, and those with seats."""
    seats: int
    k: int
    waves_left: int
    """After this one."""
    may_yet_accept: float = 0
    """The acceptances still expected from earlier waves."""


def next_wave(situation: Situation) -> Ints:
    if situation.seats <= situation.may_yet_accept or not situation.chance.any():
        return np.zeros(0, dtype=np.int64)
    friends_there = np.asarray(situation.graph[situation.attending].sum(axis=0))
    # The acceptances that someone could bring in later, from friends who would then have enough company.
    readiness = np.where(friends_there >= max(situation.k - 1, 0.5), 1, _STRANGER_READINESS + 0.3 * (friends_there > 0))
    opens = situation.graph @ (situation.chance * readiness).astype(np.float32)
    is_near = np.minimum(friends_there + situation.graph @ np.minimum(friends_there, 1), 1)
    members = _pool(situation, friends_there + (is_near + 0.1) * (0.01 + np.log1p(opens)))

    outlook = min(situation.waves_left / 2, 1) * (1 - np.exp(-opens[members] / max(situation.seats / 3, 1)))
    search = _Search(situation, members, _OPENING_WORTH * outlook + 0.03 * is_near[members])
    return members[search.held_back(search.best())]


def _pool(situation: Situation, promise: Floats) -> Ints:
    """Those attending, then the most promising candidates."""
    chance, size = situation.chance, max(_POOL, 3 * situation.seats)
    promise[graphs.neighbours(situation.graph, situation.attending[:1])] += _ORGANIZER_WEIGHT - 1
    candidates = np.flatnonzero(chance >= _LEAST_CHANCE * chance[chance > 0].mean())
    if len(candidates) > size:
        candidates = candidates[np.argpartition(-(promise[candidates] ** 2) * np.sqrt(chance[candidates]), size)[:size]]
    return np.concatenate([situation.attending, np.sort(candidates)])


class _Worth(NamedTuple):
    each: Floats
    """What each candidate's acceptance would be worth beside the chosen."""
    total: float
    is_complete: bool
    """Whether everyone can expect their k friends."""


class _Search:
    """A choice is a mask over the pool, whose first rows are those attending."""

    def __init__(self, situation: Situation, members: Ints, bonus: Floats) -> None:
        self.situation, self.graph = situation, graphs.among(situation.graph, members)
        self.is_there = np.arange(len(members)) < len(situation.attending)
        self.chance = np.where(self.is_there, 1, situation.chance[members])
        self.bonus = bonus + 0.01 * self.chance

    def best(self) -> Bools:
        """Grow a choice and improve it. Where acceptance is all but sure, it pays to try again from other starts."""
        chosen = self._improved(self._grown(None))
        if chosen.any() and self.chance[chosen].mean() > 0.9:
            for start in np.argsort(-graphs.degrees(self.graph) * ~(chosen | self.is_there))[
                : 3 * _RESTARTS : 3
            ].tolist():
                if not (worth := self._worth(chosen)).is_complete and not self.is_there[start]:
                    trial = self._improved(self._grown(start))
                    chosen = trial if self._worth(trial).total > worth.total else chosen
        return chosen

    def held_back(self, chosen: Bools) -> Bools:
        """Keep seats back from poor candidates while later waves may find better ones."""
        waves_left, seats, k = self.situation.waves_left, self.situation.seats, self.situation.k
        for share_dropped in (0.5, 0.5, 0.5, 1) if waves_left else ():
            value, order = self._worth(chosen).each, np.flatnonzero(chosen)
            order = order[np.argsort(-value[order])]
            is_spare = np.cumsum(self.chance[order]) - self.chance[order] >= _PACE * seats / (waves_left + 1)
            poor = order[is_spare & (value[order] < 0.9 + _PARTIAL_CREDIT * k + self._bar_for_waiting(order))]
            chosen[poor[int(len(poor) * (1 - share_dropped)) :]] = False
        return chosen

    def _bar_for_waiting(self, order: Ints) -> Floats:
        """Someone who will probably accept is judged on their company alone; a long shot must also open doors."""
        return np.asarray(0.1 * self.situation.waves_left * np.maximum(1 - 2 * self.chance[order], 0))

    def _worth(self, chosen: Bools) -> _Worth:
        coming, k = self.chance * (chosen | self.is_there), self.situation.k
        mean, variance = (self.graph @ np.stack([coming, coming * (1 - coming)], axis=1).astype(np.float32)).T
        friends = mean + np.array([[-1], [0], [1]], dtype=np.float32)
        # The chance of having k friends there, by a logistic stand-in for the normal, and some credit for
        # getting nearer.
        fewer, own, more = expit((friends - k + 0.5) * 1.7 / np.sqrt(variance + 0.1)) + _PARTIAL_CREDIT * np.minimum(
            friends, k
        )
        weight = np.concatenate([[_ORGANIZER_WEIGHT], coming[1:]])
        adds, would_take = (
            self.graph @ np.stack([weight * (more - own), weight * (own - fewer)], axis=1).astype(np.float32)
        ).T
        # Someone already chosen is part of their friends' expected numbers, as far as they are likely to come.
        helps = adds + coming * chosen * (would_take - adds)
        return _Worth(own + self.bonus + helps, float(weight @ (own + self.bonus)), bool((mean[coming > 0] >= k).all()))

    def _grown(self, start: int | None) -> Bools:
        chosen: Bools = np.arange(len(self.chance)) == start
        while self._add(chosen, ~self.is_there, max(self.situation.seats / (6 if start is None else 20), 0.3)):
            pass
        return chosen

    def _improved(self, chosen: Bools) -> Bools:
        """Tabu search: drop the least valuable few, refill with others, and keep the best choice seen."""
        best, worth, rests_until = chosen.copy(), self._worth(chosen), np.zeros(len(chosen))
        most, step, last_gain = worth, 0, 0
        # A swap of long shots changes little, so the search is patient only with likely people.
        patience = 3 + (30 * self.chance[chosen].mean() ** 2 if chosen.any() else 0)
        while (step := step + 1) <= min(last_gain + (3 if most.is_complete else patience), 100):
            order = np.flatnonzero(chosen)
            order = order[np.argsort(worth.each[order] + 9 * (rests_until[order] >= step))]
            dropped = order[: 1 + np.searchsorted(np.cumsum(self.chance[order]), self.situation.seats / 12)]
            chosen[dropped], rests_until[dropped], before = False, step + 2 + step % 5, chosen.copy()
            self._add(chosen, ~self.is_there & (rests_until < step), math.inf)
            rests_until[chosen & ~before], worth = step + step % 3, self._worth(chosen)
            if worth.total > most.total + 1e-3:
                best, most, last_gain = chosen.copy(), worth, step
        return best

    def _add(self, chosen: Bools, allowed: Bools, expected: float) -> bool:
        """Add the most valuable, until they are good for `expected` acceptances or the seats would overflow."""
        order, seats = np.flatnonzero(allowed & ~chosen), self.situation.seats - self.situation.may_yet_accept
        order = order[np.argsort(-self._worth(chosen).each[order])]
        order = order[: max(MOST_IN_A_WAVE, 2 * self.situation.seats) - chosen.sum()]
        have, new = self.chance[chosen], self.chance[order]
        mean, variance = have.sum() + np.cumsum(new), (have * (1 - have)).sum() + np.cumsum(new * (1 - new))
        fits = _overflow(mean, variance, seats) <= (_TURNED_AWAY if self.situation.waves_left else _TURNED_AWAY_AT_LAST)
        fits |= len(have) + np.arange(len(order)) + 1 <= seats
        count = min(int(np.argmin(np.append(fits, False))), 1 + int(np.searchsorted(np.cumsum(new), expected)))
        chosen[order[:count]] = True
        return count > 0


def _overflow(mean: Floats, variance: Floats, seats: float) -> Floats:
    """The expected number of acceptances beyond the seats, by the normal approximation."""
    spread = np.sqrt(variance + 1e-9)
    z = (mean - seats) / spread
    return np.asarray(spread * (z * ndtr(z) + np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)))


def newcomers_wave(situation: Situation, rng: Generator) -> Ints:
    """Invite newcomers: first those who know someone attending, then those to whom perturbation gives such an edge.

    p is set so that the acceptances expected fill the seats over the waves without often passing them. Seats that
    the likelier strangers cannot fill go to the less likely.
    """
    chance, attending, seats = situation.chance, situation.attending, situation.seats - situation.may_yet_accept
    if seats <= 0 or not chance.any():
        return np.zeros(0, dtype=np.int64)
    expected = seats * (1 - (1 - _NEWCOMER_PACE) / math.sqrt(max(seats, 1)))
    known: Ints = graphs.neighbours(situation.graph, attending)
    known = known[np.sort(np.unique(known, return_index=True)[1])]
    known = known[chance[known] >= _LEAST_CHANCE * chance[chance > 0].mean()]
    known = known[np.cumsum(chance[known]) - chance[known] < expected][:MOST_IN_A_WAVE]
    strangers = np.setdiff1d(np.flatnonzero(chance >= 0.999 * chance[chance > 0].mean()), known, assume_unique=True)
    expected -= chance[known].sum()
    if (spare := expected - chance[strangers].sum()) > 0 and len(known) + len(strangers) < MOST_IN_A_WAVE:
        likely = np.append(known, strangers)
        others = rng.permutation(np.setdiff1d(np.flatnonzero(chance), likely, assume_unique=True))
        others = others[np.argsort(-chance[others], kind="stable")]
        return np.append(likely, others[np.cumsum(chance[others]) - chance[others] < spare])[:MOST_IN_A_WAVE]
    if expected <= 0 or not len(strangers):
        return np.asarray(known)
    inclusion = min(expected / chance[strangers].sum(), MOST_IN_A_WAVE / len(strangers), 1)
    edges = flipped_pairs(len(strangers) * len(attending), p_for_inclusion(inclusion, len(attending)), rng)
    return np.append(known, strangers[np.unique(edges // len(attending))])
