"""The crowd rule beside the two classic cloaking methods."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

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
    north_west, south_east = tiles.finest_range(cloaks.tile)
    return Boxes(cloaks.stay, north_west, south_east, cloaks.start, cloaks.end)


def interval_cloak(stays: Stays, ladder: Ladder) -> Boxes:
    """Gruteser and Grunwald's method: each stay gets the first region that holds k people, whatever they get."""
    is_released = np.zeros(len(stays.k), dtype=bool)
    tile = np.zeros(len(stays.k), dtype=np.int64)
    start = np.zeros_like(tile)
    end = np.zeros_like(tile)
    for zoom, step in ladder:
        region = tiles.ancestor(stays.tile, zoom)
        window_start, window_end = grid.window(grid.origin(stays.tile), stays.arrived, stays.left, step)
        has_k_people = _people_sharing(stays.person, region, window_start, window_end) >= stays.k
        fits = ~is_released & has_k_people & (stays.finest_zoom >= zoom)
        tile[fits] = region[fits]
        start[fits] = window_start[fits]
        end[fits] = window_end[fits]
        is_released |= fits
    released = np.flatnonzero(is_released)
    north_west, south_east = tiles.finest_range(tile[released])
    return Boxes(released, north_west, south_east, start[released], end[released])


def hilbert_cloak(stays: Stays, step: int) -> Boxes:
    """Kalnis et al.'s method: order a window's people along a Hilbert curve, and box each bucket of k.

    It runs within each zoom-8 tile, the largest region that the other methods may use. A person who is in a window
    twice takes their place by the first stay along the curve, and the box holds all their stays.
    """
    start, end = grid.window(grid.origin(stays.tile), stays.arrived, stays.left, step)
    group = _group_numbers(tiles.area_of(stays.tile), start, end)
    _, x, y = tiles.unpack(stays.tile)
    place, people = _places_along_the_curve(stays.person, group, _hilbert_distance(x, y))

    north_west = np.zeros(len(x), dtype=np.int64)
    south_east = np.zeros(len(x), dtype=np.int64)
    for k in np.unique(stays.k).tolist():
        last_bucket = people // k - 1  # it takes those who are left over
        bucket = _group_numbers(group, np.minimum(place // k, last_bucket))
        west, east = _range_in_bucket(bucket, x)
        north, south = _range_in_bucket(bucket, y)
        has_this_k = stays.k == k
        north_west[has_this_k] = tiles.pack(FINEST_ZOOM, west[has_this_k], north[has_this_k])
        south_east[has_this_k] = tiles.pack(FINEST_ZOOM, east[has_this_k], south[has_this_k])
    released = np.flatnonzero(people >= stays.k)
    return Boxes(released, north_west[released], south_east[released], start[released], end[released])


def _places_along_the_curve(person: Ints, group: Ints, distance: Ints) -> tuple[Ints, Ints]:
    """For each stay, its owner's place among the people of its group, and how many those are."""
    member = _group_numbers(group, person)
    order = np.lexsort((distance, group))
    _, first_positions = np.unique(member[order], return_index=True)
    first_stays = order[np.sort(first_positions)]
    place_of_member = np.empty(len(first_stays), dtype=np.int64)
    place_of_member[member[first_stays]] = rank_in_run(run_starts(group[first_stays]))
    return place_of_member[member], np.bincount(group[first_stays])[group]


def _range_in_bucket(bucket: Ints, values: Ints) -> tuple[Ints, Ints]:
    """For each row, the least and the greatest value in its bucket."""
    least = np.full(bucket.max() + 1, values.max())
    greatest = np.full(bucket.max() + 1, values.min())
    np.minimum.at(least, bucket, values)
    np.maximum.at(greatest, bucket, values)
    return least[bucket], greatest[bucket]


def _hilbert_distance(x: Ints, y: Ints) -> Ints:
    """How far along the curve each zoom-17 tile lies. Each zoom adds a quadrant, and turns the square for the next."""
    distance = np.zeros_like(x)
    for level in reversed(range(FINEST_ZOOM)):
        is_east = (x & (1 << level)) != 0
        is_south = (y & (1 << level)) != 0
        # The curve runs north-west, south-west, south-east, north-east.
        quadrant = np.where(is_east, np.where(is_south, 2, 3), np.where(is_south, 1, 0))
        distance = 4 * distance + quadrant
        is_mirrored = is_east & ~is_south
        mirrored_x = np.where(is_mirrored, ~x, x)
        mirrored_y = np.where(is_mirrored, ~y, y)
        x = np.where(is_south, mirrored_x, mirrored_y)
        y = np.where(is_south, mirrored_y, mirrored_x)
    return distance


def _group_numbers(*columns: Ints) -> Ints:
    """Number the rows from zero, giving equal rows the same number."""
    order = np.lexsort(columns)
    numbers = np.empty(len(order), dtype=np.int64)
    numbers[order] = np.cumsum(run_starts(*(column[order] for column in columns))) - 1
    return numbers


def _people_sharing(person: Ints, *columns: Ints) -> Ints:
    """For each row, how many distinct people have a row that equals it in these columns."""
    group = _group_numbers(*columns)
    _, one_row_a_member = np.unique(_group_numbers(group, person), return_index=True)
    return np.bincount(group[one_row_a_member])[group]


class _Figures(NamedTuple):
    share_released: float
    share_under_k: float
    median_km2_hours: float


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
    protected_draws = [data.stays(seed) for seed in seeds]
    unprotected_draws = [data.unprotected_stays(seed) for seed in seeds]
    for name, method in _METHODS.items():
        draws = protected_draws if method is crowd_rule else unprotected_draws
        figures = [_measure(stays, method(stays), len(data.checkins.k)) for stays in draws]
        released = np.array([draw.share_released for draw in figures])
        sizes = np.array([draw.median_km2_hours for draw in figures])
        rows.append(
            {
                "method": name,
                "released": released.mean(),
                "least_released": released.min(),
                "under_k": np.mean([draw.share_under_k for draw in figures]),
                "median_km2_hours": sizes.mean(),
                "largest_median": sizes.max(),
            }
        )
    return rows


def _measure(stays: Stays, boxes: Boxes, sent: int) -> _Figures:
    if not len(boxes.stay):
        return _Figures(share_released=0.0, share_under_k=0.0, median_km2_hours=0.0)
    north_west = tiles.bounds(boxes.north_west)
    south_east = tiles.bounds(boxes.south_east)
    bounds = tiles.Bounds(south=south_east.south, west=north_west.west, north=north_west.north, east=south_east.east)
    km2_hours = tiles.square_km(bounds) * (boxes.end - boxes.start) / HOUR
    crowd = _people_sharing(stays.person[boxes.stay], boxes.north_west, boxes.south_east, boxes.start, boxes.end)
    return _Figures(
        share_released=len(boxes.stay) / sent,
        share_under_k=float(np.mean(crowd < stays.k[boxes.stay])),
        median_km2_hours=float(np.median(km2_hours)),
    )
