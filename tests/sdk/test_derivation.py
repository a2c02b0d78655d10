from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from client_sdk import History, Point, Profile, ProfileError, Stay, Workout, derive_profile
from hereabouts_core.areas import Reach, home_area, is_near_enough
from hereabouts_core.default_schema import DEFAULT_SCHEMA
from hereabouts_core.limits import HOUR
from tests.world import CAFE, PARK

NEW_YORK = ZoneInfo("America/New_York")


def workout(activity, when, km=5, minutes=40, climb=0):
    start = when.timestamp()
    return Workout(activity, start, start + 60 * minutes, 60 * minutes, 1000 * km, climb, Point(start, *PARK))


def weekly(first, weeks=30):
    return [first + timedelta(weeks=week) for week in range(weeks)]


@pytest.mark.parametrize(
    ("km", "minutes", "climb", "level"),
    [(4, 30, 0, "beginner"), (10, 57, 0, "intermediate"), (18, 80, 0, "advanced"), (10, 90, 900, "advanced")],
)
def test_a_level_comes_from_pace_distance_and_climb(km, minutes, climb, level):
    runs = [workout("running", when, km, minutes, climb) for when in weekly(datetime(2026, 1, 3, tzinfo=NEW_YORK))]
    assert derive_profile(History(workouts=runs)).activities == {"running": level}


def test_free_times_follow_the_local_clock_through_summer_time():
    """Under a fixed offset, one of these two habits would cross noon for half the year."""
    saturdays = [workout("hiking", when) for when in weekly(datetime(2026, 1, 3, 11, 30, tzinfo=NEW_YORK))]
    mondays = [workout("fitness", when, 0) for when in weekly(datetime(2026, 4, 6, 12, 30, tzinfo=NEW_YORK), 15)]
    once = workout(None, datetime(2026, 5, 6, 20, tzinfo=NEW_YORK))
    profile = derive_profile(History(workouts=[*saturdays, *mondays, once]), timezone="America/New_York")
    assert (profile.free_times, list(profile.activities)) == (
        ["weekend_morning", "weekday_afternoon"],
        ["hiking", "fitness"],
    )


def test_home_is_where_the_nights_are_and_anything_can_be_typed_in():
    evenings = weekly(datetime(2026, 1, 5, 21, tzinfo=ZoneInfo("Europe/London")), 5)
    nights = [Stay(arrived=when, left=when + timedelta(hours=10), lat=CAFE[0], lon=CAFE[1]) for when in evenings]
    trips = [Stay(arrived=when - timedelta(seconds=5 * HOUR), lat=CAFE[0] + 0.25, lon=CAFE[1]) for when in evenings * 3]
    profile = derive_profile(
        History(nights + trips), timezone="Europe/London", birth_year=1990, free_times=["weekday_evening"]
    )
    assert (profile.home, profile.travel_km, profile.free_times) == (CAFE, 40, ["weekday_evening"])
    assert [profile.in_bands(DEFAULT_SCHEMA, year).values["age"] for year in (2024, 2025)] == [["30-34"], ["35-39"]]
    assert derive_profile(History()).in_bands(DEFAULT_SCHEMA, 2026).values == {}


def test_a_wrong_value_is_named_by_its_field_and_not_quoted():
    with pytest.raises(ProfileError, match=r"^activity: should be among") as raised:
        Profile(activities={"curling": None}).in_bands(DEFAULT_SCHEMA, 2026)
    assert "curling" not in str(raised.value)


@pytest.mark.parametrize("home", [CAFE, (-16.8, 179.99), (69.65, 18.96), (-33.9, -70.6)])
def test_areas_and_reach_work_worldwide(home):
    region, cell = home_area(*home)
    east = (home[1] + 0.03 + 180) % 360 - 180
    assert is_near_enough(region, cell, 5, Reach((home[0], east), True, None))
    farther = (home[0] + 0.5, east)
    assert [is_near_enough(region, cell, km, Reach(farther, True, None)) for km in (15, 100)] == [False, True]
    assert [is_near_enough(region, cell, 5, Reach(farther, False, km)) for km in (15, 100)] == [False, True]
    assert not is_near_enough(region, cell, 100, Reach(farther, True, 15))
