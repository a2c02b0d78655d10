import numpy as np
import pytest

from anonymizer import detection
from hereabouts_core.limits import DAY, HOUR, MINUTE
from tests.core.test_stays import moving, standing
from tests.world import CAFE, FAR_AWAY, NOON, PARK, rfc3339, stay


def outing(start):
    """Half an hour in the cafe, a ride, and twenty minutes in the park."""
    parts = (
        standing(CAFE, start, 30),
        moving(CAFE, PARK, start + 30 * MINUTE, 10),
        standing(PARK, start + 40 * MINUTE, 20),
    )
    return np.concatenate(parts)[["time", "lat", "lon"]].tolist()


def found(world):
    by_person = {}
    for person, *rest in world.waiting_stays()[["person", "arrived", "left", "tile"]].tolist():
        by_person.setdefault(person, []).append(tuple(rest))
    return list(by_person.values())


@pytest.mark.parametrize("age", [HOUR, 300 * DAY])
def test_batching_order_and_retries_do_not_change_the_stays(world, age):
    tidy, messy = world.people(2, k=9)
    track = outing(NOON - age)
    tidy.send(track)
    for batch in np.array_split(np.random.default_rng(0).permutation(track + track[::3]), 7):
        messy.send(batch.tolist())
        world.wait(hours=3)
    for _ in range(8):
        world.wait(hours=6)
    first, second = found(world)
    assert first == second
    assert [(left - arrived) // MINUTE for arrived, left, _ in first] == [30, 20]
    assert messy.status()["fixes_waiting"] == 0

    messy.send(track[:5] + track[-5:])
    world.wait(days=2)
    assert found(world) == [first, first]
    assert messy.status()["why"]["refused_fixes"] == {"time_already_read": 10}


def test_people_whose_fixes_are_read_together_keep_their_own_terms_and_marks(world):
    ada, ben, cy = (world.person(name, k) for name, k in (("ada", 7), ("ben", 8), ("cy", 9)))
    start = NOON - 5 * DAY
    ben.upload(stay(start + 5 * MINUTE, FAR_AWAY, start + 10 * MINUTE))
    cy.device("PATCH", "devices/me", {"finest_zoom": 12})
    for person in (ada, ben, cy):
        person.send(outing(start))
    world.wait(days=2)
    terms = world.waiting_stays()[["person", "k", "finest_zoom"]].tolist()
    assert terms == [(1, 7, 17)] * 2 + [(2, 8, 17)] * 2 + [(3, 9, 12)] * 2
    assert [each.status()["why"]["refused"] for each in (ada, ben, cy)] == [{}, {"overlaps": 1}, {}]


def test_a_live_stay_makes_its_first_rung_and_the_journey_is_never_released(world):
    people = world.people(3)
    for person in people:
        person.send(outing(NOON - HOUR - 5 * MINUTE)[:-1])
    world.wait(hours=23.5)
    assert people[0].visits() == []
    world.wait(hours=0.5)
    (visit,) = people[0].visits()
    assert (visit["start"], visit["end"]) == (rfc3339(NOON - 2 * HOUR), rfc3339(NOON))
    assert people[0].status()["fixes_waiting"] > 0, "the last stay is still open"
    world.wait(days=1)
    assert len(people[0].visits()) == 2


def test_the_operators_release_ends_an_open_stay(sqlite_world):
    for person in sqlite_world.people(3):
        person.send(outing(NOON - HOUR))
    assert sqlite_world.release().items() >= {"stays_found": 6, "released": 6}.items()


def test_every_refused_fix_has_a_reason(sqlite_world):
    (person,) = sqlite_world.people(1)
    good = {"time": rfc3339(NOON), "lat": CAFE[0], "lon": CAFE[1]}
    faults = [
        {"lat": 0, "lon": 0},
        {"time": rfc3339(86)},
        {"time": rfc3339(NOON + DAY)},
        {"accuracy": 3000},
        {"accuracy": -1},
    ]
    receipt = person.device("POST", "fixes", {"fixes": [good, *(good | each for each in faults)]}, status=202)
    assert [each["reason"].split(":")[0] for each in receipt["rejected"]] == [
        "lat, lon",
        "time",
        "time",
        "accuracy",
        "accuracy",
    ]
    assert sum(person.status()["why"]["refused_fixes"].values()) == 5


def test_fixes_sealed_under_a_lost_secret_are_counted_and_block_nothing(sqlite_world):
    (person,) = sqlite_world.people(1)
    person.send(outing(NOON - HOUR)[:10])
    sqlite_world.anonymizer.sealer = type(sqlite_world.anonymizer.sealer)(bytes(32))
    assert detection.find_all_stays(sqlite_world.anonymizer, everything=True) == 0
    assert person.status()["why"]["refused_fixes"] == {"unreadable": 10}
