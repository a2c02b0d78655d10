"""Spots: positions that belong to a person, and which of them lie near one another. Many people at a time."""

import numpy as np
from numpy.typing import NDArray

from hereabouts_core.arrays import Bools, Floats, Ints, Records, run_starts
from hereabouts_core.stays import in_space

SPOT = np.dtype(
    [("person", "<i8"), ("lat", "<f8"), ("lon", "<f8"), ("tile", "<i8"), ("day", "<i8"), ("expires_at", "<i8")]
)
"""An own place or a sighting. `tile` is at zoom 17. `day` counts from 1970, and a day runs from dawn to dawn."""

SAME_SPOT_M = 100
"""The same as the radius of a stay."""
MOST_SPOTS = 2000
"""Of one kind, for one person. It bounds the work and the memory, far above what a real life brings."""
NOWHERE = -1

Points = NDArray[np.float64]
"""One row of x, y and z for each position, in metres."""


def points(lat: Floats, lon: Floats) -> Points:
    return np.stack(in_space(lat, lon), axis=1)


def within(metres: float, a: Points, b: Points) -> Bools:
    apart = a - b
    return np.asarray(np.einsum("ij,ij->i", apart, apart) <= metres**2)


def groups(spots: Records) -> Ints:
    """For each row, the first row of its group. The rows must be sorted by person.

    In each round, everyone's first row that has no group yet takes in the rows near it.
    """
    where = points(spots["lat"], spots["lon"])
    group = np.full(len(spots), NOWHERE)
    rows = np.arange(len(spots))
    for _ in range(MOST_SPOTS):
        if not len(rows):
            break
        is_first = run_starts(spots["person"][rows])
        first = rows[is_first][np.cumsum(is_first) - 1]
        is_near = within(SAME_SPOT_M, where[rows], where[first])
        group[rows[is_near]] = first[is_near]
        rows = rows[~is_near]
    return group


def distinct(spots: Records) -> Records:
    """Of each person's rows at one spot keep the first, so that a place never moves once it is known."""
    spots = spots[np.argsort(spots["person"], kind="stable")]
    is_first: Bools = groups(spots) == np.arange(len(spots))
    return spots[is_first]


def first_within(metres: float, person: Ints, where: Points, spots: Records) -> Ints:
    """For each position, the first of its owner's spots that is this near. The spots must be sorted by person.

    The first and not the nearest, which would change with every drift.
    """
    spot_points = points(spots["lat"], spots["lon"])
    candidate = np.searchsorted(spots["person"], person, side="left")
    end = np.searchsorted(spots["person"], person, side="right")
    found = np.full(len(person), NOWHERE)
    rows = np.flatnonzero(candidate < end)
    while len(rows):
        is_near = within(metres, where[rows], spot_points[candidate[rows]])
        found[rows[is_near]] = candidate[rows[is_near]]
        candidate[rows] += 1
        rows = rows[~is_near & (candidate[rows] < end[rows])]
    return found


def same_spot_among(spots: Records, others: Records) -> Ints:
    """For each spot, the first of its owner's `others` that is at the same spot."""
    return first_within(SAME_SPOT_M, spots["person"], points(spots["lat"], spots["lon"]), others)
