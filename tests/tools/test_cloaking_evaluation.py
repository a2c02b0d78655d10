import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from anonymizer import delivery, release
from anonymizer.cloaking import climb
from client_sdk.tables import Hints
from hereabouts_core import tiles
from hereabouts_core.ladder import LADDER
from hereabouts_core.limits import DAY, HOUR, WEEK
from hereabouts_tools.evaluation import cloaking, cloaking_peers, datasets, replay
from tests.world import CAFE, NOON, PARK, command, seconds, stay

PEOPLE = 8
MIDNIGHT = NOON + 12 * HOUR


def write_checkins(path, rows):
    pl.DataFrame(rows, schema=["user_id", "time", "lat", "lon"], orient="row").write_csv(path)
    return datasets.from_files(path, None, Hints())


@pytest.fixture
def town(tmp_path):
    """Four nights make the café a home, unknown on the first day and forgotten by the last. By day people scatter."""
    rng = np.random.default_rng(0)
    rows = []
    for person in range(PEOPLE):
        for day in (0, 1, 2, 3, 4, 120):
            lat, lon = PARK + rng.normal(0, rng.choice([0.001, 0.02, 0.3]), 2)
            rows.append((person, MIDNIGHT + day * DAY + int(rng.integers(9 * HOUR, 17 * HOUR)), lat, lon))
            hour = 18 if day in (0, 120) else 22
            rows.append((person, MIDNIGHT + day * DAY + hour * HOUR + person, *CAFE))
    return write_checkins(tmp_path / "town.csv", rows)


def as_visits(stays, cloaks):
    bounds = tiles.bounds(cloaks.tile)
    columns = (stays.person[cloaks.stay], cloaks.start, cloaks.end, bounds.south.round(5), bounds.east.round(5))
    return set(zip(*(column.tolist() for column in columns), strict=True))


def test_the_replay_releases_what_the_scheduled_service_does_and_not_what_hindsight_would(sqlite_world, town):
    world = sqlite_world
    people = world.people(PEOPLE, k=3)
    exact = town.exact_stays()
    for day in (*range(1, 13), *range(121, 133)):
        world.now = MIDNIGHT + day * DAY
        for row in np.flatnonzero((world.now - DAY < exact.left) & (exact.left <= world.now)):
            people[exact.person[row]].upload(stay(int(exact.arrived[row]), (exact.lat[row], exact.lon[row])))
        release.release(world.anonymizer)
        world.now += 23 * HOUR
        release.release(world.anonymizer)
    delivery.deliver(world.anonymizer)
    served = {
        (number, seconds(visit["start"]), seconds(visit["end"]), round(visit["south"], 5), round(visit["east"], 5))
        for number, person in enumerate(people)
        for visit in person.visits()
    }

    stays = town.stays(seed=0, k=3)
    assert as_visits(stays, replay.day_by_day(exact, stays.k)) == served
    assert as_visits(stays, climb(stays, LADDER)) != served


def share_under_k(stays, boxes):
    corners_and_window = (boxes.north_west, boxes.south_east, boxes.start, boxes.end)
    return np.mean(cloaking_peers.people_sharing(stays.person[boxes.stay], *corners_and_window) < stays.k[boxes.stay])


def test_hilbert_cloak_falls_under_k_only_with_mixed_k_and_by_stay_never(town):
    one_k = town.unprotected_stays(seed=0, k=3)
    mixed_k = replace(one_k, k=2 + one_k.person % 4)
    assert share_under_k(one_k, cloaking_peers.hilbert_cloak(one_k, DAY)) == 0
    assert share_under_k(mixed_k, cloaking_peers.hilbert_cloak(mixed_k, DAY)) > 0
    for stays in (one_k, mixed_k):
        assert share_under_k(stays, cloaking_peers.hilbert_cloak_by_stay(stays, DAY)) == 0


def test_hilbert_cloak_by_stay_gives_two_places_of_the_same_people_a_box_each(tmp_path):
    rows = [(person, NOON + hour * HOUR, *place) for person in range(3) for hour, place in enumerate((CAFE, PARK))]
    stays = write_checkins(tmp_path / "two places.csv", rows).unprotected_stays(seed=0, k=3)
    boxes = cloaking_peers.hilbert_cloak_by_stay(stays, WEEK)
    assert len(boxes.stay) == len(rows)
    assert boxes.north_west.tolist() == boxes.south_east.tolist() == stays.tile[boxes.stay].tolist()


def test_a_baselines_best_setting_has_the_smallest_cloaks_of_those_that_release_about_as_much():
    rows = [{"released": share, "median_km2_hours": size} for share, size in ((0.2, 1), (0.78, 50), (0.9, 70))]
    assert cloaking.best_setting(rows, our_share=0.8) is rows[1]
    assert cloaking.best_setting(rows, our_share=1.0) is rows[2]


def test_the_command_reports_nothing_released_where_there_is_no_crowd(tmp_path):
    write_checkins(tmp_path / "alone.csv", [("ada", NOON, *CAFE)])
    tables = json.loads(command("evaluate", "cloaking", "--checkins", tmp_path / "alone.csv", "--json").stdout)
    assert tables["k"] == 5
    assert {row["released"] for row in tables["one_k"] + tables["mixed_k"]} == {0}
