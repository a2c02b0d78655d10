from hereabouts_core.limits import DAY, HOUR
from tests.world import CAFE, NOON, PARK, stay


def test_people_who_met_in_two_weeks_and_two_places_are_suggested(world):
    people = world.people(3)
    world.meet_twice(people)
    world.release()
    world.befriend([("p0", "p2")])
    world.rebuild()
    assert people[0].ties().keys() == {"p1"}
    assert 0 < world.backend("GET", "users/p0/ties/p1")["score"] < 1


def test_one_week_of_meetings_is_not_enough(sqlite_world):
    people = sqlite_world.people(3)
    for person in people:
        person.upload(stay(NOON - DAY, CAFE), stay(NOON - HOUR, PARK))
    sqlite_world.release()
    sqlite_world.rebuild()
    assert people[0].ties() == {}


def test_an_opt_out_counts_at_once_and_looks_like_any_stranger(world):
    people = world.people(3)
    world.meet_twice(people)
    world.release()
    world.rebuild()
    people[1].app("PATCH", "users/p1", {"discoverable": False})
    assert (people[0].ties().keys(), people[1].ties()) == ({"p2"}, {})
    assert people[0].app("GET", "users/p0/ties/p1", status=404) == people[0].app("GET", "users/p0/ties/x", status=404)
