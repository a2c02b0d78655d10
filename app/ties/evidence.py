"""What ties are worked out from: who shared which cloak, and who is friends with whom."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app import graphs
from app.graphs import Matrix
from hereabouts_core import grid, tiles
from hereabouts_core.arrays import Bools, Ints, batches
from hereabouts_core.limits import HOUR


@dataclass(frozen=True)
class Evidence:
    """People are numbered from zero, and so are the distinct cloaks."""

    visits: Matrix
    """People by cloaks."""
    tile: Ints
    start: Ints
    end: Ints
    friends: Matrix

    @classmethod
    def of(cls, person: Ints, tile: Ints, start: Ints, end: Ints, friends: Matrix) -> "Evidence":
        window = np.unique(start // HOUR << 24 | end // HOUR, return_inverse=True)[1]
        _, firsts, cloak = np.unique(window << 36 | tile, return_index=True, return_inverse=True)
        visits = graphs.incidence(person, cloak, (friends.shape[0], len(firsts)))
        return cls(visits, tile[firsts], start[firsts], end[firsts], friends)

    @property
    def people(self) -> int:
        return int(self.friends.shape[0])

    @cached_property
    def crowd(self) -> Ints:
        return np.bincount(self.visits.indices, minlength=len(self.tile))

    def have_met(self, a: Ints, b: Ints) -> Bools:
        """Whether each pair shared cloaks in two different weeks and in two tiles that do not overlap.

        Someone who waits at one venue can meet neither condition's second half: all their tiles hold that venue.
        """
        week, (first, last) = grid.week_of(self.tile, self.start), tiles.finest_range(self.tile)
        met, sizes = np.zeros(len(a), dtype=bool), graphs.degrees(self.visits)
        for batch in batches(sizes[a] + sizes[b], 5e6):
            shared = self.visits[a[batch]].multiply(self.visits[b[batch]]).tocsr()
            some = np.flatnonzero(graphs.degrees(shared))
            cloaks, starts = shared.indices, shared.indptr[some]
            weeks = np.maximum.reduceat(week[cloaks], starts) > np.minimum.reduceat(week[cloaks], starts)
            apart = np.maximum.reduceat(first[cloaks], starts) > np.minimum.reduceat(last[cloaks], starts)
            met[batch.start + some] = weeks & apart
        return met
