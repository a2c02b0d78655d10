from dataclasses import replace

from app.users import quotas
from hereabouts_core.limits import DAY, HOUR, WEEK
from hereabouts_tools.deployment import backups
from tests.app.test_events import club, token_of
from tests.app.test_pushes import named
from tests.world import NOON, rfc3339

CAME = {"came": True}
ABSENT = {"came": False}


def with_three_seats_taken(world):
    club(world, size=5, hangers_on=0)
    held = named(world, "m1", "m2", "m3", "m4")
    for user_id in ("m1", "m2", "m3"):
        held.answer(user_id)
    return held


def marks(caller, held):
    return {each["user_id"]: each["came"] for each in caller.items(f"{held.path}/attendance", limit=2)}


def attendees(caller, held):
    return [each["user_id"] for each in caller.items(f"{held.path}/attendees", limit=1)]


def record(event_id, user_id, time=NOON - WEEK):
    return {"event_id": event_id, "user_id": user_id, "time": rfc3339(time)}


def events_of(world, user_id):
    return [each["event_id"] for each in world.backend.items(f"users/{user_id}/attendance", limit=1)]


def test_hosts_mark_who_came_and_the_end_fills_in_the_rest(world):
    held = with_three_seats_taken(world)
    host, guest = token_of(world, "m0"), token_of(world, "m1")
    world.now += WEEK - HOUR - 1
    host("PUT", f"{held.path}/attendance/m2", ABSENT, status=409)
    world.now += 1
    for user_id, mark in {"m2": ABSENT, "m3": ABSENT, "m4": CAME}.items():
        host("PUT", f"{held.path}/attendance/{user_id}", mark, status=204)
    host("DELETE", f"{held.path}/attendance/m3", status=204)
    host("PUT", f"{held.path}/attendance/m4", ABSENT, status=422)
    guest("PUT", f"{held.path}/attendance/m2", CAME, status=403)
    guest("GET", f"{held.path}/attendance", status=403)
    guest("GET", "users/m2/attendance", status=403)
    assert attendees(host, held) == ["m1", "m2", "m3"]

    world.wait(hours=1)
    assert (marks(host, held), attendees(guest, held)) == ({"m2": False, "m4": True}, ["m1", "m3", "m4"])
    world.wait(hours=2)
    assert marks(host, held) == {"m0": True, "m1": True, "m2": False, "m3": True, "m4": True}
    assert attendees(guest, held) == ["m1", "m3", "m4"]


def test_a_token_cannot_claim_that_a_stranger_came(sqlite_world, monkeypatch):
    world = sqlite_world
    for user_id in ("m0", "member", "second", "blocker", "stranger"):
        world.user(user_id, community=None if user_id == "stranger" else "club")
    held = named(world, community="club")
    host = token_of(world, "m0")
    world.backend("PUT", "users/blocker/blocks/m0")
    world.now += WEEK
    refusals = [host("PUT", f"{held.path}/attendance/{each}", CAME, 404) for each in ("stranger", "blocker", "nobody")]
    assert len({refusal["detail"] for refusal in refusals}) == 1
    monkeypatch.setattr(quotas, "ATTENDANCE_MARKS", replace(quotas.ATTENDANCE_MARKS, most=1))
    for user_id, status in (("member", 204), ("member", 204), ("second", 429)):
        host("PUT", f"{held.path}/attendance/{user_id}", CAME, status)
    world.backend("PUT", f"{held.path}/attendance/stranger", CAME, 204)
    assert marks(host, held) == {"member": True, "stranger": True}
    world.backend("PUT", "users/member/blocks/m0")
    assert marks(host, held) == {"stranger": True}


def test_an_event_that_is_moved_or_cancelled_keeps_no_marks(sqlite_world):
    world = sqlite_world
    held = with_three_seats_taken(world)
    world.now += WEEK - HOUR
    world.backend("PUT", f"{held.path}/attendance/m4", CAME)
    world.backend("PATCH", held.path, {"starts_at": rfc3339(NOON + WEEK - 1)})
    assert marks(world.backend, held) == {}
    world.backend("PUT", f"{held.path}/attendance/m4", CAME)
    world.backend("POST", f"{held.path}/cancel")
    world.backend("PUT", f"{held.path}/attendance/m4", CAME, status=409)
    world.wait(days=1)
    assert marks(world.backend, held) == {}


def test_a_deleted_record_is_brought_back_by_no_restore_job_host_or_import(sqlite_world, tmp_path):
    world = sqlite_world
    held = with_three_seats_taken(world)
    history = {"attendance": [record("runs/1", "m1"), record("runs/2", "m1")]}
    world.backend("POST", "imports/attendance", history)
    guest = token_of(world, "m1")
    backups.back_up("app", world.app.database, tmp_path / "backup")
    world.wait(days=8)
    for event_id in (held.event["id"], "runs%2F1"):
        guest("DELETE", f"users/m1/attendance/{event_id}", status=204)
    guest("DELETE", "users/m1/attendance/runs%2F3", status=404)

    world.restore("app", tmp_path / "backup")
    assert attendees(world.backend, held) == ["m2", "m3"]
    world.wait(hours=1)
    world.backend("PUT", f"{held.path}/attendance/m1", CAME)
    world.backend("POST", "imports/attendance", history)
    assert (events_of(world, "m1"), events_of(world, "m2")) == (["runs/2"], [held.event["id"]])
    assert len(guest("GET", "users/m1/export")["deleted_attendance"]) == 2


def test_an_import_is_repeatable_and_its_records_get_the_full_retention(world):
    world.user("ada")
    long_ago = NOON - 1000 * DAY
    items = [record("a", "ada", long_ago), record("b", "ada", long_ago), record("a", "ada", long_ago)]
    items += [record("a", "nobody"), record("c", "ada", NOON + DAY), {"event_id": "d"}]
    for _ in range(2):
        receipt = world.backend("POST", "imports/attendance", {"attendance": items})
        assert receipt["accepted"] == 3
        assert [each["reason"].split(":")[0] for each in receipt["rejected"]] == ["user_id", "time", "user_id"]
    world.wait(days=730)
    assert events_of(world, "ada") == ["b", "a"]
    world.wait(days=1)
    assert events_of(world, "ada") == []


def test_a_walk_in_sees_the_others_for_as_long_as_they_are_marked(sqlite_world):
    world = sqlite_world
    held = with_three_seats_taken(world)
    uninvited = world.user("uninvited")
    unanswered = token_of(world, "m4")
    world.now += WEEK
    uninvited("GET", f"{held.path}/attendees", status=404)
    unanswered("GET", f"{held.path}/attendees", status=403)
    for user_id in ("m4", "uninvited"):
        world.backend("PUT", f"{held.path}/attendance/{user_id}", CAME)
    assert attendees(uninvited, held) == attendees(unanswered, held) == ["m1", "m2", "m3", "m4", "uninvited"]
    assert uninvited("GET", held.path)["id"] == held.event["id"]
    uninvited("GET", f"{held.path}/attendance", status=403)

    world.backend("DELETE", f"{held.path}/attendance/m4")
    unanswered("GET", f"{held.path}/attendees", status=403)
    world.backend("PUT", "users/m0/blocks/uninvited")
    uninvited("GET", f"{held.path}/attendees", status=404)
