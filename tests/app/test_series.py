from datetime import datetime
from zoneinfo import ZoneInfo

from app import future_times
from app.events import lifecycle
from app.events.recurring import occurrences
from hereabouts_core.limits import DAY, HOUR, WEEK
from tests.app.test_events import Held, club, hike, token_of
from tests.world import NOON, rfc3339, seconds

CHICAGO = "America/Chicago"


def weekly(world, repeat="FREQ=WEEKLY;COUNT=4", **fields):
    defaults = {"starts_at": "2026-06-09T18:30:00-05:00", "timezone": CHICAGO}
    return Held(world, repeat=repeat, **defaults | fields)


def stored(world, held):
    return world.backend.items("events", series_id=held.event["series_id"], limit=1000)


def clocks(events, layout="%a %H:%M"):
    return [f"{datetime.fromisoformat(each['starts_at']).astimezone(ZoneInfo(CHICAGO)):{layout}}" for each in events]


def invited(world, event):
    return {each["user_id"]: each for each in world.backend.items(f"events/{event['id']}/invitations")}


def test_a_series_keeps_its_time_of_day_its_length_and_its_lead(world):
    club(world)
    held = weekly(world, "rrule:freq=weekly;count=26", respond_by="2026-06-08T18:30:00-05:00")
    events = stored(world, held)
    assert (events[0]["id"], clocks(events)) == (held.event["id"], ["Tue 18:30"] * 26)
    assert {each["starts_at"][11:16] for each in events} == {"23:30", "00:30"}
    for each in events:
        start = seconds(each["starts_at"])
        assert [seconds(each[name]) - start for name in ("ends_at", "respond_by", "opens_at")] == [
            2 * HOUR,
            -DAY,
            -2 * WEEK,
        ]
        assert each["repeat"] == "FREQ=WEEKLY;COUNT=26"
    assert [each["status"] for each in events] == ["open"] * 2 + ["scheduled"] * 24
    refusal = world.backend("POST", "events", hike(repeat="FREQ=SECONDLY"), status=422)
    assert refusal["detail"].startswith("repeat: FREQ should be")


def test_skipped_and_repeated_hours(sqlite_world):
    world = sqlite_world
    club(world, 2, 0)
    spring = weekly(world, "FREQ=DAILY;COUNT=3", starts_at="2027-03-13T02:30:00-06:00")
    assert clocks(stored(world, spring)) == ["Sat 02:30", "Sun 03:30", "Mon 02:30"]
    world.backend("PATCH", spring.path, {"starts_at": "2027-03-13T05:00:00-06:00"}, scope="all")
    assert clocks(stored(world, spring)) == ["Sat 05:00", "Sun 05:00", "Mon 05:00"]
    autumn = weekly(world, "FREQ=DAILY;UNTIL=20261102", starts_at="2026-10-31T01:30:00-05:00")
    assert clocks(stored(world, autumn), "%H:%M %Z") == ["01:30 CDT", "01:30 CDT", "01:30 CST"]


def test_an_occurrence_is_silent_until_it_opens_and_then_invites_those_named(world):
    club(world, 4, 0)
    held = weekly(world, audience="named", invite=["m1"], opens_days_ahead=2)
    first, second, third, _ = stored(world, held)
    token_of(world, "m0")("POST", f"{held.path}/invitations", {"user_ids": ["m2", "m3"]}, scope="all")
    world.backend("DELETE", "users/m0/friends/m3")
    world.wait(days=4)
    assert [invited(world, each) for each in (first, second)] == [{}, {}]
    assert {each["user_id"] for each in world.backend.items("changes")} == {"m0"}
    world.wait(hours=12)
    assert (invited(world, first).keys(), invited(world, second)) == ({"m1", "m2"}, {})
    world.backend("DELETE", "users/m2")
    assert world.backend("POST", f"events/{third['id']}/waves")["status"] == "open"
    assert invited(world, third).keys() == {"m1"}


def test_a_single_event_opens_when_asked_and_its_opening_moves_with_it(sqlite_world):
    world = sqlite_world
    club(world)
    held = Held(world, starts_at=rfc3339(NOON + 10 * WEEK), opens_days_ahead=7)
    assert future_times.correct(world.app, world.now) == 0
    moved = world.backend("PATCH", held.path, {"starts_at": rfc3339(NOON + 2 * WEEK)})
    assert (moved["status"], seconds(moved["opens_at"]), held.invitations()) == ("scheduled", NOON + WEEK, {})
    world.wait(days=7)
    assert held.invitations()
    world.backend(
        "POST",
        "events",
        hike(starts_at=rfc3339(NOON + 9 * WEEK), respond_by=rfc3339(NOON + 8 * WEEK), opens_days_ahead=3),
        status=422,
    )


def test_an_event_months_ahead_keeps_its_waves_for_the_last_weeks(sqlite_world):
    world = sqlite_world
    club(world, 40, 0)
    held = Held(world, starts_at=rfc3339(NOON + 12 * WEEK))
    assert future_times.correct(world.app, world.now) == 0
    for days, waves in ((1, {1}), (68, {1}), (1, {1, 2}), (1, {1, 2, 3})):
        world.wait(days=days)
        assert {each["wave"] for each in held.invitations().values()} == waves


def test_one_following_or_all_change_and_the_past_never_does(world):
    club(world)
    held = weekly(world)
    paths = [f"events/{each['id']}" for each in stored(world, held)]
    world.wait(days=7)
    world.backend("PATCH", paths[1], {"capacity": 9})
    world.backend("PATCH", paths[0], {"title": "Run"}, scope="all")
    later = {"starts_at": "2026-06-24T19:00:00-05:00", "ends_at": "2026-06-24T20:00:00-05:00"}
    world.backend("PATCH", paths[2], later, scope="following")
    events = stored(world, held)
    assert [(each["title"], each["capacity"]) for each in events] == [("Hike", 3), ("Run", 9), ("Run", 3), ("Run", 3)]
    assert clocks(events) == ["Tue 18:30"] * 2 + ["Wed 19:00"] * 2
    assert [seconds(each["ends_at"]) - seconds(each["starts_at"]) for each in events] == [2 * HOUR] * 2 + [HOUR] * 2
    world.backend("POST", f"{paths[2]}/cancel", scope="all")
    assert [each["status"] for each in stored(world, held)] == ["closed"] + ["cancelled"] * 3


def test_later_occurrences_inherit_what_was_meant_for_all_and_nothing_else(world):
    club(world, 4, 0)
    held = weekly(world, "FREQ=MONTHLY;BYDAY=2TU", audience="named", invite=["m1"])
    before = stored(world, held)
    assert len(before) == 13
    world.backend("PATCH", held.path, {"title": "Run", "starts_at": "2026-06-10T07:00:00-05:00"}, scope="all")
    world.backend("PUT", f"{held.path}/cohosts/m2", scope="all")
    world.backend("DELETE", f"{held.path}/guests/m3", scope="all")
    last = f"events/{before[-1]['id']}"
    world.backend("PATCH", last, {"title": "Party"})
    world.backend("POST", f"{last}/cancel")
    world.wait(days=200)
    added = stored(world, held)[13:]
    assert (clocks(added), {each["title"] for each in added}) == (["Wed 07:00"] * 7, {"Run"})
    newest = f"events/{added[-1]['id']}"
    token_of(world, "m2")("POST", f"{newest}/invitations", {"user_ids": ["m3"]})
    world.backend("POST", f"{newest}/waves")
    assert [user for user, each in invited(world, added[-1]).items() if each["status"] == "pending"] == ["m1"]


def test_a_cancelled_series_and_an_erased_organizers_are_not_extended(sqlite_world):
    world = sqlite_world
    club(world, 3, 0)
    cancelled, orphaned, living = (weekly(world, "FREQ=MONTHLY", organizer_id=f"m{n}") for n in range(3))
    world.backend("POST", f"{cancelled.path}/cancel", scope="all")
    world.backend("DELETE", "users/m1")
    before = {each["id"] for each in world.backend.items("events")}
    world.wait(days=60)
    added = [
        [each for each in stored(world, held) if each["id"] not in before] for held in (cancelled, orphaned, living)
    ]
    assert [len(each) for each in added] == [0, 0, 2]


def test_a_count_is_kept_across_extensions(sqlite_world):
    world = sqlite_world
    club(world, 1, 0)
    held = weekly(world, "FREQ=DAILY;COUNT=105")
    assert len(stored(world, held)) == occurrences.MOST_AHEAD
    world.wait(days=30)
    assert len(set(clocks(stored(world, held), "%F"))) == 105


def test_a_series_is_made_once_counts_once_and_is_bounded(sqlite_world, monkeypatch):
    world = sqlite_world
    club(world, 3, 0)
    monkeypatch.setattr(lifecycle, "MOST_SCHEDULED", 3)
    body = hike(repeat="FREQ=WEEKLY;COUNT=5")
    answers = [world.backend.raw("POST", "events", body, {"Idempotency-Key": "k"}).json() for _ in range(2)]
    assert (answers[0]["id"], len(world.backend.items("events"))) == (answers[1]["id"], 5)
    (left,) = (row.remaining for row in world.rows("app")["quota_counts"] if row.quota == "new events")
    assert left == world.app.settings.weekly_events_per_organizer - 1
    assert "yet to open" in world.backend("POST", "events", body, status=409)["detail"]


def test_a_copy_keeps_its_named_invitees_and_leaves_the_series(sqlite_world):
    world = sqlite_world
    club(world, 4, 0)
    held = weekly(world, audience="named", invite=["m1", "m2"], description="Easy")
    world.backend("DELETE", "users/m0/friends/m2")
    when = {"starts_at": rfc3339(NOON + 9 * WEEK)}
    copy = token_of(world, "m0")("POST", f"{held.path}/copies", when)
    kept = [copy[name] for name in ("series_id", "repeat", "status", "audience", "description")]
    assert (kept, invited(world, copy).keys()) == ([None, None, "open", "named", "Easy"], {"m1"})
    assert invited(world, world.backend("POST", f"{held.path}/copies", when)).keys() == {"m1", "m2"}


def test_a_cohost_of_one_occurrence_changes_no_other(sqlite_world):
    world = sqlite_world
    club(world, 3, 0)
    held = weekly(world, "FREQ=MONTHLY")
    world.backend("PUT", f"{held.path}/cohosts/m1")
    cohost = token_of(world, "m1")
    cohost("PATCH", held.path, {"starts_at": "2026-06-09T20:00:00-05:00"}, scope="all")
    cohost("POST", f"{held.path}/cancel", scope="all")
    world.wait(days=60)
    events = stored(world, held)
    assert clocks(events, "%H:%M") == ["20:00"] + ["18:30"] * 14
    assert [each["id"] for each in events if each["status"] == "cancelled"] == [held.event["id"]]


def test_a_host_gets_no_push_for_each_occurrence_to_come(sqlite_world):
    world = sqlite_world
    club(world, 1, 0)
    held = weekly(world, "FREQ=MONTHLY")
    world.backend("PATCH", held.path, {"title": "Run"}, scope="all")
    pushed = [each["kind"] for each in world.backend.items("changes") if each["push"] != "none"]
    assert pushed == ["event.created", "event.changed"]


def test_a_change_that_another_occurrence_refuses_names_that_one(sqlite_world):
    world = sqlite_world
    club(world)
    held = weekly(world, audience="open")
    for user_id in ("m1", "m2"):
        world.backend("POST", f"{held.path}/join", {"user_id": user_id})
    before = stored(world, held)
    for change, status in (({"capacity": 1}, 409), ({"starts_at": rfc3339(NOON + DAY)}, 422)):
        refusal = world.backend("PATCH", f"events/{before[-1]['id']}", change, status=status, scope="all")
        assert f"at the occurrence {held.event['id']}" in refusal["detail"]
    assert stored(world, held) == before
