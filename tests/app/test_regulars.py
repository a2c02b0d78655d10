"""Regulars are asked first, and people who are new to a series keep their share of its seats."""

import numpy as np
import pytest

from app.events import inviting
from app.events.recurring import regulars
from hereabouts_core.limits import DAY, HOUR, WEEK
from tests.app.test_events import Held, club, token_of
from tests.app.test_series import invited, stored
from tests.world import NOON, rfc3339, seconds


def runners(world, size):
    club(world, size, 0)
    memberships = [{"community": "runners", "user_id": f"m{n}"} for n in range(size)]
    world.backend("POST", "imports/memberships", {"memberships": memberships})
    world.app.instance_of(inviting.WaveRandomness).rng = np.random.default_rng(0)


def set_cap(world, cap):
    world.app.settings = world.app.settings.model_copy(update={"weekly_invitations": cap})


def weekly_runs(world, count=4, **fields):
    defaults = {"community": "runners", "starts_at": rfc3339(NOON + DAY), "repeat": f"FREQ=WEEKLY;COUNT={count}"}
    return stored(world, Held(world, **defaults | fields))


def join(world, event, *user_ids, **fields):
    path = f"events/{event['id']}/join"
    return [world.backend("POST", path, {"user_id": each, **fields})["status"] for each in user_ids]


def having(world, event, **wanted):
    return {user for user, each in invited(world, event).items() if wanted.items() <= each.items()}


def wait_until(world, time, hours=0):
    world.now = seconds(time)
    world.wait(hours=hours)


def test_a_regular_lapses_after_eight_weeks_and_four_occurrences_unless_they_wait_for_a_seat():
    weekly = [n * WEEK for n in range(1, 21)]
    took_part = {1: 11 * WEEK, 2: 12 * WEEK, 3: WEEK}
    assert regulars.choose(20 * WEEK, weekly, took_part, {3: 19 * WEEK, 4: 19 * WEEK}) == {2, 3}
    monthly = weekly[3::4]
    assert regulars.choose(20 * WEEK, monthly, {1: 4 * WEEK, 2: 8 * WEEK}, {}) == {2}


def test_a_season_drops_no_regular_seats_newcomers_and_fills_every_seat(sqlite_world):
    """Regulars accept at once. Others do only the week before, and late, so that unheld seats would all be gone."""
    world = sqlite_world
    runners(world, 40)
    set_cap(world, 1)
    runs = weekly_runs(world, 6, capacity=4, newcomer_share=0.25)
    known = {"m1", "m2", "m3", "m4"}
    assert join(world, runs[0], *sorted(known)) == ["accepted"] * 4
    for week, run in enumerate(runs[1:], start=1):
        for day in range(6, 2, -1):
            wait_until(world, run["starts_at"], hours=-24 * day)
            assert known <= invited(world, run).keys()
            join(world, run, *sorted(known))
        if week == 1:  # it opened before the series had met
            assert having(world, run, status="accepted") == known
            continue
        assert len(having(world, run, status="accepted")) == 3
        if week == 4:  # nobody new comes
            wait_until(world, run["respond_by"], hours=-25)
            assert len(having(world, run, status="accepted")) == 3
            world.wait(hours=1)
            assert "invitation.promoted" in {each["kind"] for each in world.backend.items("changes", limit=1000)}
        else:
            newcomer = min(having(world, run, status="pending") - known)
            assert join(world, run, newcomer) == ["accepted"]
            known.add(newcomer)
        assert len(having(world, run, status="accepted")) == 4
    assert having(world, runs[-1], reason="regular") >= {"m1", "m2", "m3", "m4"}


def test_a_new_seat_or_a_walk_in_is_asked_to_what_is_open_but_a_conditional_reply_is_not(world):
    runners(world, 9)
    first, second, third, fourth = weekly_runs(world, capacity=9, min_friends=5, strategy="greedy")
    for n in range(1, 7):  # they come after the only wave
        world.user(f"n{n}")
        world.backend("PUT", f"communities/runners/members/n{n}")
    join(world, first, "n1", "n4", "n5", "n6")
    assert join(world, first, "n2", if_friends=True) == ["conditional"]
    world.backend("PUT", "users/n4/blocks/m0")
    world.backend("DELETE", f"events/{second['id']}/guests/n5", scope="following")
    world.backend("DELETE", "communities/runners/members/n6")
    world.wait(hours=23.5)
    assert (having(world, second, reason="regular"), having(world, third, status="pending")) == ({"n1"}, set())
    world.backend("PUT", f"events/{first['id']}/attendance/n3", {"came": True})
    world.wait(hours=0.1)
    assert having(world, second, reason="regular") == {"n1", "n3"}
    world.wait(hours=3)
    assert having(world, third, reason="regular") == {"n1", "n3"}
    world.backend("DELETE", f"users/n1/attendance/{first['id']}")
    world.wait(days=7)
    assert having(world, fourth, reason="regular") == {"n3"}


def test_regulars_pass_the_cap_and_use_none_of_it(sqlite_world):
    world = sqlite_world
    runners(world, 3)
    set_cap(world, 1)
    runs = weekly_runs(world, repeat="FREQ=DAILY;COUNT=5", capacity=2)
    join(world, runs[0], "m1", "m2")
    world.backend("PATCH", f"events/{runs[1]['id']}", {"capacity": 1})
    world.wait(hours=1)
    assert [having(world, each, reason="regular") for each in runs[1:]] == [{"m1", "m2"}] * 4
    set_cap(world, 2)
    assert Held(world, audience="named", invite=["m1"]).having("pending") == ["m1"]


@pytest.mark.parametrize(("size", "audience"), [(3, "open"), (9, "named")])
def test_nothing_is_held_where_nobody_new_can_come(sqlite_world, size, audience):
    world = sqlite_world
    runners(world, size)
    runs = weekly_runs(world, capacity=2, newcomer_share=0.5, audience=audience, invite=["m1", "m2"])
    join(world, runs[0], "m1", "m2")
    wait_until(world, runs[3]["opens_at"])
    assert join(world, runs[3], "m1", "m2") == ["accepted"] * 2


def test_a_series_for_named_people_asks_no_walk_in(sqlite_world):
    world = sqlite_world
    runners(world, 3)
    runs = weekly_runs(world, audience="named", invite=["m1"])
    wait_until(world, runs[0]["starts_at"])
    world.backend("PUT", f"events/{runs[0]['id']}/attendance/m2", {"came": True})
    world.wait(days=7)
    assert [set(invited(world, each)) for each in runs[2:]] == [{"m1"}] * 2


def test_a_copy_asks_the_originals_guests_first_and_a_users_copies_keep_to_the_cap(sqlite_world):
    world = sqlite_world
    runners(world, 30)
    held = Held(world, community="runners")
    guests = {"m27", "m28", "m29"}
    join(world, held.event, *guests)
    assert join(world, held.event, "m26", if_friends=True) == ["conditional"]
    organizer = token_of(world, "m0")

    def asked_first(caller, **fields):
        copy = caller("POST", f"{held.path}/copies", {"starts_at": rfc3339(NOON + 2 * WEEK + HOUR), **fields})
        return having(world, copy, reason="regular")

    assert asked_first(organizer) == guests
    assert asked_first(organizer, requirements={"age": "20-24"}) == set()
    set_cap(world, 1)
    assert (asked_first(organizer), asked_first(world.backend)) == (set(), guests)


@pytest.mark.parametrize(("share", "invites_others"), [(0, False), (0.25, True)])
def test_beside_enough_regulars_waves_invite_only_for_held_seats(sqlite_world, share, invites_others):
    world = sqlite_world
    runners(world, 40)
    runs = weekly_runs(world, capacity=12, newcomer_share=share)
    join(world, runs[0], *(f"m{n}" for n in range(1, 13)))
    world.backend("PATCH", f"events/{runs[3]['id']}", {"capacity": 4 if share else 12})
    wait_until(world, runs[3]["opens_at"])
    assert len(having(world, runs[3], reason="regular")) == 12
    assert bool(having(world, runs[3], reason="acquainted")) == invites_others
