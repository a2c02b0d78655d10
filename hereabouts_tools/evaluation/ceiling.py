"""The most good seats that anyone could fill, knowing who would say yes. An integer programme finds it exactly."""

import numpy as np
from scipy import optimize, sparse

from app import graphs
from app.events import seating
from app.graphs import Matrix
from hereabouts_core.arrays import Ints
from hereabouts_tools.terminal import Failure


def most_good_seats(friends: Matrix, organizer: int, willing: Ints, capacity: int, min_friends: int) -> int:
    """A guest need not have a good seat to count as another's friend. No seat is kept for newcomers."""
    with_organizer = graphs.among(friends, np.append(organizer, willing))
    has_a_friend = np.flatnonzero(graphs.degrees(with_organizer)[1:]) + 1
    size = len(has_a_friend)
    if not size:
        return 0
    knows_organizer = with_organizer[[0]].toarray()[0, has_a_friend]
    knows = graphs.among(with_organizer, has_a_friend)

    # The variables are whether each person is seated, and then whether each has a good seat.
    identity = sparse.eye_array(size)
    counts_seated = np.repeat([1, 0], size)
    counts_good = np.repeat([0, 1], size)
    # A friendship with the organizer lowers the number that is needed among the guests.
    needed = sparse.diags_array(min_friends - knows_organizer)
    constraints = [
        optimize.LinearConstraint(counts_seated, ub=capacity),
        optimize.LinearConstraint(sparse.hstack([identity, -identity]), lb=0),
        optimize.LinearConstraint(sparse.hstack([knows, -needed]), lb=0),
    ]
    result = optimize.milp(
        -counts_good, constraints=constraints, integrality=np.ones(2 * size, dtype=int), bounds=optimize.Bounds(0, 1)
    )
    if result.fun is None or not result.success:
        raise Failure(f"the exact solver failed: {result.message}")
    return round(-result.fun)


def most_conditional_seats(friends: Matrix, organizer: int, willing: Ints, capacity: int, min_friends: int) -> int:
    """A bound where every reply is conditional, and so every seat must be good: the k-core of all the willing."""
    with_organizer = graphs.among(friends, np.append(organizer, willing))
    one, other = graphs.edges(with_organizer)
    core = seating.seated(
        [seating.Reply(guest, if_friends=True) for guest in range(1, len(willing) + 1)],
        organizer=0,
        capacity=len(willing),
        min_friends=min_friends,
        friendships=zip(one.tolist(), other.tolist(), strict=True),
    )
    return min(len(core), capacity)
