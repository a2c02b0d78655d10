"""The crowd rule, and the climb up the ladder. Plain functions over arrays, for the service and the file command."""

from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from hereabouts_core import grid, tiles
from hereabouts_core.arrays import Bools, Ints, rank_in_run, run_starts
from hereabouts_core.ladder import Ladder
from hereabouts_core.limits import FINEST_ZOOM, HOUR, LONG_STAY, MAX_K, MIN_K, SENSITIVE_ZOOM

_TILE_BITS = 2 * FINEST_ZOOM
_K_BITS = MAX_K.bit_length()


@dataclass(frozen=True)
class Stays:
    person: Ints
    arrived: Ints = field(repr=False)
    left: Ints = field(repr=False)
    tile: Ints = field(repr=False)
    """At zoom 17: all of a position that cloaking needs."""
    k: Ints
    finest_zoom: Ints


@dataclass(frozen=True)
class Cloaks:
    """One cloak for each released stay."""

    stay: Ints
    """Which of the stays it hides."""
    tile: Ints
    start: Ints
    end: Ints


def starting_zoom(arrived: Ints, left: Ints, sensitive: Bools | bool = False) -> Ints:
    """Long stays are home and work, and a workout's ends usually are too."""
    return np.where((left - arrived >= LONG_STAY) | sensitive, SENSITIVE_ZOOM, FINEST_ZOOM)


def in_crowd(cloak: Ints, person: Ints, k: Ints) -> Bools:
    """The crowd rule: mark the stays that may be released under their cloak.

    A cloak's crowd is its largest set of j distinct people who each ask for at most j. A stay is released if its own k
    is at most j, so at least k people are released under that very cloak. `cloak` numbers the cloaks from zero.
    """
    people = int(person.max(initial=0)) + 1
    by_member = np.sort((cloak * people + person) << _K_BITS | k)
    members = by_member[run_starts(by_member >> _K_BITS)]
    by_k = np.sort(((members >> _K_BITS) // people) << _K_BITS | members & (1 << _K_BITS) - 1)
    their_cloak, their_k = by_k >> _K_BITS, by_k & (1 << _K_BITS) - 1
    so_far = rank_in_run(run_starts(their_cloak)) + 1
    content = their_k <= so_far
    crowd = np.zeros(int(cloak.max(initial=0)) + 1, dtype=np.int64)
    np.maximum.at(crowd, their_cloak[content], so_far[content])
    return k <= crowd[cloak]


def climb(stays: Stays, ladder: Ladder, ended_by: int | None = None) -> Cloaks:
    """Release each stay on the first rung where it has a crowd, using only windows that end by `ended_by`.

    Windows nest, and a stay that failed on a rung fails there again unless new stays have come. So running this again
    and again as windows fall due gives the same cloaks as running it once at the end.
    """
    origins = grid.origin(stays.tile)
    zoom, step = np.zeros((2, len(origins)), dtype=np.int64)
    for this_step, same_step in groupby(ladder, key=lambda rung: rung.step):
        rows = np.flatnonzero(zoom == 0)
        start, end = grid.window(origins[rows], stays.arrived[rows], stays.left[rows], this_step)
        if ended_by is not None:
            due = end <= ended_by
            rows, start, end = rows[due], start[due], end[due]
        # In this order the stays of one cloak are neighbours at every zoom, so one sort serves all the step's rungs.
        window = (start // HOUR << 10 | (end - start) // HOUR).astype(np.uint64)
        key = window << _TILE_BITS | (stays.tile[rows] - (1 << _TILE_BITS)).astype(np.uint64)
        order = np.argsort(key)
        rows, key = rows[order], key[order]
        for rung in same_step:
            released = _release(stays, rows, run_starts(key >> 2 * (FINEST_ZOOM - rung.zoom)), rung.zoom)
            zoom[rows[released]], step[rows[released]] = rung
            rows, key = rows[~released], key[~released]
    done = np.flatnonzero(zoom)
    start, end = grid.window(origins[done], stays.arrived[done], stays.left[done], step[done])
    return Cloaks(done, tiles.ancestor(stays.tile[done], zoom[done]), start, end)


def _release(stays: Stays, rows: Ints, new_cloak: Bools, zoom: int) -> Bools:
    cloak = np.cumsum(new_cloak) - 1
    hopeful = np.flatnonzero(np.bincount(cloak)[cloak] >= MIN_K)
    hopeful = hopeful[stays.finest_zoom[rows[hopeful]] >= zoom]
    released = np.zeros(len(rows), dtype=bool)
    released[hopeful] = in_crowd(cloak[hopeful], stays.person[rows[hopeful]], stays.k[rows[hopeful]])
    return released


def next_window_end(tile: Ints, arrived: Ints, left: Ints, ladder: Ladder, after: int) -> Ints:
    """The end of each stay's first window that ends after `after`, or 0 where it has none left."""
    origins, ends = grid.origin(tile), np.zeros(len(tile), dtype=np.int64)
    for step in sorted({rung.step for rung in ladder}, reverse=True):
        end = grid.window(origins, arrived, left, step)[1]
        ends = np.where(end > after, end, ends)
    return ends
