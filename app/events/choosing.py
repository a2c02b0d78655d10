"""From chances and graphs to the next invitees, by any strategy. The service and the evaluation both call this."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from app import graphs
from app.events import paper, waves
from app.graphs import Matrix
from hereabouts_core.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Members:
    friends: Matrix
    acquaintances: Matrix
    fit: Floats
    response_rate: Floats
    may_be_invited: Bools
    accepted_before: Ints


@dataclass(frozen=True)
class Plan:
    strategy: str
    capacity: int
    min_friends: int
    newcomer_share: float
    rounding: float
    """From 0 to 1, and the same in each of an event's waves. It settles a newcomer's seat that is a fraction."""


def newcomers(friends: Matrix, k: int) -> Bools:
    """Those whom a k-core can never hold."""
    return graphs.degrees(friends) < max(k, 1)


def choose(
    members: Members, plan: Plan, attending: Ints, waves_left: int, rng: Generator, unanswered: Floats | None = None
) -> Ints:
    """`attending` starts with the organizer. `unanswered` is each member's chance of yet accepting an earlier wave."""
    k, fit = plan.min_friends, members.fit * members.may_be_invited
    fit[attending] = 0
    chance, unanswered = fit * members.response_rate, np.zeros(len(fit)) if unanswered is None else unanswered
    if plan.strategy != "waves":
        size = paper.invitees(plan.capacity, float(chance.sum() / fit.sum()) if fit.any() else 1)
        return paper.choose(plan.strategy, members.friends, fit, attending[0], size, k, plan.newcomer_share, rng)

    seats, is_new = plan.capacity + 1 - len(attending), newcomers(members.friends, k)
    acquainted, welcome, from_newcomers = chance * ~is_new, chance * is_new, float(unanswered @ is_new)
    owed = math.floor(plan.newcomer_share * plan.capacity + plan.rounding) - int(is_new[attending[1:]].sum())
    owed = min(max(owed, 0), seats, math.ceil(welcome.sum() + from_newcomers))
    # At the last wave the newcomers' seats are open to all, and they always get any that the others cannot fill.
    rest, from_others = seats - owed * (waves_left > 0), unanswered.sum() - from_newcomers
    situation = waves.Situation(members.acquaintances, acquainted, attending, rest, k, waves_left, from_others)
    owed = max(owed, math.floor(seats - acquainted.sum() - from_others))
    # Among newcomers the less active come first, if there are enough of them.
    if (less_active := welcome * (members.accepted_before == 0)).sum() >= 2 * owed:
        welcome = less_active
    for_newcomers = replace(situation, graph=members.friends, chance=welcome, seats=owed, may_yet_accept=from_newcomers)
    return np.concatenate([waves.next_wave(situation), waves.newcomers_wave(for_newcomers, rng)])


def shortfall(members: Members, plan: Plan, attending: Ints, unanswered: Floats) -> int:
    """The free seats that nobody with `min_friends` friends there can be expected to take."""
    friends, seats = members.friends, plan.capacity + 1 - len(attending)
    chance = members.fit * members.response_rate * members.may_be_invited + unanswered
    chance[attending] = 0
    if plan.min_friends > plan.capacity:
        return seats
    possible = chance > 0
    possible[attending] = True
    # The best connected are enough to show that there is no shortfall, which spares peeling a large graph.
    for size in (2000, len(chance)):
        kept = np.flatnonzero(possible)
        if len(kept) > size:
            kept = kept[np.argpartition(-graphs.degrees(friends)[kept], size)[:size]]
        expected = chance[kept[graphs.k_core(graphs.among(friends, kept), plan.min_friends)]].sum()
        if expected >= seats or len(kept) < size:
            break
    return max(round(seats - float(expected)), 0)
