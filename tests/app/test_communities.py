"""Who is in a community, who may change that, and what leaving does."""

from urllib.parse import quote

from app.communities.store import MOST_COMMUNITIES
from hereabouts_tools.deployment import backups
from tests.app.test_events import Held, club, token_of


def enlist(world, community, user_ids, **role):
    items = [{"community": community, "user_id": user_id, **role} for user_id in user_ids]
    assert world.backend("POST", "imports/memberships", {"memberships": items})["rejected"] == []


def roles(world, user_id):
    return {each["community"]: each["host"] for each in world.backend.items(f"users/{user_id}/communities")}


def test_the_backend_adds_lists_and_removes_members(world):
    ada = world.user("ada", community="austin")
    world.backend("POST", "imports/users", {"users": [{"id": "b/en", "community": "austin"}]})
    name = "Läufer 50%/100%"
    members = f"communities/{quote(name, safe='')}/members"
    world.backend("PUT", f"{members}/ada", {"host": True}, status=204)
    for user_id in ("ada", "b%2Fen", "b%2Fen"):
        world.backend("PUT", f"{members}/{user_id}", status=204)
    assert world.backend.items(members, limit=1) == [
        {"user_id": "ada", "host": True, "listed": True},
        {"user_id": "b/en", "host": False, "listed": True},
    ]
    sizes = {
        each["community"]: (each["members"], each["hosts"]) for each in world.backend.items("communities", limit=1)
    }
    assert sizes == {"austin": (2, 0), name: (2, 1)}
    assert len(ada.items("users/ada/communities")) == 2
    assert ada("GET", "users/ada/export")["communities"] == ada.items("users/ada/communities")

    for method, path in [("PUT", f"{members}/ada"), ("DELETE", f"{members}/ada"), ("GET", members)]:
        ada(method, path, status=403)
    ada("GET", "communities", status=403)
    ada("GET", "users/b%2Fen/communities", status=403)
    world.backend("PUT", f"{members}/nobody", status=404)

    world.backend("PUT", f"{members}/ada", {"host": False})
    for _ in range(2):
        world.backend("DELETE", "communities/austin/members/ada", status=204)
    assert roles(world, "ada") == {name: False}
    assert ada("GET", "users/ada")["community"] is None


def test_changing_a_users_community_keeps_only_a_listed_membership(sqlite_world):
    world = sqlite_world
    ada = world.user("ada", community="austin")
    ada("PATCH", "users/ada", {"community": "dallas"})
    assert roles(world, "ada") == {"dallas": False}
    enlist(world, "dallas", ["ada"], host=True)
    ada("PATCH", "users/ada", {"community": None})
    assert roles(world, "ada") == {"dallas": True}
    ada("PATCH", "users/ada", {"community": "dallas"})
    assert roles(world, "ada") == {"dallas": True}


def test_a_users_token_neither_enters_a_closed_community_nor_undoes_a_removal(sqlite_world):
    world = sqlite_world
    ada = world.user("ada", community="austin")
    world.user("m0", community="with-an-event")
    Held(world, community="with-an-event")
    enlist(world, "with-a-list", ["m0"])
    world.backend("DELETE", "communities/left-in-time/members/ada")
    world.backend("DELETE", "communities/austin/members/ada")
    for community in ("with-an-event", "with-a-list", "left-in-time", "austin"):
        assert "closed" in ada("PATCH", "users/ada", {"community": community}, status=403)["detail"]
    assert roles(world, "ada") == {}

    world.backend("PATCH", "users/ada", {"community": "austin"})
    for community in ("dallas", "austin"):
        ada("PATCH", "users/ada", {"community": community})
    assert roles(world, "ada") == {"austin": False}


def test_a_person_is_in_a_bounded_number_of_communities(sqlite_world):
    world = sqlite_world
    ada = world.user("ada")
    items = [{"community": "c0", "user_id": "nobody"}]
    items += [{"community": f"c{number}", "user_id": "ada"} for number in range(MOST_COMMUNITIES + 1)]
    receipt = world.backend("POST", "imports/memberships", {"memberships": items})
    assert [each["index"] for each in receipt["rejected"]] == [0, MOST_COMMUNITIES + 1]
    world.backend("PUT", "communities/another/members/ada", status=409)
    ada("PATCH", "users/ada", {"community": "another"}, status=409)
    world.backend("PUT", "communities/c0/members/ada", {"host": True}, status=204)
    assert len(roles(world, "ada")) == MOST_COMMUNITIES


def test_a_removed_member_loses_their_seat_in_that_communitys_events_only(sqlite_world):
    world = sqlite_world
    club(world, 3, 0)
    enlist(world, "runners", ["m0", "m1", "m2"])
    run = Held(world, community="runners", capacity=1, invite=["m1", "m2"], details="At the north gate")
    party = Held(world, invite=["m1"])
    assert [run.answer("m1"), run.answer("m2"), party.answer("m1")] == ["accepted", "waitlisted", "accepted"]
    world.backend("DELETE", "communities/runners/members/m1")
    assert (run.having("cancelled"), run.having("accepted"), party.having("accepted")) == (["m1"], ["m2"], ["m1"])
    leaver = token_of(world, "m1")
    for path in (run.path, f"{run.path}/calendar.ics", "users/m1/invitations", "users/m1/export"):
        assert "north gate" not in leaver.raw("GET", path).text
    leaver("POST", f"invitations/{run.invitations()['m1']['id']}/accept", status=409)


def test_a_restore_undoes_no_removal_departure_or_loss_of_a_role(sqlite_world, tmp_path):
    world = sqlite_world
    removed = world.user("removed", community="austin")
    world.user("moved", community="austin")
    world.user("m0")
    enlist(world, "runners", ["m0"], host=True)
    backups.back_up("app", world.app.database, tmp_path / "backup")
    world.backend("DELETE", "communities/austin/members/removed")
    world.backend("PATCH", "users/moved", {"community": None})
    enlist(world, "runners", ["m0"], host=False)
    world.restore("app", tmp_path / "backup")
    assert [roles(world, each) for each in ("removed", "moved", "m0")] == [{}, {}, {"runners": False}]
    removed("PATCH", "users/removed", {"community": "austin"}, status=403)
