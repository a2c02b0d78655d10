"""The feed's `push` marks, and its reminders."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from app.events import reminders
from hereabouts_core.limits import DAY, HOUR, WEEK
from tests.app.test_events import Held, club
from tests.world import NOON, rfc3339


def named(world, *guests, **fields):
    """An event to which only these are invited."""
    return Held(world, **{"invite": guests, "audience": "named", "min_friends": 0} | fields)


def pushes(world, user_id, kind=None):
    feed = world.backend.items("changes", limit=1000)
    return [each["push"] for each in feed if each["user_id"] == user_id and kind in (None, each["kind"])]


def reminded(world):
    feed = world.backend.items("changes", limit=1000)
    return sorted(each["user_id"] for each in feed if each["kind"] == "event.reminder")


def test_simultaneous_invitations_wake_a_member_once_in_any_24_hours(world):
    club(world, size=7, hangers_on=0)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda number: named(world, "m6", organizer_id=f"m{number}"), range(6)))
    assert pushes(world, "m6") == ["wake"] + 5 * ["none"]
    world.now += DAY - 1
    named(world, "m6")
    world.now += 1
    named(world, "m6")
    assert pushes(world, "m6")[6:] == ["none", "wake"]


def test_only_hosts_friends_and_those_who_have_answered_get_visible_pushes(sqlite_world):
    world = sqlite_world
    club(world, size=6, hangers_on=2)
    held = named(world, "m1", "m2", "m3", "m4", "m5", capacity=1)
    for user_id in ("m1", "m2", "m3"):
        held.answer(user_id)
    for user_id in ("m3", "m4"):
        world.backend("PUT", f"users/m0/blocks/{user_id}")
    world.backend("PATCH", held.path, {"title": "Walk"})
    world.backend("POST", f"{held.path}/cancel")
    world.backend("PUT", "users/h0/friends/h1")

    assert pushes(world, "m1") == pushes(world, "m2") == ["wake"] + 3 * ["visible"]
    assert pushes(world, "m3", "invitation.cancelled") == ["visible"]
    assert (pushes(world, "m4"), pushes(world, "m5")) == (["wake", "none"], ["wake", "none", "none"])
    assert set(pushes(world, "m0")) == set(pushes(world, "h1")) == {"visible"}


def test_a_later_edit_neither_loses_nor_repeats_a_push(sqlite_world):
    world = sqlite_world
    club(world, size=3, hangers_on=0)
    held = named(world, "m1", "m2")
    held.answer("m1")
    world.now += DAY
    for title in ("One", "Two", "Three"):
        world.backend("PATCH", held.path, {"title": title})
    assert pushes(world, "m1", "event.changed") == ["visible"]
    assert pushes(world, "m2", "event.changed") == ["wake", "none"]


def test_the_seated_and_the_organizer_are_reminded_once_of_each_start(world):
    club(world, size=4, hangers_on=0)
    held = named(world, "m1", "m2", "m3", capacity=1)
    assert [held.answer("m1"), held.answer("m2")] == ["accepted", "waitlisted"]
    named(world, remind_hours_before=0)
    world.backend("POST", f"{named(world).path}/cancel")
    world.now += 6 * DAY - 1
    assert reminders.send_due(world.app) == {"events": 0}
    world.now += 1
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(reminders.send_due, 3 * [world.app]))
    assert (reminded(world), pushes(world, "m1", "event.reminder")) == (["m0", "m1"], ["visible"])

    world.backend("PATCH", held.path, {"starts_at": rfc3339(NOON + WEEK + HOUR), "remind_hours_before": 2})
    world.wait(hours=22)
    assert len(reminded(world)) == 2
    world.wait(hours=1)
    assert reminded(world) == ["m0", "m0", "m1", "m1"]


def test_an_event_that_fails_holds_up_no_other_reminder_and_a_past_one_gets_none(sqlite_world):
    world = sqlite_world
    club(world, size=3, hangers_on=0)
    named(world, organizer_id="m2", starts_at=rfc3339(NOON + DAY))
    broken = named(world, organizer_id="m1", starts_at=rfc3339(NOON + WEEK - HOUR))
    named(world)
    with world.app.database.write() as connection:
        connection.exec_driver_sql("UPDATE events SET requirements = '{' WHERE id = ?", (broken.event["id"],))
    world.now += 6 * DAY
    with pytest.raises(ValueError, match="Expecting"):
        reminders.send_due(world.app)
    assert reminded(world) == ["m0"]


def test_losing_a_seat_is_visible_and_so_is_a_cohosts_reminder(sqlite_world):
    world = sqlite_world
    club(world, size=5, hangers_on=0)
    held = named(world, "m1", "m2", "m3", min_friends=2)
    world.backend("PUT", f"{held.path}/cohosts/m4")
    held.answer("m1")
    world.backend("POST", f"invitations/{held.invitations()['m2']['id']}/accept", {"if_friends": True})
    for user_id in ("m1", "m3"):
        world.backend("DELETE", f"{held.path}/guests/{user_id}")
    assert held.having("conditional") == ["m2"]
    assert pushes(world, "m1") == pushes(world, "m2") == ["wake", "visible", "visible"]
    assert pushes(world, "m3") == ["wake", "none"]
    world.wait(days=6)
    assert reminded(world) == ["m0", "m4"]
