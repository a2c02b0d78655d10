from collections import defaultdict
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anonymizer.admission import Verdict, judge_together
from anonymizer.cloaking import Stays, climb
from anonymizer.crowd_rule import in_crowd
from hereabouts_core import tiles
from hereabouts_core.ladder import LADDER, Rung, check, rungs
from hereabouts_core.limits import DAY, HOUR, WEEK
from tests.world import CAFE, NOON


def random_stays(seed, count=3000):
    rng = np.random.default_rng(seed)
    person, arrived = rng.integers(0, 60, count), NOON + rng.integers(0, 2 * WEEK, count)
    left = arrived + rng.choice([0, 0, HOUR // 2, 9 * HOUR], count)
    lat, lon = np.array(CAFE)[:, None] + rng.normal(0, 1, (2, count)) * rng.choice([0.0005, 0.01, 0.5], count)
    k = rng.integers(3, 11, 60)[person] + (rng.random(count) < 0.1) * 4
    zoom = np.where(left - arrived >= 6 * HOUR, 14, 17)
    return Stays(person, arrived, left, tiles.locate(lat, lon), k, zoom, home_zoom=np.zeros_like(zoom))


def by_stay(cloaks, rows=None):
    stay = cloaks.stay if rows is None else rows[cloaks.stay]
    return dict(zip(stay.tolist(), zip(cloaks.tile, cloaks.start, cloaks.end, strict=True), strict=True))


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(3, 6)), max_size=9))
def test_the_crowd_rule_releases_the_largest_set_in_which_everyone_has_their_k(stays):
    subsets = (set(each) for size in range(len(stays) + 1) for each in combinations(range(len(stays)), size))
    safe = [each for each in subsets if all(stays[i][1] <= len({stays[j][0] for j in each}) for i in each)]
    person, k = np.array(stays, dtype=np.int64).reshape(-1, 2).T
    assert set(np.flatnonzero(in_crowd(np.zeros_like(k), person, k))) == max(safe, key=len)


@pytest.mark.parametrize("seed", range(5))
def test_every_cloak_holds_its_stay_and_at_least_k_people(seed):
    stays = random_stays(seed)
    cloaks, members = by_stay(climb(stays, LADDER)), defaultdict(set)
    for stay, cloak in cloaks.items():
        members[cloak].add(stays.person[stay])
    assert len(cloaks) > 2000
    for stay, (tile, start, end) in cloaks.items():
        zoom = tiles.zoom_of(tile)
        assert len(members[tile, start, end]) >= stays.k[stay]
        assert tiles.ancestor(stays.tile[stay], zoom) == tile
        assert start <= stays.arrived[stay] <= stays.left[stay] <= end
        assert zoom <= (14 if stays.left[stay] - stays.arrived[stay] >= 6 * HOUR else 17)


def released_zooms(ladder, columns, k, home_zoom):
    """One stay for each person, all at one time, in these columns of one row of zoom-17 tiles."""
    time = np.full(len(k), NOON)
    tile = tiles.pack(17, np.array(columns), 0)
    stays = Stays(np.arange(len(k)), time, time, tile, np.array(k), np.full(len(k), 17), np.array(home_zoom))
    cloaks = climb(stays, check(ladder))
    return dict(zip(cloaks.stay.tolist(), tiles.zoom_of(cloaks.tile).tolist(), strict=True))


def test_a_crowd_moves_to_the_top_rung_only_if_its_tile_there_holds_no_members_home():
    ladder = rungs(WEEK, 16, 15)
    columns = [0, 0, 0, 2]
    assert released_zooms(ladder, columns, [3] * 4, home_zoom=[0, 0, 0, 0]) == {0: 15, 1: 15, 2: 15, 3: 15}
    assert released_zooms(ladder, columns, [3] * 4, home_zoom=[15, 0, 0, 0]) == {0: 16, 1: 16, 2: 16}


def test_the_top_rung_takes_nobody_out_of_a_coarser_crowd():
    ladder = [Rung(13, WEEK), Rung(10, WEEK), Rung(12, WEEK)]
    zooms = released_zooms(ladder, columns=[0, 0, 0, 16, 32, 64, 0], k=[3, 3, 3, 3, 3, 3, 5], home_zoom=[0] * 7)
    assert zooms == {0: 13, 1: 13, 2: 13, 3: 10, 4: 10, 5: 10}


def test_releasing_as_windows_fall_due_equals_releasing_once():
    stays, released = random_stays(9), {}
    for now in range(NOON, NOON + 5 * WEEK, 7 * HOUR):
        rows = np.setdiff1d(np.arange(len(stays.k)), list(released))
        released |= by_stay(climb(stays.take(rows), LADDER, now), rows)
    assert released == by_stay(climb(stays, LADDER))


def judge(*stays, earlier=0):
    arrived, left, place = np.array(stays).T
    return judge_together(
        np.zeros_like(place), NOON + arrived, NOON + left, place, np.arange(len(stays)) < earlier
    ).tolist()


def test_one_person_cannot_be_in_two_places():
    ok, repeated, overlaps = Verdict.ADMITTED, Verdict.REPEATED, Verdict.OVERLAPS
    assert judge((0, 10, 1), (10, 20, 2), (20, 20, 3)) == [ok, ok, ok]
    assert judge((0, 10, 1), (5, 100, 2), (50, 60, 3)) == [ok, overlaps, ok]
    assert judge((0, 0, 1), (0, 0, 1), (0, 0, 2), (0, 0, 2)) == [ok, repeated, overlaps, overlaps]
    assert judge((5, 6, 1), (0, 10, 2), (5, 6, 1), earlier=1) == [ok, overlaps, repeated]


def test_the_daily_limit_counts_earlier_uploads_first():
    verdicts = judge(*((1000 + n, 1000 + n, 1) for n in range(199)), (0, 0, 1), (1, 1, 1), (DAY, DAY, 1), earlier=199)
    assert verdicts[199:] == [Verdict.ADMITTED, Verdict.TOO_MANY_THAT_DAY, Verdict.ADMITTED]
