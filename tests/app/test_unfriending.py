"""Former friends are not suggested to one another."""

from hereabouts_tools.deployment import backups
from tests.app.test_attendance_ties import attend, join, ties, weight_in_waves


def three_who_would_be_suggested(world):
    join(world, ["ada", "ben", "cy"])
    attend(world, ["ada", "ben", "cy"], "a", "b")
    world.rebuild()


def unfriended(world, user_id):
    return world.backend("GET", f"users/{user_id}/export")["unfriended"]


def test_it_counts_at_once_both_ways_and_until_they_are_friends_again(world):
    three_who_would_be_suggested(world)
    assert weight_in_waves(world, "ada", "ben") > 0
    world.befriend([("ada", "ben")])
    world.backend("DELETE", "users/ada/friends/ben")
    for _ in ("before a rebuild", "after one"):
        assert ties(world, "ada").keys() == ties(world, "ben").keys() == {"cy"}
        assert weight_in_waves(world, "ada", "ben") == 0
        world.rebuild()
    world.backend("DELETE", "users/ada/dismissals/ben")
    assert (unfriended(world, "ada"), unfriended(world, "ben")) == (["ben"], [])
    world.backend("PUT", "users/ben/friends/ada")
    assert unfriended(world, "ada") == []
    world.backend("DELETE", "users/ada/friends/ben")
    world.backend("DELETE", "users/ben")
    assert world.rows("app")["blocks_and_dismissals"] == []


def test_it_outlasts_a_restore_and_a_withdrawn_request_is_not_one(sqlite_world, tmp_path):
    world = sqlite_world
    three_who_would_be_suggested(world)
    ada = world.at_app(world.backend("POST", "users/ada/tokens")["token"])
    backups.back_up("app", world.app.database, tmp_path / "backup")
    world.befriend([("ada", "ben")])
    ada("DELETE", "users/ada/friends/ben")
    ada("PUT", "users/ada/friends/cy")
    ada("DELETE", "users/ada/friends/cy")
    assert ties(world, "ada").keys() == {"cy"}
    world.restore("app", tmp_path / "backup")
    world.rebuild()
    assert ties(world, "ada").keys() == {"cy"}
