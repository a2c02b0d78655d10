"""Whose reports a group's figures are computed from.

Groups overlap. If each showed exactly its members, everyone less a community that holds all but one person would be
that person's report. So a few members are swapped: each is left out, and another is counted twice instead. The group is
then padded or thinned at random to its noised head count, so that no figure is computed from its true size.
"""

import numpy as np
from numpy.random import Generator

from app.stats.groups import Memberships
from hereabouts_core.arrays import Floats, Ints, run_starts, spans

# With two of each, the odd person out between two groups is one of about nine, and one of five after any averaging.
LASTING_SWAPS = 2
"""The same members at every publication, as long as they stay, so that a series does not average these out."""
FRESH_SWAPS = 2
"""Other members at every publication, so that these do not cancel between one and the next."""

# The shifts and multipliers of SplitMix64's output function.
_MIXING_ROUNDS = (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)


def sample(memberships: Memberships, head_counts: Ints, salt: Ints, rng: Generator) -> tuple[Ints, Ints]:
    """Return a group and a member for each head counted. `head_counts` and `salt` go by the group's number.

    A group must have at least two members for each swap.
    """
    lasting_order = _in_order(memberships.group, _lasting_ranks(memberships.member, salt[memberships.group]))
    group = memberships.group[lasting_order]
    firsts = np.flatnonzero(run_starts(group))

    member = _swapped(memberships.member[lasting_order], firsts, LASTING_SWAPS)
    member = member[_in_order(group, rng.random(len(group)))]
    member = _swapped(member, firsts, FRESH_SWAPS)
    member = member[_in_order(group, rng.random(len(group)))]

    sizes = np.diff(firsts, append=len(group))
    wanted = head_counts[group[firsts]]
    place_in_group = spans(np.zeros_like(wanted), wanted) % np.repeat(sizes, wanted)
    chosen = np.repeat(firsts, wanted) + place_in_group
    return group[chosen], member[chosen]


def _in_order(group: Ints, rank: Floats) -> Ints:
    """Sort by group, and within it by a rank from 0 to 1. Halving keeps a rounded sum short of the next group."""
    return np.argsort(group + rank / 2)


def _lasting_ranks(member: Ints, salt: Ints) -> Floats:
    """Numbers from 0 to 1 that look random, and are the same whenever the member and the salt are."""
    mixed = (member ^ salt).astype(np.uint64)
    for shift, multiplier in _MIXING_ROUNDS:
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(multiplier)
    return np.asarray(mixed / 2.0**64)


def _swapped(member: Ints, firsts: Ints, swaps: int) -> Ints:
    """Replace the first `swaps` members of each group with copies of the next ones."""
    left_out = spans(firsts, np.full(len(firsts), swaps))
    result = member.copy()
    result[left_out] = member[left_out + swaps]
    return result
