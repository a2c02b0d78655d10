"""What two people can still see and do once one has blocked the other."""

import pytest

from app.friends.tables import blocks_and_dismissals
from hereabouts_core.limits import WEEK
from tests.app.test_events import Held, club, hike, token_of
from tests.world import NOON, rfc3339

EITHER_WAY = pytest.mark.parametrize("block", ["users/m0/blocks/m1", "users/m1/blocks/m0"])


def named_only(world, guests, **fields):
    """An event of m0's with just these guests. Nobody else is invited, since nobody else exists."""
    club(world, len(guests) + 1, 0)
    return Held(world, invite=guests, **fields)


def store_only_the_block(world, user_id, other):
    """Leave the database as an earlier release could: the block is stored, and has ended nothing."""
    members = {row.id: row.member for row in world.rows("app")["users"]}
    with world.app.database.write() as connection:
        connection.execute(
            blocks_and_dismissals.insert().values(member=members[user_id], other=members[other], kind="block")
        )


def feed_after(world, start):
    return [(change["kind"], change["user_id"]) for change in world.backend.items("changes", after=start)]


def answers_about(caller, event_id, invitation_id):
    """The status and the body of every request that names the event or the invitation."""
    event = f"events/{event_id}"
    requests = [
        ("GET", event, None),
        ("GET", f"{event}/calendar.ics", None),
        ("GET", f"{event}/attendees", None),
        ("GET", f"{event}/invitations", None),
        ("PATCH", event, {"title": "Mine"}),
        ("POST", f"{event}/invitations", {"user_ids": []}),
        ("POST", f"{event}/copies", {"starts_at": rfc3339(NOON + 9 * WEEK)}),
        ("POST", f"{event}/cancel", None),
        ("POST", f"invitations/{invitation_id}/accept", None),
        ("POST", f"invitations/{invitation_id}/decline", None),
        ("POST", f"invitations/{invitation_id}/withdraw", None),
    ]
    responses = [caller.raw(*request) for request in requests]
    return [(response.status_code, response.text) for response in responses]


def assert_the_event_is_gone_for(world, user_id, held):
    guest = token_of(world, user_id)
    invitation_id = held.invitations()[user_id]["id"]
    assert answers_about(guest, held.event["id"], invitation_id) == answers_about(guest, "unknown", "unknown")
    for reply in ("accept", "decline", "withdraw"):
        world.backend("POST", f"invitations/{invitation_id}/{reply}", status=404)
    for caller in (guest, world.backend):
        assert caller.items(f"users/{user_id}/invitations") == []
        assert caller.items(f"users/{user_id}/invitations", after="999999") == []
        exported = caller.raw("GET", f"users/{user_id}/export")
        assert exported.status_code == 200
        assert held.event["id"] not in exported.text

    organizer = token_of(world, "m0")
    for listing in ("invitations", "attendees"):
        assert user_id not in [each["user_id"] for each in organizer.items(f"{held.path}/{listing}")]


@pytest.mark.parametrize("has_started", [False, True])
@pytest.mark.parametrize("how", ["organizer blocks", "guest blocks", "only stored"])
def test_across_a_block_an_event_answers_as_if_it_did_not_exist(world, how, has_started):
    guests = ["m1", "m2", "m3", "m4", "m5"]
    held = named_only(world, [*guests, "m6"], capacity=1)
    held.answer("m1")
    held.answer("m2")
    held.answer("m3", "decline")
    held.answer("m4")
    held.answer("m4", "withdraw")
    statuses = [held.invitations()[guest]["status"] for guest in guests]
    assert statuses == ["accepted", "waitlisted", "declined", "withdrawn", "pending"]
    if has_started:
        world.now += WEEK

    for guest in guests:
        if how == "organizer blocks":
            world.backend("PUT", f"users/m0/blocks/{guest}")
        elif how == "guest blocks":
            world.backend("PUT", f"users/{guest}/blocks/m0")
        else:
            store_only_the_block(world, "m0", guest)

    for guest in guests:
        assert_the_event_is_gone_for(world, guest, held)
    assert token_of(world, "m6")("GET", held.path)["title"] == "Hike"
    assert len(world.backend.items("users/m6/invitations")) == 1


def test_the_feed_tells_nobody_of_an_event_across_a_block(world):
    held = named_only(world, ["m1", "m2"])
    store_only_the_block(world, "m1", "m0")
    start = world.backend("GET", "changes", after="now")["next"]
    world.backend("PATCH", held.path, {"title": "Elsewhere"})
    assert [kind for kind, user_id in feed_after(world, start) if user_id == "m1"] == ["invitation.cancelled"]
    assert ("event.changed", "m2") in feed_after(world, start)

    held.answer("m2")
    world.now += WEEK
    start = world.backend("GET", "changes", after="now")["next"]
    world.backend("PUT", "users/m0/blocks/m2")
    world.backend("POST", f"{held.path}/cancel")
    assert feed_after(world, start) == [("event.cancelled", "m0")]


def test_nobody_is_promoted_across_a_block_that_was_only_stored(world):
    held = named_only(world, ["m1", "m2", "m3"], capacity=1)
    assert [held.answer(guest) for guest in ("m1", "m2", "m3")] == ["accepted", "waitlisted", "waitlisted"]
    store_only_the_block(world, "m0", "m2")
    held.answer("m1", "withdraw")
    assert (held.having("accepted"), held.having("cancelled")) == (["m3"], ["m2"])


def test_the_worker_ends_the_seats_and_friendships_that_a_block_left_standing(world):
    held = named_only(world, ["m1", "m2", "m3"], capacity=1)
    assert [held.answer("m1"), held.answer("m2")] == ["accepted", "waitlisted"]
    store_only_the_block(world, "m1", "m0")
    store_only_the_block(world, "m2", "m3")
    assert world.backend.items("users/m3/friends") == [{"user_id": "m0"}, {"user_id": "m1"}]
    assert token_of(world, "m3")("PUT", "users/m3/friends/m2")["status"] == "requested"
    # With the friendship ended, only the invitation shows that this block was left unfinished.
    world.backend("DELETE", "users/m0/friends/m1")
    friendships = len(world.rows("app")["friendships"])

    world.wait(days=1)
    assert (held.having("accepted"), held.having("cancelled")) == (["m2"], ["m1"])
    assert len(world.rows("app")["friendships"]) == friendships - 2


def test_the_worker_leaves_a_finished_block_alone(world):
    named_only(world, ["m1", "m2"])
    world.backend("PUT", "users/m0/blocks/m1")
    token_of(world, "m1")("PUT", "users/m1/friends/m0")
    world.wait(days=1)
    assert world.backend.items("users/m1/friend-requests", direction="sent") == [{"user_id": "m0"}]


def test_two_attendees_with_a_block_do_not_see_each_other(world):
    held = named_only(world, ["m1", "m2", "m3"])
    for guest in ("m1", "m2", "m3"):
        held.answer(guest)
    world.backend("PUT", "users/m1/blocks/m2")
    world.now += WEEK
    seen = {}
    for user_id in ("m0", "m1", "m2", "m3"):
        seen[user_id] = [each["user_id"] for each in token_of(world, user_id).items(f"{held.path}/attendees")]
    assert seen == {"m0": ["m1", "m2", "m3"], "m1": ["m1", "m3"], "m2": ["m2", "m3"], "m3": ["m1", "m2", "m3"]}


@EITHER_WAY
def test_lifting_a_block_shows_the_event_but_gives_no_seat_back(world, block):
    held = named_only(world, ["m1"])
    held.answer("m1")
    world.backend("PUT", block)
    world.backend("DELETE", block)
    (invitation,) = world.backend.items("users/m1/invitations")
    assert (invitation["status"], invitation["event"]["seats_taken"]) == ("cancelled", 0)
    world.backend("POST", f"invitations/{invitation['id']}/accept", status=409)


@EITHER_WAY
def test_a_name_across_a_block_counts_for_nothing_in_a_preview(sqlite_world, block):
    club(sqlite_world, 2, 0)
    sqlite_world.backend("PUT", block)
    without = sqlite_world.backend("POST", "events/previews", hike(capacity=1, min_friends=0))
    assert without["shortfall"]["seats"] == 1
    assert sqlite_world.backend("POST", "events/previews", hike(capacity=1, min_friends=0, invite=["m1"])) == without


def test_a_dismissal_hides_no_event(sqlite_world):
    held = named_only(sqlite_world, ["m1"])
    sqlite_world.backend("PUT", "users/m0/dismissals/m1")
    assert held.answer("m1") == "accepted"
    assert len(sqlite_world.backend.items("users/m1/invitations")) == 1
