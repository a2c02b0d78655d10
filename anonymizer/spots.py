"""Spots: positions that belong to a person, and which of them lie near one another. Many people at a time."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from hereabouts_core.arrays import Bools, Floats, Ints, Records, run_starts
from hereabouts_core.stays import in_space

SPOT = np.dtype(
    [
        ("person", "<i8"),
        ("lat", "<f8"),
        ("lon", "<f8"),
        ("tile", "<i8"),  # at zoom 17
        ("first_day", "<i8"),  # counted from 1970; a day runs from dawn to dawn
        ("last_day", "<i8"),
        ("is_habit", "?"),
        ("expires_at", "<i8"),
    ]
)
"""An own place or a sighting."""

SAME_SPOT_M = 100
"""The same as the radius of a stay."""
MOST_SPOTS = 2000
"""Of one kind, for one person. It bounds the work and the memory, far above what a real life brings."""
NOWHERE = -1
"""In place of the row of a spot."""

Points = NDArray[np.float64]
"""One row of x, y and z for each position, in metres."""
Pairs = Iterator[tuple[Ints, Ints]]
"""Rounds of rows, each beside the row of a spot. No row comes twice in a round."""


def points(lat: Floats, lon: Floats) -> Points:
    return np.stack(in_space(lat, lon), axis=1)


def within(metres: float | Ints, a: Points, b: Points) -> Bools:
    apart = a - b
    squared_distance = np.einsum("ij,ij->i", apart, apart)
    return np.asarray(squared_distance <= metres**2)


def groups(spots: Records) -> Ints:
    """For each row, the first row of its group. The rows must be sorted by person.

    In each round, everyone's first row that has no group yet takes in the rows near it.
    """
    spot_points = points(spots["lat"], spots["lon"])
    group = np.full(len(spots), NOWHERE)
    rows = np.arange(len(spots))
    for _ in range(MOST_SPOTS):
        if not len(rows):
            break
        is_first = run_starts(spots["person"][rows])
        owner_number = np.cumsum(is_first) - 1
        first = rows[is_first][owner_number]
        is_near = within(SAME_SPOT_M, spot_points[rows], spot_points[first])
        group[rows[is_near]] = first[is_near]
        rows = rows[~is_near]
    return group


def with_each_of_their_spots(person: Ints, spots: Records) -> Pairs:
    """Pair each row with its owner's first spot, then with their second, and so on. `spots` is sorted by person."""
    spot = np.searchsorted(spots["person"], person, side="left")
    end = np.searchsorted(spots["person"], person, side="right")
    rows = np.flatnonzero(spot < end)
    while len(rows):
        yield rows, spot[rows]
        spot[rows] += 1
        rows = rows[spot[rows] < end[rows]]


def same_spot_among(spots: Records, others: Records) -> Ints:
    """For each spot, one of its owner's `others` that is at the same spot. `others` is sorted by person."""
    here = points(spots["lat"], spots["lon"])
    there = points(others["lat"], others["lon"])
    found = np.full(len(spots), NOWHERE)
    for rows, other in with_each_of_their_spots(spots["person"], others):
        is_same = (found[rows] == NOWHERE) & within(SAME_SPOT_M, here[rows], there[other])
        found[rows[is_same]] = other[is_same]
    return found
