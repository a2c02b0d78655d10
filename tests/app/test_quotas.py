"""One user can neither use up what others are due, nor grow the feed, the journal or a table without end."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from app.users import quotas
from app.visits import store as visits
from hereabouts_core.limits import DAY, HOUR, WEEK
from tests.app.test_events import Held, club, hike, token_of
from tests.world import NOON, World, rfc3339

UNTIL_MONDAY = 4 * DAY + 12 * HOUR


def gauge(world, name):
    text = world.http.get(f"{world.app_url}/metrics", headers={"Authorization": f"Bearer {world.backend.token}"}).text
    (line,) = (line for line in text.splitlines() if line.startswith(f"hereabouts_{name}"))
    return float(line.split()[-1])


def written(world):
    rows = world.rows("app")
    return {name: rows[name] for name in ("changes", "journal_entries", "deleted_ranges", "quota_counts", "jobs")}


def empty_range(number):
    since = NOON - WEEK + number * HOUR
    return f"from={rfc3339(since)}&to={rfc3339(since + 60)}"


@pytest.mark.parametrize("cancels", [True, False])
def test_a_friendless_organizer_leaves_everyone_most_of_their_week(sqlite_world, cancels):
    world = sqlite_world
    club(world, 20, 0)
    greedy = world.user("greedy")
    for _ in range(61):
        event = greedy("POST", "events", hike(organizer_id="greedy", capacity=1000, min_friends=0))
        if cancels:
            greedy("POST", f"events/{event['id']}/cancel")
    assert {row.invited_that_week for row in world.rows("app")["invitation_stats"]} == {0 if cancels else 10}
    assert len(world.backend.items("users/m1/invitations")) == 10
    assert Held(world, capacity=19).invitations().keys() >= {f"m{n}" for n in range(1, 20)}


def test_an_organizer_goes_on_inviting_those_who_accept(world):
    club(world, 3, 0)
    for _ in range(12):
        Held(world, invite=["m1", "m2"]).answer("m1")
    assert [len(world.backend.items(f"users/m{n}/invitations")) for n in (1, 2)] == [12, 10]
    world.now += UNTIL_MONDAY
    assert "m2" in Held(world).invitations()


def test_cancelling_gives_back_only_this_weeks_invitations_and_only_once(world):
    club(world, 3, 0)
    last_weeks = Held(world)
    world.now += UNTIL_MONDAY
    Held(world)
    this_weeks = Held(world)
    for held in (last_weeks, this_weeks, this_weeks):
        world.backend("POST", f"{held.path}/cancel")
    assert [row.invited_that_week for row in world.rows("app")["invitation_stats"]] == [1, 1]


def test_simultaneous_events_do_not_pass_the_weekly_quota(databases):
    with closing(World(databases.migrated(), app={"weekly_events_per_organizer": 2})) as world:
        club(world)
        with ThreadPoolExecutor(8) as pool:
            answers = list(pool.map(lambda _: world.backend.raw("POST", "events", hike()), range(8)))
        assert sorted(each.status_code for each in answers) == [201] * 2 + [429] * 6
        assert {each.headers.get("Retry-After") for each in answers} == {None, str(UNTIL_MONDAY)}
        assert gauge(world, "users_at_a_quota") == 1
        Held(world, organizer_id="m1")
        world.now += UNTIL_MONDAY
        Held(world)


def test_an_organizers_waves_wait_for_the_next_week_once_their_invitations_are_spent(databases):
    with closing(World(databases.migrated(), app={"weekly_invitations_per_organizer": 2})) as world:
        club(world)
        held = Held(world)
        first_wave = len(held.invitations())
        world.backend("POST", "events", hike(), status=429)
        world.backend("POST", f"{held.path}/invitations", {"user_ids": ["h0"]}, status=429)
        world.wait(days=2)
        assert (len(held.invitations()), gauge(world, "wave_late_seconds")) == (first_wave, 0)
        world.wait(days=3)
        assert len(held.invitations()) > first_wave


def test_edits_leave_one_change_for_each_person_and_every_reader_hears_of_the_last(world):
    club(world)
    held = Held(world)
    for number in range(49):
        world.backend("PATCH", held.path, {"title": f"Hike {number}"})
    cursor = world.backend("GET", "changes", after="now")["next"]
    world.backend("PATCH", held.path, {"title": "Last"})
    world.backend("PATCH", held.path, {"title": "Last"})
    world.backend("PATCH", held.path, {"title": "One too many"}, status=429)
    edits = [each for each in world.backend.items("changes") if each["kind"] == "event.changed"]
    assert sorted(each["user_id"] for each in edits) == sorted(["m0", *held.invitations()])
    assert world.backend.items("changes", after=cursor) == edits
    world.backend("POST", f"{held.path}/cancel")


def test_a_request_that_changes_nothing_writes_nothing(world):
    club(world, 6, 0)
    user = world.user("ada")

    def ask():
        for path in ("friends/m1", "blocks/m2", "dismissals/m3"):
            user("PUT", f"users/ada/{path}")
        user("DELETE", "users/ada/friends/m4")
        user("DELETE", f"users/ada/visits?{empty_range(0)}")
        user("PUT", "users/ada/profile", {"fields": {"age": ["25-29"]}})
        user("PATCH", "users/ada", {"discoverable": True})
        return world.backend("POST", "ties/rebuilds"), written(world)

    assert ask() == ask()


def _friend_and_unfriend(user, _):
    yield user.raw("PUT", "users/m0/friends/h0")
    yield user.raw("DELETE", "users/m0/friends/h0")


def _block_and_unblock(user, _):
    yield user.raw("PUT", "users/m0/blocks/h0")
    yield user.raw("DELETE", "users/m0/blocks/h0")


def _dismiss_and_undo(user, _):
    yield user.raw("PUT", "users/m0/dismissals/h0")
    yield user.raw("DELETE", "users/m0/dismissals/h0")


def _accept_and_withdraw(user, _):
    (invitation,) = user.items("users/m0/invitations")
    yield user.raw("POST", f"invitations/{invitation['id']}/accept")
    yield user.raw("POST", f"invitations/{invitation['id']}/withdraw")


def _issue_and_revoke(user, _):
    issued = user.raw("POST", "users/m0/tokens")
    yield issued
    yield user.raw("DELETE", f"users/m0/tokens/{issued.json()['token_id']}")


def _opt_in_and_out(user, _):
    yield user.raw("PATCH", "users/m0", {"discoverable": True})
    yield user.raw("PATCH", "users/m0", {"discoverable": False})


def _report_and_withhold(user, _):
    yield user.raw("PUT", "users/m0/profile", {"fields": {"age": ["25-29"], "sex": ["other"]}})
    yield user.raw("PUT", "users/m0/profile", {"fields": {"age": ["25-29"]}})


def _delete_nothing(user, number):
    yield user.raw("DELETE", f"users/m0/visits?{empty_range(number)}")


LOOPS = {
    "FRIEND_REQUESTS": _friend_and_unfriend,
    "FRIEND_REQUESTS_TO_A_PERSON": _friend_and_unfriend,
    "BLOCKS": _block_and_unblock,
    "DISMISSALS": _dismiss_and_undo,
    "ACCEPTS_OF_AN_INVITATION": _accept_and_withdraw,
    "TOKENS": _issue_and_revoke,
    "OPT_INS": _opt_in_and_out,
    "REPORTS": _report_and_withhold,
    "EMPTY_DELETIONS": _delete_nothing,
}


@pytest.mark.parametrize("name", LOOPS)
def test_each_loop_ends_at_its_quota_until_the_next_day(sqlite_world, monkeypatch, name):
    world = sqlite_world
    club(world, 3, 1)
    world.backend("DELETE", "users/m0/friends/h0")
    Held(world, organizer_id="m1", invite=["m0"])
    user = token_of(world, "m0")
    monkeypatch.setattr(quotas, name, replace(getattr(quotas, name), most=2))
    world.now += DAY
    loop = LOOPS[name]
    assert all(answer.is_success for number in range(2) for answer in loop(user, number))
    before = written(world)
    assert [next(loop(caller, 2)).status_code for caller in (user, world.backend)] == [429, 429]
    assert written(world) == before
    world.wait(days=1)
    assert {row.resets_at for row in world.rows("app")["quota_counts"]} == {NOON + UNTIL_MONDAY}
    assert all(answer.is_success for answer in loop(user, 2))


def test_link_codes_end_at_their_quota_but_a_retry_and_a_refused_code_still_work(sqlite_world, monkeypatch):
    world = sqlite_world
    person, other = world.people(2)
    monkeypatch.setattr(quotas, "LINKS", replace(quotas.LINKS, most=2))
    world.now += 2 * DAY - HOUR - NOON % DAY  # an hour before the quota starts over

    def fresh_code(owner):
        return {"link_code": owner.device("POST", "devices/me/link-codes")["link_code"]}

    path = f"users/{person.id}/link"
    first, second, third = (fresh_code(person) for _ in range(3))
    for code in (first, first, second):
        world.backend("PUT", path, code)
    used = world.rows("app")["used_link_codes"]
    refused = world.backend.raw("PUT", path, third)
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, str(HOUR))
    assert "2 link codes a day" in refused.json()["detail"]
    assert world.rows("app")["used_link_codes"] == used
    world.backend("PUT", path, second)
    world.backend("PUT", f"users/{other.id}/link", fresh_code(other))
    world.now += HOUR
    world.backend("PUT", path, third)


def test_deleted_ranges_are_capped_but_can_be_joined_and_a_visit_can_always_go(world, monkeypatch):
    monkeypatch.setattr(visits, "MOST_DELETED_RANGES", 2)
    person, *others = world.people(3)
    world.meet_twice([person, *others])
    world.release()
    statuses = [person.app.raw("DELETE", f"users/p0/visits?{empty_range(n)}").status_code for n in (50, 51, 52)]
    assert statuses == [200, 200, 409]
    assert person.app("DELETE", f"users/p0/visits?{empty_range(0)}") == {"deleted": 1}
    person.app("DELETE", "users/p0/visits", **{"from": rfc3339(NOON - WEEK), "to": rfc3339(NOON)})
    assert len(world.rows("app")["deleted_ranges"]) == 1


def test_an_erased_person_is_in_nobodys_counts(sqlite_world):
    sqlite_world.user("ben")
    sqlite_world.user("ada")("PUT", "users/ada/friends/ben")
    assert any(row.subject for row in sqlite_world.rows("app")["quota_counts"])
    sqlite_world.backend("DELETE", "users/ben")
    assert not any(row.subject for row in sqlite_world.rows("app")["quota_counts"])


def test_simultaneous_requests_do_not_pass_the_cap_on_tokens(world):
    user = world.user("ada")
    for _ in range(17):
        user("POST", "users/ada/tokens")
    with ThreadPoolExecutor(12) as pool:
        statuses = list(pool.map(lambda _: user.raw("POST", "users/ada/tokens").status_code, range(24)))
    assert sorted(statuses) == [201] * 2 + [409] * 22
