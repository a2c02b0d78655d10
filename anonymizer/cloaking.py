"""The crowd rule, and the climb up the ladder. Plain functions over arrays, for the service and the file command."""

from dataclasses import dataclass, field
from itertools import accumulate, groupby

import numpy as np
from numpy.typing import NDArray

from hereabouts_core import grid, tiles
from hereabouts_core.arrays import Bools, Ints, rank_in_run, run_starts
from hereabouts_core.ladder import Ladder
from hereabouts_core.limits import FINEST_ZOOM, HOUR, MAX_K, MIN_K, SENSITIVE_ZOOM

_WORTH_OF_A_RELEASE = 4
_MERGED_RUNGS = 2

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
    home_zoom: Ints
    """At this zoom, and at coarser ones that are still small, the tile would hold the owner's home. 0 for none."""

    def take(self, rows: Ints) -> "Stays":
        return Stays(**{name: column[rows] for name, column in vars(self).items()})


@dataclass(frozen=True)
class Cloaks:
    """One cloak for each released stay."""

    stay: Ints
    """Which of the stays it hides."""
    tile: Ints
    start: Ints
    end: Ints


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
    """Release each stay on the first rung where it has a crowd, using only rungs whose windows end by `ended_by`.

    Windows nest, and a stay that failed on a rung fails there again unless new stays have come. So running this again
    and again as windows fall due gives the same cloaks as running it once at the end.
    """
    origins, longest = grid.origin(stays.tile), 0
    zoom, step = np.zeros((2, len(origins)), dtype=np.int64)
    for this_step, same_step in groupby(ladder, key=lambda rung: rung.step):
        # Rungs run in order, so one with a short window also waits for any longer window before it.
        rows, longest = np.flatnonzero(zoom == 0), max(longest, this_step)
        if ended_by is not None:
            rows = rows[grid.window(origins[rows], stays.arrived[rows], stays.left[rows], longest)[1] <= ended_by]
        rows, key = _by_cloak(stays, origins, rows, this_step)
        found = np.zeros(len(rows), dtype=np.int64)
        for rung in same_step:
            at = np.flatnonzero(found == 0)
            at = at[_not_alone(key[at], rung.zoom)]
            found[at[_release(stays, rows[at], _cloak_numbers(key[at], rung.zoom), rung.zoom)]] = rung.zoom
            if rung == ladder[-1]:
                _take_in_the_stranded(stays, rows, key, found, rung.zoom)
        zoom[rows], step[rows] = found, this_step
    done = np.flatnonzero(zoom)
    start, end = grid.window(origins[done], stays.arrived[done], stays.left[done], step[done])
    return Cloaks(done, tiles.ancestor(stays.tile[done], zoom[done]), start, end)


def _by_cloak(stays: Stays, origins: Ints, rows: Ints, step: int) -> tuple[Ints, NDArray[np.uint64]]:
    """Sort by window, then tile. The stays of one cloak are then neighbours at every zoom."""
    start, end = grid.window(origins[rows], stays.arrived[rows], stays.left[rows], step)
    window = (start // HOUR << 10 | (end - start) // HOUR).astype(np.uint64)
    key = window << _TILE_BITS | (stays.tile[rows] - (1 << _TILE_BITS)).astype(np.uint64)
    order = np.argsort(key)
    return rows[order], key[order]


def _not_alone(key: NDArray[np.uint64], zoom: int) -> Ints:
    """The stays whose cloak holds enough stays for the smallest crowd. On a fine rung those are few."""
    cloak, enough = key >> 2 * (FINEST_ZOOM - zoom), np.zeros(len(key), dtype=bool)
    spanned = cloak[MIN_K - 1 :] == cloak[: 1 - MIN_K]
    for offset in range(MIN_K):
        enough[offset : offset + len(spanned)] |= spanned
    return np.flatnonzero(enough)


def _cloak_numbers(key: NDArray[np.uint64], zoom: int) -> Ints:
    return np.cumsum(run_starts(key >> 2 * (FINEST_ZOOM - zoom))) - 1


def _take_in_the_stranded(stays: Stays, rows: Ints, key: NDArray[np.uint64], found: Ints, zoom: int) -> None:
    """Move whole crowds up to the top rung from just below it, where stranded stays gain more than those lose.

    A move costs one for each stay and zoom level, and a stranded stay that it gives a crowd is worth four of those.
    Everyone who moves gives up the finer cloak, so the app knows no more of them than of the stay that they hide.
    """
    for finest in range(zoom + 1, zoom + 1 + _MERGED_RUNGS):
        at = np.flatnonzero(found <= finest)
        cloak, is_stranded = _cloak_numbers(key[at], zoom), found[at] == 0
        mixed = (np.bincount(cloak, is_stranded) * np.bincount(cloak, found[at] > zoom) > 0)[cloak]
        at, cloak = at[mixed], cloak[mixed]
        pooled = _release(stays, rows[at], cloak, zoom)
        at, cloak = at[pooled], cloak[pooled]
        worth = np.bincount(cloak, np.where(found[at] == 0, _WORTH_OF_A_RELEASE, zoom - found[at]))
        found[at[worth[cloak] > 0]] = zoom


def _release(stays: Stays, rows: Ints, cloak: Ints, zoom: int) -> Bools:
    is_allowed = zoom <= stays.finest_zoom[rows]
    if zoom > SENSITIVE_ZOOM:
        is_allowed &= zoom > stays.home_zoom[rows]
    hopeful = np.flatnonzero(is_allowed)
    released = np.zeros(len(rows), dtype=bool)
    released[hopeful] = in_crowd(cloak[hopeful], stays.person[rows[hopeful]], stays.k[rows[hopeful]])
    return released


def next_window_end(tile: Ints, arrived: Ints, left: Ints, ladder: Ladder, after: int) -> Ints:
    """The end of each stay's first window that ends after `after`, or 0 where it has none left."""
    origins, ends = grid.origin(tile), np.zeros(len(tile), dtype=np.int64)
    for step in sorted(set(accumulate((rung.step for rung in ladder), max)), reverse=True):
        end = grid.window(origins, arrived, left, step)[1]
        ends = np.where(end > after, end, ends)
    return ends
