"""The board, joining, and what each reader sees of an event."""

import pytest

from app.users import quotas
from hereabouts_core.limits import DAY, WEEK
from tests.app.test_events import Held, token_of
from tests.world import NOON, rfc3339


def members(world, *user_ids, community=None):
    fields = {"community": community} if community else {}
    world.backend("POST", "imports/users", {"users": [{"id": user_id} | fields for user_id in user_ids]})


class Open(Held):
    """An event that takes joins. It is made before its guests are, so that its first wave invites none of them."""

    def __init__(self, world, **fields):
        super().__init__(world, **{"audience": "open"} | fields)

    def join(self, user_id, status=200, **fields):
        return self.backend("POST", f"{self.path}/join", {"user_id": user_id} | fields, status=status)["status"]


def board(world, user_id, **params):
    return [event["title"] for event in world.backend.items(f"users/{user_id}/board", **params)]


def test_the_board_has_the_open_events_that_a_member_may_join_soonest_first(world):
    members(world, "m0", community="runners")
    members(world, "rower", community="rowers")
    members(world, "blocker")
    full = Open(world, title="full", community="runners", capacity=1, starts_at=rfc3339(NOON + 2 * WEEK))
    Open(world, title="for all")
    Open(world, title="same time", community="runners")
    Open(world, title="closed", respond_by=rfc3339(NOON + 60))
    world.backend("POST", f"{Open(world, title='cancelled').path}/cancel")
    hidden = [
        Open(world, title="rowing", community="rowers", organizer_id="rower"),
        Open(world, title="blocked", organizer_id="blocker"),
        Open(world, title="invited", audience="invited"),
        Open(world, title="named", audience="named"),
    ]
    members(world, "ann", "bob", community="runners")
    world.backend("PUT", "users/blocker/blocks/ann")
    ann = token_of(world, "ann")
    assert full.join("bob") == "accepted"
    world.now += 60

    before = world.rows("app")
    assert board(world, "ann", limit=1) == ["for all", "same time", "full"]
    assert ann.items("users/ann/board") == world.backend.items("users/ann/board")
    assert board(world, "ann", community="runners") == ["same time", "full"]
    assert board(world, "ann", community="rowers") == []
    assert ann("GET", full.path)["title"] == "full"
    assert ann.raw("GET", f"{full.path}/calendar.ics").status_code == 200
    ann("GET", f"{full.path}/invitations", status=403)
    ann("GET", "users/bob/board", status=403)
    no_event = ann("POST", "events/nothing/join", {"user_id": "ann"}, status=404)
    for event in hidden:
        assert ann("POST", f"{event.path}/join", {"user_id": "ann"}, status=404)["detail"] == no_event["detail"]
        ann("GET", event.path, status=404)
    assert world.rows("app") == before


def test_joining_is_a_reply_that_can_be_repeated(sqlite_world):
    world = sqlite_world
    members(world, "m0")
    event = Open(world, capacity=1, respond_by=rfc3339(NOON + DAY))
    members(world, "ann", "bob", "cat")
    named = Open(world, audience="named", invite=["ann"])
    ann = token_of(world, "ann")
    stats_before = world.rows("app")["invitation_stats"]

    joined = ann("POST", f"{event.path}/join", {"user_id": "ann"})
    assert joined == ann("POST", f"{event.path}/join", {"user_id": "ann"})
    assert joined == ann("POST", f"invitations/{joined['id']}/accept")
    assert (joined["status"], event.invitations()["ann"]["reason"]) == ("accepted", "joined")
    assert event.join("bob") == "waitlisted"
    assert world.rows("app")["invitation_stats"] == stats_before
    assert named.join("ann") == "accepted"
    assert [each["reason"] for each in named.invitations().values()] == ["named"]

    event.join("m0", status=409)
    ann("POST", f"{event.path}/join", {"user_id": "cat"}, status=403)
    for body in ({"if_friend": True}, {"if_friends": 1}):
        ann("POST", f"invitations/{joined['id']}/accept", body, status=422)
    world.now += DAY
    event.join("cat", status=409)
    assert set(event.invitations()) == {"ann", "bob"}


def test_a_lifted_block_lets_someone_join_again(sqlite_world):
    members(sqlite_world, "m0")
    event = Open(sqlite_world)
    members(sqlite_world, "ann")
    event.join("ann")
    sqlite_world.backend("PUT", "users/m0/blocks/ann")
    event.join("ann", status=404)
    sqlite_world.backend("DELETE", "users/m0/blocks/ann")
    assert event.join("ann") == "accepted"


def test_a_removed_guest_and_a_former_member_stay_out(sqlite_world):
    world = sqlite_world
    members(world, "m0", community="runners")
    event = Open(world, community="runners")
    members(world, "removed", "barred", "gone", community="runners")
    event.join("removed")
    event.join("gone")
    event.answer("gone", "withdraw")
    for user_id in ("removed", "barred"):
        world.backend("DELETE", f"{event.path}/guests/{user_id}")
    world.backend("DELETE", "communities/runners/members/gone")

    for user_id, status in {"removed": 409, "barred": 404, "gone": 404}.items():
        assert board(world, user_id) == []
        event.join(user_id, status=status)
    for user_id in ("removed", "gone"):
        event.answer(user_id, status=409)
        (invitation,) = world.backend.items(f"users/{user_id}/invitations")
        assert invitation["event"]["friends_going"] is None


def test_joins_have_a_quota(sqlite_world, monkeypatch):
    monkeypatch.setattr(quotas, "JOINS", quotas.Quota("joins", 1))
    members(sqlite_world, "m0")
    first, second = Open(sqlite_world), Open(sqlite_world)
    members(sqlite_world, "ann")
    assert first.join("ann") == first.join("ann") == "accepted"
    second.join("ann", status=429)


@pytest.fixture
def with_details(world):
    members(world, "m0")
    event = Open(world, capacity=2, details="By the oak", min_friends=3)
    members(world, "seated", "other", "waiting", "hoping", "reader")
    world.befriend([("reader", each) for each in ("m0", "seated", "waiting", "hoping")] + [("seated", "other")])
    assert [event.join(each) for each in ("seated", "other", "waiting")] == ["accepted", "accepted", "waitlisted"]
    assert event.join("hoping", if_friends=True) == "conditional"
    return event


def test_each_member_sees_details_and_friends_as_their_own_seat_and_friendships_allow(world, with_details):
    event = with_details
    assert world.backend("GET", event.path)["details"] == "By the oak"
    expected = {"seated": ("By the oak", 1), "waiting": (None, 0), "hoping": (None, 0), "reader": (None, 2)}
    for user_id, (details, friends_going) in expected.items():
        user = token_of(world, user_id)
        invitations = world.backend.items(f"users/{user_id}/invitations")
        invitations += user("GET", f"users/{user_id}/export")["invitations"]
        invitations += [each for each in event.invitations().values() if each["user_id"] == user_id]
        seen = [user("GET", event.path), *world.backend.items(f"users/{user_id}/board")]
        seen += [invitation["event"] for invitation in invitations]
        assert {(each["details"], each["friends_going"]) for each in seen} == {(details, friends_going)}

    host = token_of(world, "m0")
    seen = [host("GET", event.path), *host.items("events"), *host("GET", "users/m0/export")["events_organized"]]
    seen += [invitation["event"] for invitation in host.items(f"{event.path}/invitations")]
    assert {(each["details"], each["friends_going"]) for each in seen} == {("By the oak", 0)}
