"""The chance that an acceptance gets a seat, where some are conditional on having friends there.

The number of someone's friends who would accept is taken to be a Poisson count. Those friends' own conditions are
left out. That errs towards inviting, and is nearly right in a close circle, whose members meet one another's.
"""

import numpy as np
from scipy.special import pdtr

from app.graphs import Matrix
from hereabouts_core.arrays import Floats, Ints


def chance_of_a_seat(friends: Matrix, attending: Ints, willing: Floats, k: int, conditional_share: float) -> Floats:
    """For each member, if they accept and there is room. `willing` is each one's chance of accepting."""
    if not conditional_share:
        return np.ones(len(willing))
    is_there = np.zeros(len(willing))
    is_there[attending] = 1
    lacking = k - friends @ is_there
    expected_friends = friends @ np.where(is_there, 0, willing)
    chance_of_too_few = np.where(lacking > 0, pdtr(lacking - 1, expected_friends), 0)
    return np.asarray(1 - conditional_share * chance_of_too_few)
