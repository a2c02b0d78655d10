import numpy as np
import pytest

from hereabouts_core.limits import DAY, HOUR, MINUTE
from hereabouts_core.stays import as_fixes, find_stays
from hereabouts_tools.simulation import city
from tests.world import CAFE, NOON, PARK

METRE = 1 / 111_195


def standing(place, start, minutes, every=60, scatter=10, seed=0):
    times, rng = np.arange(start, start + minutes * MINUTE + 1, every), np.random.default_rng(seed)
    north, east = rng.normal(0, scatter * METRE, (2, len(times)))
    return as_fixes(times, place[0] + north, (place[1] + east / np.cos(np.radians(place[0])) + 180) % 360 - 180)


def moving(origin, destination, start, minutes, every=30):
    times = np.arange(start + every, start + minutes * MINUTE, every)
    return as_fixes(times, *np.linspace(origin, destination, len(times) + 2)[1:-1].T)


def minutes(*parts):
    found = find_stays(np.concatenate(parts))
    return [
        (round((a - NOON) / MINUTE), round((b - NOON) / MINUTE)) for a, b in zip(found.arrived, found.left, strict=True)
    ]


def test_a_train_journey_joins_two_stays_and_is_not_one():
    york = (53.958, -1.093)
    trip = (
        standing(CAFE, NOON, 30),
        moving(CAFE, york, NOON + 30 * MINUTE, 110),
        standing(york, NOON + 140 * MINUTE, 20),
    )
    assert minutes(*trip) == [(0, 30), (140, 160)]


def test_a_stroll_is_not_a_stay():
    assert minutes(moving(CAFE, PARK, NOON, 70, every=5)) == []


@pytest.mark.parametrize("metres", [300, 5_000, 900_000])
def test_a_spike_does_not_split_or_move_a_stay(metres):
    fixes = standing(CAFE, NOON, 60)
    fixes["lat"][[2, 30]] += metres * METRE
    assert minutes(fixes) == [(0, 60)]
    assert find_stays(fixes).lat[0] == pytest.approx(CAFE[0], abs=10 * METRE)


@pytest.mark.parametrize("seed", range(5))
def test_drift_indoors_is_one_stay(seed):
    (stay,) = minutes(standing(CAFE, NOON, 180, every=20, scatter=35, seed=seed))
    assert stay == pytest.approx((0, 180), abs=10)


def test_a_silent_night_at_one_spot_is_bridged_but_months_are_not():
    evening = standing(CAFE, NOON, 2)
    assert minutes(evening, standing(CAFE, NOON + 12 * HOUR, 1)) == [(0, 721)]
    assert minutes(standing(CAFE, NOON, 10), standing(CAFE, NOON + 90 * DAY, 10)) == [(0, 10), (129_600, 129_610)]
    assert minutes(evening, standing(PARK, NOON + 12 * HOUR, 1)) == []


@pytest.mark.parametrize("place", [(-16.8, 180.0), (82.5, -62.3), (78.2, 179.9999)])
def test_the_antimeridian_and_high_latitudes_are_ordinary(place):
    found = find_stays(standing(place, NOON, 30, scatter=20))
    assert (found.left - found.arrived).tolist() == [30 * MINUTE]
    assert (found.lat[0], (found.lon[0] - place[1] + 180) % 360) == pytest.approx((place[0], 180), abs=2e-3)


def test_of_several_fixes_in_one_second_the_most_accurate_counts():
    good, bad = standing(CAFE, NOON, 10), standing(PARK, NOON, 10)
    good["accuracy"], bad["accuracy"] = 5, 90
    assert (
        find_stays(np.concatenate([bad, good])).lat
        == find_stays(np.concatenate([good, bad])).lat
        == find_stays(good).lat
    )


def test_a_stay_that_never_ends_is_cut_daily_and_its_rest_stays_sensitive():
    found = find_stays(standing(CAFE, NOON, 49 * 60, every=600), complete_until=NOON + 49 * HOUR)
    assert (found.left - NOON).tolist() == [DAY, 2 * DAY]
    assert len(found.tail) == 7
    rest = find_stays(found.tail)
    assert (rest.arrived - NOON, rest.left - NOON, rest.resumed) == (2 * DAY, 49 * HOUR, True)


@pytest.mark.parametrize("seed", range(4))
def test_stopping_anywhere_and_going_on_from_the_tail_changes_nothing(seed):
    rng = np.random.default_rng(seed)
    life = city.simulate(30, 2, NOON, rng).days[seed]
    fixes = np.concatenate([as_fixes(*city.track(life, rng)), standing(CAFE, NOON, 4000, every=900)])
    tail, before, stays = fixes[:0], 0, []
    for now in [*np.sort(rng.integers(fixes["time"][0], fixes["time"][-1], 150)), np.inf]:
        new = fixes[(fixes["time"] > before) & (fixes["time"] <= now + HOUR)]
        found = find_stays(rng.permutation(np.concatenate([tail, new, new])), now)
        stays += zip(found.arrived, found.left, found.lat, found.resumed, strict=True)
        tail, before = found.tail, now + HOUR
    whole = find_stays(fixes)
    np.testing.assert_allclose(
        stays, np.stack([whole.arrived, whole.left, whole.lat, whole.resumed], 1), rtol=0, atol=1e-9
    )
    assert len(life) <= len(stays) < 1.3 * len(life) + 4
