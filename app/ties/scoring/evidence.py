"""What ties are worked out from: who shared which cloak, and who is friends with whom."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app import graphs
from app.graphs import Matrix
from hereabouts_core import grid, tiles
from hereabouts_core.arrays import Bools, Ints
from hereabouts_core.limits import FINEST_ZOOM, HOUR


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
        window = start // HOUR << 24 | end // HOUR
        windows = np.unique(window)
        keys, cloak = np.unique(np.searchsorted(windows, window) << 36 | tile, return_inverse=True)
        start, end = np.divmod(windows[keys >> 36], 1 << 24)
        visits = graphs.incidence(person, cloak, (friends.shape[0], len(keys)))
        return cls(visits, keys & (1 << 36) - 1, start * HOUR, end * HOUR, friends)

    @property
    def people(self) -> int:
        return int(self.friends.shape[0])

    @cached_property
    def crowd(self) -> Ints:
        return np.bincount(self.visits.indices, minlength=len(self.tile))

    @cached_property
    def keys(self) -> Ints:
        """A hash of each cloak, which is the same in any evidence that holds it."""
        return (self.start // HOUR << 24 | self.end // HOUR) * 0x2545F4914F6CDD1D + self.tile

    def usual_tiles(self, zoom: int) -> Ints:
        """The tile of this zoom that holds most of each person's visits, or 0 if none of their cloaks is that fine."""
        fine = tiles.zoom_of(self.tile) >= zoom
        distinct, tile = np.unique(np.append(0, tiles.ancestor(self.tile, zoom) * fine), return_inverse=True)
        cloak = self.visits.indices
        counts = graphs.tally(
            graphs.row_numbers(self.visits), tile[1:][cloak], (self.people, len(distinct)), 1.0 * fine[cloak]
        )
        best, usual = graphs.strongest(counts, 1), np.zeros(self.people, dtype=np.int64)
        usual[graphs.row_numbers(best)] = distinct[best.indices]
        return usual

    @cached_property
    def _extents(self) -> list[tuple[Ints, Ints]]:
        """Each cloak's week, and the zoom-17 columns and rows that it covers or touches."""
        zoom, x, y = tiles.unpack(self.tile)
        side, week = 1 << FINEST_ZOOM - zoom, grid.week_of(self.tile, self.start)
        return [(week, week), (x * side, (x + 1) * side), (y * side, (y + 1) * side)]

    def have_met(self, shared: Matrix) -> Bools:
        """Given pairs by their shared cloaks: whether those lie in two different weeks and two separate tiles.

        Tiles that overlap or touch are not separate, so waiting at one venue is never enough, even at a tile's edge.
        """
        met, some = np.zeros(shared.shape[0], dtype=bool), np.flatnonzero(graphs.degrees(shared))
        cloaks, starts = shared.indices, shared.indptr[some]
        weeks, across, down = (
            np.maximum.reduceat(low[cloaks], starts) > np.minimum.reduceat(high[cloaks], starts)
            for low, high in self._extents
        )
        met[some] = weeks & (across | down)
        return met
