"""The classic cloaking methods that ours is compared with."""

from dataclasses import dataclass

import numpy as np

from anonymizer.cloaking import Cloaks, Stays
from anonymizer.crowd_rule import in_crowd
from hereabouts_core import grid, tiles
from hereabouts_core.arrays import Ints, rank_in_run, run_starts
from hereabouts_core.ladder import Ladder
from hereabouts_core.limits import FINEST_ZOOM


@dataclass(frozen=True)
class Boxes:
    """For each released stay, a rectangle of zoom-17 tiles given by two corners, and a window."""

    stay: Ints
    north_west: Ints
    south_east: Ints
    start: Ints
    end: Ints

    @classmethod
    def of(cls, cloaks: Cloaks) -> "Boxes":
        north_west, south_east = tiles.finest_range(cloaks.tile)
        return cls(cloaks.stay, north_west, south_east, cloaks.start, cloaks.end)


def interval_cloak(stays: Stays, ladder: Ladder) -> Cloaks:
    """Gruteser and Grunwald's method: each stay gets the first region that holds k people, whatever they get."""
    is_released = np.zeros(len(stays.k), dtype=bool)
    tile = np.zeros(len(stays.k), dtype=np.int64)
    start = np.zeros_like(tile)
    end = np.zeros_like(tile)
    for zoom, step in ladder:
        region = tiles.ancestor(stays.tile, zoom)
        window_start, window_end = grid.window(grid.origin(stays.tile), stays.arrived, stays.left, step)
        has_k_people = people_sharing(stays.person, region, window_start, window_end) >= stays.k
        fits = ~is_released & has_k_people & (stays.finest_zoom >= zoom)
        tile[fits] = region[fits]
        start[fits] = window_start[fits]
        end[fits] = window_end[fits]
        is_released |= fits
    released = np.flatnonzero(is_released)
    return Cloaks(released, tile[released], start[released], end[released])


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


def hilbert_cloak_by_stay(stays: Stays, step: int) -> Boxes:
    """Hilbert Cloak, adapted to windows in which a person is at several places, and to mixed k.

    It orders stays and not people, and closes a bucket once it has as many people as any of them asks for.
    """
    start, end = grid.window(grid.origin(stays.tile), stays.arrived, stays.left, step)
    group = _group_numbers(tiles.area_of(stays.tile), start, end)
    _, x, y = tiles.unpack(stays.tile)
    rows = np.lexsort((_hilbert_distance(x, y), group))
    rows = rows[in_crowd(group[rows], stays.person[rows], stays.k[rows])]
    is_first = np.zeros(len(rows), dtype=bool)
    for positions in np.split(np.arange(len(rows)), np.flatnonzero(run_starts(group[rows]))[1:]):
        in_group = rows[positions]
        is_first[positions[_bucket_starts(stays.person[in_group].tolist(), stays.k[in_group].tolist())]] = True
    bucket = np.cumsum(is_first) - 1
    west, east = _range_in_bucket(bucket, x[rows])
    north, south = _range_in_bucket(bucket, y[rows])
    north_west = tiles.pack(FINEST_ZOOM, west, north)
    south_east = tiles.pack(FINEST_ZOOM, east, south)
    return Boxes(rows, north_west, south_east, start[rows], end[rows])


def _bucket_starts(person: list[int], k: list[int]) -> list[int]:
    """Where each bucket begins among one group's stays, which together are a crowd."""
    starts = []
    start = 0
    members: set[int] = set()
    needed = 0
    for position, owner in enumerate(person):
        members.add(owner)
        needed = max(needed, k[position])
        if len(members) >= needed:
            starts.append(start)
            start = position + 1
            members = set()
            needed = 0
    # Those who are left over join the last bucket, and that joins the one before it until it has enough people.
    while starts and len(set(person[starts[-1] :])) < max(k[starts[-1] :]):
        starts.pop()
    return starts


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
    least = np.full(len(bucket), values.max(initial=0))
    greatest = np.full(len(bucket), values.min(initial=0))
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


def people_sharing(person: Ints, *columns: Ints) -> Ints:
    """For each row, how many distinct people have a row that equals it in these columns."""
    group = _group_numbers(*columns)
    _, one_row_a_member = np.unique(_group_numbers(group, person), return_index=True)
    return np.bincount(group[one_row_a_member])[group]
