"""The crowd rule beside the two classic cloaking methods."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from anonymizer.cloaking import Stays, climb
from hereabouts_core import grid, tiles
from hereabouts_core.arrays import Ints, rank_in_run, run_starts
from hereabouts_core.ladder import LADDER, Ladder, rungs
from hereabouts_core.limits import AREA_ZOOM, FINEST_ZOOM, HOUR, WEEK
from hereabouts_tools.evaluation.datasets import Dataset


@dataclass(frozen=True)
class Boxes:
    """For each released stay, a rectangle of zoom-17 tiles given by two corners, and a window."""

    stay: Ints
    north_west: Ints
    south_east: Ints
    start: Ints
    end: Ints


def crowd_rule(stays: Stays) -> Boxes:
    cloaks = climb(stays, LADDER)
    return Boxes(cloaks.stay, *tiles.finest_range(cloaks.tile), cloaks.start, cloaks.end)


def interval_cloak(stays: Stays, ladder: Ladder) -> Boxes:
    """Gruteser and Grunwald's method: each stay gets the first region that holds k people, whatever they get."""
    tile, start, end = np.zeros((3, len(stays.k)), dtype=np.int64)
    for zoom, step in ladder:
        region = tiles.ancestor(stays.tile, zoom)
        window = grid.window(grid.origin(stays.tile), stays.arrived, stays.left, step)
        fits = (tile == 0) & (_people_sharing(stays.person, region, *window) >= stays.k) & (stays.finest_zoom >= zoom)
        tile[fits], start[fits], end[fits] = region[fits], window[0][fits], window[1][fits]
    done = np.flatnonzero(tile)
    return Boxes(done, *tiles.finest_range(tile[done]), start[done], end[done])


def hilbert_cloak(stays: Stays, step: int) -> Boxes:
    """Kalnis et al.'s method: order a window's people along a Hilbert curve, and box each bucket of k.

    It runs within each zoom-8 tile, the largest region that the other methods may use. A person who is in a window
    twice takes their place by the first stay along the curve, and the box holds all their stays.
    """
    start, end = grid.window(grid.origin(stays.tile), stays.arrived, stays.left, step)
    group, (_, x, y) = _number(tiles.area_of(stays.tile), start, end), tiles.unpack(stays.tile)
    member, order = _number(group, stays.person), np.lexsort((_hilbert(x, y), group))
    leads = order[np.sort(np.unique(member[order], return_index=True)[1])]
    place = np.empty(len(leads), dtype=np.int64)
    place[member[leads]] = rank_in_run(run_starts(group[leads]))
    people, corners = np.bincount(group[leads])[group], np.zeros((4, len(x)), dtype=np.int64)
    for k in np.unique(stays.k).tolist():
        bucket = _number(group, np.minimum(place[member] // k, people // k - 1))
        for row, values in enumerate((-x, -y, x, y)):
            extreme = np.full(bucket.max() + 1, values.min())
            np.maximum.at(extreme, bucket, values)
            corners[row, stays.k == k] = np.abs(extreme[bucket[stays.k == k]])
    done = np.flatnonzero(people >= stays.k)
    west, north, east, south = corners[:, done]
    return Boxes(
        done, tiles.pack(FINEST_ZOOM, west, north), tiles.pack(FINEST_ZOOM, east, south), start[done], end[done]
    )


def _hilbert(x: Ints, y: Ints) -> Ints:
    distance = np.zeros_like(x)
    for level in reversed(range(FINEST_ZOOM)):
        right, lower = x >> level & 1, y >> level & 1
        distance = distance << 2 | (3 * right) ^ lower
        flip = np.where((right == 1) & (lower == 0), -1, 0)
        x, y = np.where(lower == 0, y ^ flip, x), np.where(lower == 0, x ^ flip, y)
    return distance


def _number(*columns: Ints) -> Ints:
    order, numbers = np.lexsort(columns), np.empty(len(columns[0]), dtype=np.int64)
    numbers[order] = np.cumsum(run_starts(*(column[order] for column in columns))) - 1
    return numbers


def _people_sharing(person: Ints, *columns: Ints) -> Ints:
    group = _number(*columns)
    return np.bincount(group[np.unique(_number(group, person), return_index=True)[1]])[group]


_METHODS: dict[str, Callable[[Stays], Boxes]] = {
    "crowd rule (ours)": crowd_rule,
    "Interval Cloak, 1 h windows": partial(interval_cloak, ladder=rungs(HOUR, FINEST_ZOOM, AREA_ZOOM)),
    "Interval Cloak, on our ladder": partial(interval_cloak, ladder=LADDER),
    "Hilbert Cloak, 1 h windows": partial(hilbert_cloak, step=HOUR),
    "Hilbert Cloak, 1 week windows": partial(hilbert_cloak, step=WEEK),
}


def evaluate(data: Dataset, seeds: range) -> list[dict[str, object]]:
    """Each method's figures, as the mean over several draws of everyone's k, with the worst draw."""
    rows: list[dict[str, object]] = []
    our_draws = [data.stays(seed) for seed in seeds]
    their_draws = [data.unprotected_stays(seed) for seed in seeds]
    for name, method in _METHODS.items():
        draws = our_draws if method is crowd_rule else their_draws
        released, exposed, size = np.array([_measure(stays, method(stays), len(data.checkins.k)) for stays in draws]).T
        figures = {"released": released.mean(), "least_released": released.min(), "under_k": exposed.mean()}
        rows.append({"method": name, **figures, "median_km2_hours": size.mean(), "largest_median": size.max()})
    return rows


def _measure(stays: Stays, boxes: Boxes, sent: int) -> tuple[float, float, float]:
    if not len(boxes.stay):
        return 0, 0, 0
    first, last = tiles.bounds(boxes.north_west), tiles.bounds(boxes.south_east)
    size = (
        tiles.square_km(tiles.Bounds(last.south, first.west, first.north, last.east)) * (boxes.end - boxes.start) / HOUR
    )
    crowd = _people_sharing(stays.person[boxes.stay], boxes.north_west, boxes.south_east, boxes.start, boxes.end)
    return len(boxes.stay) / sent, float((crowd < stays.k[boxes.stay]).mean()), float(np.median(size))
