"""Communities with nearly the same members share one publication.

A person may be in many communities. If several held the same people and each had noise of its own, their average would
be the true head count and the true set of reports, and two such averages could differ by one person.

So a community that is due, and differs by less than a batch from the members whom another community's figures count,
is that one's *twin*. It takes over those figures and their state, as if it had been published with those members.
Its intervals cover as before, since they allow for less than a batch of changes that are not yet published.
"""

import numpy as np
from scipy import sparse

from app.stats.batching import BATCH, State
from app.stats.groups import Groups, Memberships
from hereabouts_core.arrays import Bools, Ints


def find_originals(state: State, groups: Groups, is_due: Bools) -> Ints:
    """For each group, the one whose figures it shows: itself, unless it is a twin.

    In `state`, the due groups have been counted again.
    """
    original = np.arange(len(groups.scopes))
    is_community = np.array([kind == "community" for kind, _ in groups.scopes], dtype=bool)
    may_be_a_twin = is_community & is_due & (groups.sizes() >= BATCH)
    counted = state.counted.where(is_community[state.counted.group])
    for group, other in _close_pairs(counted, state.erased, may_be_a_twin):
        is_settled = not is_due[other] or (other < group and original[other] == other)
        if is_settled and original[group] == group:
            original[group] = other
    return original


def _close_pairs(counted: Memberships, erased: Ints, is_wanted: Bools) -> list[tuple[int, int]]:
    """In order, each wanted group with each group from which it differs by less than a batch, as `due` counts."""
    group_count = len(erased)
    sizes = np.bincount(counted.group, minlength=group_count)
    # A member who is in both groups with different reports is one difference, and with the same report none.
    by_member = _incidence(counted.group, counted.member, group_count)
    by_report = _incidence(counted.group, counted.member ^ counted.digest, group_count)
    both = sparse.hstack([by_member, by_report], format="csr")
    wanted = np.flatnonzero(is_wanted)
    shared = (both[wanted] @ both.T).tocoo()
    group = wanted[shared.row]
    other = shared.col
    is_close = sizes[group] + sizes[other] + erased[other] - shared.data < BATCH
    return sorted(zip(group[is_close].tolist(), other[is_close].tolist(), strict=True))


def _incidence(group: Ints, key: Ints, group_count: int) -> sparse.csr_array:
    """Groups by distinct keys, with a 1 where the group holds the key."""
    distinct, column = np.unique(key, return_inverse=True)
    return sparse.csr_array((np.ones_like(column), (group, column)), shape=(group_count, len(distinct)))


def with_originals_state(state: State, original: Ints) -> State:
    """Give each twin the state of its original."""
    is_twin = original != np.arange(len(original))
    counted = state.counted.where(~is_twin[state.counted.group])
    twins = np.flatnonzero(is_twin)
    entries = np.arange(len(counted.group))
    entries_by_group = _incidence(counted.group, entries, len(original))
    copied = entries_by_group[original[twins]].tocoo()
    of_twins = Memberships(twins[copied.row], counted.member[copied.col], counted.digest[copied.col])
    return State(
        keys=state.keys,
        noise=state.noise[original],
        draws=state.draws[original],
        erased=state.erased[original],
        salt=state.salt[original],
        counted=counted.followed_by(of_twins),
    )
