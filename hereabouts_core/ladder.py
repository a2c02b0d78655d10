"""The ladder that a stay climbs until it finds a crowd."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from hereabouts_core.limits import AREA_ZOOM, DAY, FINEST_ZOOM, HOUR, WEEK


class Rung(NamedTuple):
    zoom: int
    step: int
    """Seconds between the lines of the clock grid."""


Ladder = Sequence[Rung]


def rungs(step: int, finest: int, coarsest: int) -> list[Rung]:
    """One rung for each zoom from `finest` to `coarsest`."""
    return [Rung(zoom, step) for zoom in range(finest, coarsest - 1, -1)]


LADDER: Ladder = (
    *rungs(HOUR, 17, 15),
    *rungs(2 * HOUR, 17, 15),
    *rungs(DAY, 17, 14),
    # One venue over a week says more about who knows whom than one town on one day, so it is tried first.
    *rungs(WEEK, 17, 15),
    *rungs(DAY, 13, 12),
    Rung(11, 8 * HOUR),
    *rungs(WEEK, 14, 8),
)


def check(ladder: Ladder) -> Ladder:
    """Refuse a ladder that the privacy rules do not allow."""
    if not ladder or any(not AREA_ZOOM <= rung.zoom <= FINEST_ZOOM for rung in ladder):
        raise ValueError(f"the ladder needs rungs, with zooms from {AREA_ZOOM} to {FINEST_ZOOM}")
    steps = [HOUR, *sorted(rung.step for rung in ladder), WEEK]
    if any(shorter <= 0 or longer % shorter != 0 for shorter, longer in pairwise(steps)):
        raise ValueError("the rungs' steps must be multiples of one another, from an hour up to a week")
    return ladder
