"""Conditional replies in the service. `test_seating.py` has their mathematics."""

from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import pytest
import sqlalchemy as sa

from app.events import conditional_replies, joining
from app.events.calendars import calendar_entries
from hereabouts_core.limits import DAY
from tests.app.test_board import Open, members
from tests.app.test_events import token_of
from tests.world import NOON, rfc3339, wait_for

TRIO = ("ann", "bob", "cat")


def event_for(world, people, friendships, **fields):
    members(world, "m0")
    event = Open(world, **fields)
    members(world, *people)
    if friendships:
        world.befriend(friendships)
    return event


def feed(world, user_id):
    kinds = [each["kind"] for each in world.backend.items("changes") if each["user_id"] == user_id]
    return [kind.removeprefix("invitation.") for kind in kinds if kind.startswith("invitation.")]


def seat_the_trio(world, **fields):
    event = event_for(world, [*TRIO, "dan", "eve"], list(combinations(TRIO, 2)), **fields)
    assert [event.join(each, if_friends=True) for each in TRIO] == ["conditional", "conditional", "accepted"]
    assert event.having("accepted") == list(TRIO)
    return event


@pytest.mark.parametrize("loss", ["withdrawal", "unfriending", "block", "block by the organizer", "erasure", "removal"])
def test_whoever_loses_their_friends_there_loses_their_seat_and_is_told(sqlite_world, loss):
    world = sqlite_world
    event = seat_the_trio(world)
    assert event.join("dan") == "waitlisted"
    method, path = {
        "withdrawal": ("POST", f"invitations/{event.invitations()['cat']['id']}/withdraw"),
        "unfriending": ("DELETE", "users/cat/friends/bob"),
        "block": ("PUT", "users/cat/blocks/bob"),
        "block by the organizer": ("PUT", "users/m0/blocks/cat"),
        "erasure": ("DELETE", "users/cat"),
        "removal": ("DELETE", f"{event.path}/guests/cat"),
    }[loss]
    world.backend(method, path)
    assert event.having("accepted") == ["dan"]
    assert world.backend("GET", event.path)["seats_taken"] == 1
    assert feed(world, "ann") == ["conditional", "promoted", "unseated"]
    assert event.invitations()["ann"]["status"] == "conditional"


def test_new_friends_more_seats_and_lifted_blocks_seat_those_who_wait(world):
    event = event_for(world, [*TRIO, "dan", "eve"], [("dan", "eve")], min_friends=1, capacity=4)
    for user_id in TRIO:
        event.join(user_id, if_friends=True)
    world.backend("PUT", "users/ann/friends/m0")
    assert event.having("accepted") == ["ann"]
    world.befriend([("bob", "cat")])
    assert event.having("accepted") == list(TRIO)
    assert event.join("dan", if_friends=True) == event.join("eve", if_friends=True) == "conditional"
    world.backend("PUT", "users/ann/blocks/eve")
    world.backend("PATCH", event.path, {"capacity": 5})
    assert event.having("conditional") == ["dan", "eve"]
    world.backend("DELETE", "users/ann/blocks/eve")
    assert event.having("conditional") == []


def test_changing_the_condition_keeps_ones_place_in_line(sqlite_world):
    event = event_for(sqlite_world, TRIO, [], capacity=1)
    assert event.join("ann") == "accepted"
    assert event.join("bob", if_friends=True) == "conditional"
    assert event.join("cat") == event.join("bob") == "waitlisted"
    accept = f"invitations/{event.invitations()['ann']['id']}/accept"
    assert sqlite_world.backend("POST", accept, {"if_friends": True})["status"] == "conditional"
    assert event.having("accepted") == ["bob"]


def test_a_reply_lapses_but_one_that_had_a_seat_by_then_can_be_made_firm(sqlite_world):
    world = sqlite_world
    event = seat_the_trio(world, capacity=9, respond_by=rfc3339(NOON + DAY))
    event.join("dan", if_friends=True)
    world.now += DAY
    world.befriend([("dan", "ann"), ("dan", "bob")])
    assert event.having("expired") == ["dan"]
    event.join("dan", status=409)
    event.answer("cat", "withdraw")
    assert event.having("expired") == ["ann", "bob", "dan"]
    assert event.join("ann") == "accepted"


def test_a_calendar_shows_a_lost_seat_as_tentative_until_the_reply_lapses(sqlite_world):
    world = sqlite_world
    event = seat_the_trio(world, respond_by=rfc3339(NOON + DAY), details="By the gate")

    def calendar():
        with world.app.database.read() as connection:
            ann = connection.scalar(sa.text("SELECT member FROM users WHERE id = 'ann'"))
            return [
                (each.status, each.event.details) for each in calendar_entries.of_member(connection, ann, world.now)
            ]

    assert calendar() == [("CONFIRMED", "By the gate")]
    event.answer("cat", "withdraw")
    assert calendar() == [("TENTATIVE", None)]
    world.now += DAY
    assert calendar() == [("CANCELLED", None)]


def test_no_other_member_sees_a_condition(sqlite_world):
    world = sqlite_world
    event = event_for(world, TRIO, [("m0", "ann"), ("ann", "bob"), ("m0", "cat"), ("m0", "bob")])
    host, cat = token_of(world, "m0"), token_of(world, "cat")

    def all_that_others_see():
        return [
            host.items(f"{event.path}/invitations"),
            host.items(f"{event.path}/attendees"),
            host("GET", "users/m0/export"),
            cat.items("users/cat/board"),
            [each for each in world.backend.items("changes") if each["user_id"] != "ann"],
        ]

    before = all_that_others_see()
    event.join("ann", if_friends=True)
    assert all_that_others_see() == before
    event.join("bob")
    guests = host.items(f"{event.path}/invitations")
    assert [(each["status"], each["if_friends"]) for each in guests] == [("accepted", False)] * 2
    assert event.invitations()["ann"]["if_friends"]


def test_an_organizers_quota_does_not_show_who_has_replied_from_the_board(sqlite_world):
    world = sqlite_world
    event = event_for(world, ["ann", "bob", "dan"], [])
    event.join("ann", if_friends=True)
    event.join("bob", if_friends=True)
    event.answer("bob", "withdraw")

    def invitations_left():
        (row,) = [row for row in world.rows("app")["quota_counts"] if row.quota == "invitations to others"]
        return row.remaining

    costs = []
    for user_id in ("dan", "dan", "bob", "bob", "ann", "ann"):
        before = invitations_left()
        world.backend("POST", f"{event.path}/invitations", {"user_ids": [user_id]})
        costs.append(before - invitations_left())
    assert costs == [1, 0] * 3
    assert (event.having("conditional"), event.having("withdrawn")) == (["ann"], ["bob"])


def test_a_new_organizer_is_the_new_anchor(sqlite_world):
    event = event_for(sqlite_world, TRIO, [("m0", "ann"), ("cat", "bob")], min_friends=1)
    assert [event.join(each, if_friends=True) for each in ("ann", "bob")] == ["accepted", "conditional"]
    sqlite_world.backend("PUT", f"{event.path}/organizer", {"user_id": "cat"})
    assert (event.having("accepted"), event.having("conditional")) == (["bob"], ["ann"])


def test_a_member_has_only_so_many_conditional_replies(sqlite_world, monkeypatch):
    monkeypatch.setattr(conditional_replies, "MOST_OF_A_MEMBER", 1)
    members(sqlite_world, "m0")
    first, second = Open(sqlite_world), Open(sqlite_world)
    members(sqlite_world, "ann")
    assert first.join("ann", if_friends=True) == first.join("ann", if_friends=True) == "conditional"
    second.join("ann", if_friends=True, status=409)
    first.join("ann")
    assert second.join("ann", if_friends=True) == "conditional"


def test_simultaneous_replies_seat_whole_sets_and_never_overfill(world):
    pairs = [(f"a{number}", f"b{number}") for number in range(6)]
    people = [person for pair in pairs for person in pair]
    event = event_for(world, people, pairs, min_friends=1, capacity=5)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda person: event.join(person, if_friends=True), people))
    seated = set(event.having("accepted"))
    assert len(seated) == 4
    assert all((one in seated) == (other in seated) for one, other in pairs)


def test_a_friendship_that_ends_during_a_reply_takes_the_seat_back(world):
    if world.app.database.engine.dialect.name != "postgresql":
        pytest.skip("SQLite has one writer at a time")
    event = event_for(world, ["ann"], [("m0", "ann")], min_friends=1)
    waiting = sa.text(
        "SELECT 1 FROM pg_locks JOIN pg_database ON oid = database WHERE NOT granted AND datname = current_database()"
    )
    with ThreadPoolExecutor(1) as pool:
        with world.app.database.write() as connection:
            ann = connection.scalar(sa.text("SELECT member FROM users WHERE id = 'ann'"))
            joining.join(connection, event.event["id"], ann, world.now, if_friends=True)
            unfriending = pool.submit(world.backend, "DELETE", "users/m0/friends/ann")
            wait_for(lambda: unfriending.done() or connection.scalar(waiting))
        unfriending.result()
    assert event.having("conditional") == ["ann"]
