"""Visits that were deleted, or have expired, do not come back and leave nothing behind."""

import pytest

from app.ties import rebuild
from app.ties.scoring import packing
from hereabouts_core.limits import DAY, HOUR, WEEK
from tests.world import CAFE, FAR_AWAY, NOON, PARK, rfc3339, seconds, stay


def delete(person, since, until):
    asked = {"from": rfc3339(since), "to": rfc3339(until)}
    return person.app("DELETE", f"users/{person.id}/visits", **asked)["deleted"]


def starts(person):
    return [seconds(visit["start"]) for visit in person.visits()]


def stored_cloak_keys(world):
    return packing.unpack([bytes(row.signature) for row in world.rows("app")["tie_lists"]]).cloaks.rows.nnz


def test_a_stay_that_was_still_waiting_does_not_fill_the_range_again(world):
    people = world.people(3)
    for person in people:
        person.upload(stay(NOON - 2 * HOUR), stay(NOON - 2 * DAY))
    assert delete(people[0], NOON - 12 * HOUR, NOON + 12 * HOUR) == 0
    world.wait(days=2)
    assert starts(people[0]) == [NOON - 2 * DAY]
    assert len(starts(people[1])) == 2


def test_nor_does_a_late_link_a_repeated_delivery_or_an_import(world):
    late = world.person("late", link=False)
    for person in [late, *world.people(2)]:
        person.upload(stay(NOON - 2 * HOUR), stay(NOON - 2 * DAY))
    world.release()
    delete(late, NOON - DAY, NOON)
    late.app("PUT", "users/late/link", {"link_code": late.enrolment["link_code"]})
    cloak = {"zoom": 14, "x": 1, "y": 1, "start": rfc3339(NOON - 2 * DAY), "end": rfc3339(NOON - 23 * HOUR)}
    pseudonym = late.device("GET", "devices/me/export")["pseudonym"]
    world.courier("POST", "deliveries", {"crowds": [cloak | {"members": [pseudonym, "1" * 32, "2" * 32]}]})
    world.backend("POST", "imports/visits", {"visits": [cloak | {"user_id": "late"}]})
    assert starts(late) == [NOON - 2 * DAY]


def test_ranges_add_up_and_leave_the_hours_beside_them(world):
    (person,) = world.people(1)
    for first, last in ((2, 4), (8, 9), (3, 5), (12, 13), (5, 6)):
        delete(person, NOON - DAY + first * HOUR, NOON - DAY + last * HOUR)
    hours = [(NOON - DAY + hour * HOUR, NOON - DAY + (hour + 1) * HOUR) for hour in range(15)]
    visits = [{"user_id": "p0", "zoom": 9, "x": 1, "y": 1, "start": rfc3339(a), "end": rfc3339(b)} for a, b in hours]
    world.backend("POST", "imports/visits", {"visits": visits})
    assert sorted((start - NOON + DAY) // HOUR for start in starts(person)) == [0, 1, 6, 7, 9, 10, 11, 13, 14]
    assert len(person.app("GET", "users/p0/export")["deleted_ranges"]) == 3


def test_deleting_everything_does_not_stop_later_visits(world):
    people = world.people(3)
    delete(people[0], 0, NOON + 9000 * DAY)
    world.wait(days=1)
    for person in people:
        person.upload(stay(world.now - HOUR))
    world.release()
    assert len(starts(people[0])) == 1


@pytest.fixture
def acquainted(world, monkeypatch):
    """Three who have met twice, in a deployment that is treated as large and so refreshes where it can."""
    monkeypatch.setattr(rebuild, "FEWEST_FOR_A_REFRESH", 0)
    people = world.people(3)
    world.backend("POST", "imports/users", {"users": [{"id": f"bystander {n}"} for n in range(60)]})
    world.meet_twice(people, (CAFE, PARK))
    world.release()
    world.wait()
    assert people[1].ties().keys() == {"p0", "p2"}
    assert stored_cloak_keys(world) == 6
    return people


def test_ties_forget_deleted_visits_at_once(world, acquainted):
    assert delete(acquainted[0], NOON - 3 * WEEK, NOON) == 2
    assert (acquainted[0].ties(), acquainted[1].ties().keys()) == ({}, {"p2"})
    assert stored_cloak_keys(world) == 4
    assert acquainted[0].app("GET", "users/p0/export")["usual_area"] is None
    world.backend("GET", "users/p1/ties/p0", status=404)


def test_ties_that_rest_on_other_visits_are_back_within_the_hour(world, acquainted):
    for person in acquainted:
        person.upload(stay(NOON - DAY, FAR_AWAY))
    world.release()
    assert delete(acquainted[0], NOON - 2 * DAY, NOON) == 1
    world.wait(hours=1)
    assert acquainted[0].ties().keys() == {"p1", "p2"}


def test_deleting_nothing_rebuilds_nothing(world, acquainted):
    assert delete(acquainted[0], NOON - DAY, NOON) == 0
    assert not rebuild.rebuild(world.app, "default")["full"]
    assert acquainted[1].ties().keys() == {"p0", "p2"}


def test_ties_forget_expired_visits_as_they_expire(world, acquainted):
    world.wait(days=730)
    assert stored_cloak_keys(world) == 6
    world.wait(days=1)
    assert (acquainted[1].ties(), stored_cloak_keys(world)) == ({}, 0)
    assert acquainted[0].app("GET", "users/p0/export")["usual_area"] is None


def test_an_erased_person_leaves_everyones_scores_within_a_day(world, acquainted):
    world.backend("DELETE", "users/p0")
    assert not rebuild.rebuild(world.app, "default")["full"]
    world.now += DAY
    assert rebuild.rebuild(world.app, "default")["full"]
    world.now += DAY
    assert not rebuild.rebuild(world.app, "default")["full"]
