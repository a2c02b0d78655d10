"""When a group is published again, and with what head count.

A group is published again once `BATCH` of its members differ from those counted last time, so the difference between
two publications is never one person. A new group starts as if it had been published with nobody in it.

Its head count is the previous one, plus the true change, plus one new draw of noise. A join or a departure is part of
one such change only, so later head counts say nothing more about it, however many there are. The price is that the
draws add up: after d publications the variance is d times that of one.
"""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from app.stats.groups import Groups, Memberships, Scope
from hereabouts_core.arrays import Bools, Ints

BATCH = 10
"""Half of the fewest reports that give a figure. A larger batch would widen every interval of a small group."""

AddNoise = Callable[[Sequence[int]], Sequence[int]]


@dataclass(frozen=True)
class State:
    """What is remembered of each group's last publication. It is secret: `noise` gives away the true head count."""

    keys: list[str]
    """For each group a hash, so that the name of a community too small to show is not kept."""
    noise: Ints
    """The published head count less the true one."""
    draws: Ints
    erased: Ints
    """How many of the counted members have been erased since. Their entries are gone from `counted`."""
    salt: Ints
    """Decides which members are left out or doubled for good."""
    counted: Memberships

    @staticmethod
    def empty() -> "State":
        none = np.zeros(0, dtype=np.int64)
        return State([], none, none, none, none, Memberships(none, none, none))


def carried_over(previous: State, groups: Groups, rng: Generator) -> State:
    """Number the state like `groups`. Erased members are forgotten, and so are groups with nobody left."""
    keys = [_key(scope) for scope in groups.scopes]
    numbers = {key: number for number, key in enumerate(keys)}
    new_number = np.array([numbers.get(key, -1) for key in previous.keys], dtype=np.int64)
    remains = new_number >= 0

    def renumbered(values: Ints, for_new_groups: Ints) -> Ints:
        result = for_new_groups.copy()
        result[new_number[remains]] = values[remains]
        return result

    counted = previous.counted.where(remains[previous.counted.group])
    counted = Memberships(new_number[counted.group], counted.member, counted.digest)
    # Only an erasure takes a report away. Whoever has merely left a group stays listed, so coming back undoes it.
    is_erased = ~np.isin(counted.member, groups.memberships.member)
    newly_erased = np.bincount(counted.group[is_erased], minlength=len(keys))
    zeros = np.zeros(len(keys), dtype=np.int64)
    return State(
        keys=keys,
        noise=renumbered(previous.noise, zeros),
        draws=renumbered(previous.draws, zeros),
        erased=renumbered(previous.erased, zeros) + newly_erased,
        salt=renumbered(previous.salt, rng.integers(np.iinfo(np.int64).max, size=len(keys))),
        counted=counted.where(~is_erased),
    )


def _key(scope: Scope) -> str:
    return hashlib.blake2b(":".join(scope).encode(), digest_size=16).hexdigest()


def due(state: State, groups: Groups) -> Bools:
    """Which groups have a batch of members who have joined, left or changed their report since being counted."""
    before = state.counted
    now = groups.memberships
    count = len(groups.scopes)
    shape = (max(count, 1), int(now.member.max(initial=0)) + 1)
    _, index_before, index_now = np.intersect1d(
        np.ravel_multi_index((before.group, before.member), shape),
        np.ravel_multi_index((now.group, now.member), shape),
        assume_unique=True,
        return_indices=True,
    )
    group_of_stayer = now.group[index_now]
    has_changed = before.digest[index_before] != now.digest[index_now]

    stayed = np.bincount(group_of_stayer, minlength=count)
    joined = groups.sizes() - stayed
    left = np.bincount(before.group, minlength=count) - stayed + state.erased
    changed = np.bincount(group_of_stayer[has_changed], minlength=count)
    return np.asarray(joined + left + changed >= BATCH)


def counted_again(state: State, groups: Groups, is_due: Bools, add_noise: AddNoise) -> State:
    """Count the due groups' present members, with one more draw of noise each."""
    sizes = groups.sizes()[is_due]
    previous_plus_change = sizes + state.noise[is_due]
    noise = state.noise.copy()
    noise[is_due] = np.array(add_noise(previous_plus_change.tolist()), dtype=np.int64) - sizes
    unchanged = state.counted.where(~is_due[state.counted.group])
    renewed = groups.memberships.where(is_due[groups.memberships.group])
    return State(
        keys=state.keys,
        noise=noise,
        draws=np.where(is_due, state.draws + 1, state.draws),
        erased=np.where(is_due, 0, state.erased),
        salt=state.salt,
        counted=unchanged.followed_by(renewed),
    )


def worth_keeping(state: State) -> State:
    """Leave out the groups that have never had a batch."""
    is_kept = state.draws > 0
    new_number = np.cumsum(is_kept) - 1
    return State(
        keys=[state.keys[number] for number in np.flatnonzero(is_kept).tolist()],
        noise=state.noise[is_kept],
        draws=state.draws[is_kept],
        erased=state.erased[is_kept],
        salt=state.salt[is_kept],
        counted=Memberships(new_number[state.counted.group], state.counted.member, state.counted.digest),
    )
