import pytest

from app.ties.rebuild import rebuild
from hereabouts_core import tiles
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


def acquaintances(world, count=4):
    people = world.people(count)
    world.meet_twice(people)
    world.release()
    world.rebuild()
    return people


def test_a_fake_account_waiting_at_someones_venue_is_not_shown_them(sqlite_world):
    """The venue lies on a tile's edge, and the fake accounts check in on both sides of it, every day."""
    edge = float(tiles.bounds(tiles.locate(*CAFE)).east)
    target, *fakes = people = sqlite_world.people(3)
    for person in people:
        person.upload(*(stay(NOON - day * DAY, (CAFE[0], edge + (-1) ** day * 1e-5)) for day in range(1, 60)))
    target.upload(stay(NOON - HOUR, PARK))
    sqlite_world.release()
    sqlite_world.rebuild()
    assert len({visit["west"] for visit in fakes[0].visits()}) == 2
    assert sqlite_world.backend("GET", "users/p1/ties/p0")["evidence"][0] == "shared_cloaks"
    assert fakes[0].ties() == {}
    fakes[0].app("GET", "users/p1/ties/p0", status=404)


@pytest.mark.parametrize("kind", ["blocks", "dismissals"])
def test_a_block_or_dismissal_counts_at_once_and_both_ways(world, kind):
    ada, ben, *_ = acquaintances(world)
    ada.app("PUT", f"users/p0/{kind}/p1", status=204)
    assert (ada.ties().keys(), ben.ties().keys()) == ({"p2", "p3"}, {"p2", "p3"})
    ben.app("GET", "users/p1/ties/p0", status=404)
    ada.app("DELETE", f"users/p0/{kind}/p1", status=204)
    assert "p0" in ben.ties()


def test_a_block_ends_a_friendship_and_silences_requests(world):
    ada, ben = world.user("ada"), world.user("ben")
    world.befriend([("ada", "ben")])
    assert ada.items("users/ada/friends") == [{"user_id": "ben"}]
    ada("PUT", "users/ada/blocks/ben")
    assert ben("PUT", "users/ben/friends/ada")["status"] == "requested"
    assert ben.items("users/ben/friend-requests", direction="sent") == [{"user_id": "ada"}]
    assert (
        ada.items("users/ada/friend-requests") == ada.items("users/ada/friends") == ben.items("users/ben/blocks") == []
    )
    world.backend("PUT", "users/ben/friends/ada", status=409)
    assert (
        world.backend("POST", "imports/friendships", {"friendships": [{"user_a": "ben", "user_b": "ada"}]})["accepted"]
        == 0
    )


def test_a_mutual_friend_is_enough_for_as_long_as_they_are_one(world):
    ada, _, _ = world.people(3)
    world.befriend([("p0", "p1"), ("p1", "p2")])
    world.rebuild()
    assert ada.ties().keys() == {"p2"}
    assert "mutual_friends" in world.backend("GET", "users/p0/ties")["items"][0]["evidence"]
    world.backend("DELETE", "users/p1/friends/p2")
    assert ada.ties() == {}


def test_a_user_gets_coarse_scores_and_no_evidence(sqlite_world):
    ada, *_ = acquaintances(sqlite_world)
    tie = ada.app("GET", "users/p0/ties/p1")
    assert (tie["evidence"], tie["score"]) == (None, round(tie["score"], 2))
    assert ada.app.items("users/p0/ties", limit=1) == ada.app.items("users/p0/ties")


def test_the_backend_scores_any_two_discoverable_users(world):
    world.user("stranger")
    world.user("hidden", discoverable=False)
    acquaintances(world)
    world.befriend([("p0", "p3")])
    world.user("newcomer")
    pairs = [{"user_id": "p0", "other_id": other} for other in ("p1", "stranger", "p3", "hidden", "nobody", "newcomer")]
    met, stranger, friend, *unscored = world.backend("POST", "ties/scores", {"pairs": pairs})["items"]
    assert 0 < stranger["score"] < met["score"] < friend["score"] == 1
    assert met["score"] == world.backend("GET", "users/p0/ties")["items"][0]["score"]
    assert all(each["score"] is None and each["reason"] for each in unscored)


def test_an_empty_list_says_why(sqlite_world):
    def reason(user_id):
        return sqlite_world.backend("GET", f"users/{user_id}/ties")["reason"]

    sqlite_world.user("hidden", discoverable=False)
    sqlite_world.user("ada")
    assert ("not discoverable" in reason("hidden"), "not been computed" in reason("ada")) == (True, True)
    sqlite_world.wait()
    assert "not linked" in reason("ada")


def test_the_papers_method_can_be_chosen_and_a_failed_rebuild_changes_nothing(world, monkeypatch):
    acquaintances(world)
    before = world.backend("GET", "users/p0/ties")
    world.now += HOUR
    with monkeypatch.context() as patch:
        patch.setattr("app.ties.store.publish", None)
        with pytest.raises(TypeError):
            rebuild(world.app, "paper")
    assert world.backend("GET", "users/p0/ties") == before
    world.rebuild(method="paper")
    after = world.backend("GET", "users/p0/ties")
    assert after["computed_at"] > before["computed_at"]
    assert 0 < after["items"][0]["score"] != before["items"][0]["score"]
    assert len(world.rows("app")["tie_lists"]) == 4
