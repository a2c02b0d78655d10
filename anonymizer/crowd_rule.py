"""The crowd rule: a stay is released under a cloak only if at least k distinct people are released under that cloak.

k is the choice of the stay's owner. Whoever is left out shrinks the crowd for the others, so a cloak's crowd is its
largest set of j distinct people who each ask for at most j. `outbox.py` checks the result once more.
"""

import numpy as np

from anonymizer.packing import order_by
from hereabouts_core.arrays import Bools, Ints, rank_in_run, run_starts


def in_crowd(cloak: Ints, person: Ints, k: Ints) -> Bools:
    """Mark the stays that may be released under their cloak. There is one row for each stay.

    `cloak` numbers the cloaks from zero. A stay is released if its k is at most the size of its cloak's crowd.
    """
    member_cloak, member_k = _distinct_people(cloak, person, k)

    # Line up each cloak's people by k. If the j-th asks for at most j, so do all before them: the first j are a crowd.
    by_k = order_by(member_cloak, member_k)
    member_cloak = member_cloak[by_k]
    member_k = member_k[by_k]
    j = rank_in_run(run_starts(member_cloak)) + 1
    completes_a_crowd = member_k <= j

    crowd_size = np.zeros(cloak.max(initial=0) + 1, dtype=np.int64)
    np.maximum.at(crowd_size, member_cloak[completes_a_crowd], j[completes_a_crowd])
    return k <= crowd_size[cloak]


def _distinct_people(cloak: Ints, person: Ints, k: Ints) -> tuple[Ints, Ints]:
    """One row for each person in each cloak: the cloak, and the smallest k among their stays in it."""
    order = order_by(cloak, person, k)
    first_stays = order[run_starts(cloak[order], person[order])]
    return cloak[first_stays], k[first_stays]
