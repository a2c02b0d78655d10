import icalendar

from app.events.hosting import cohosting
from hereabouts_core.limits import DAY, HOUR, WEEK
from hereabouts_tools.deployment import backups
from tests.app.test_event_edits import told
from tests.app.test_events import Held, club, hike, token_of
from tests.world import NOON, rfc3339


def ids(caller, path):
    return sorted(each["user_id"] for each in caller.items(path))


def named(world, *guests, **fields):
    return Held(world, **{"audience": "named", "invite": guests} | fields)


def community(world, members, hosts=()):
    for user_id in members:
        world.backend("PUT", f"communities/runners/members/{user_id}", {"host": user_id in hosts})


def test_a_cohost_does_what_the_organizer_does_but_name_cohosts_and_hand_over(sqlite_world):
    world = sqlite_world
    club(world, 4, 1)
    held, organizer, cohost = named(world, "m2"), token_of(world, "m0"), token_of(world, "m1")
    cohost("GET", held.path, status=404)
    for _ in range(2):
        organizer("PUT", f"{held.path}/cohosts/m1", status=204)
    held.answer("m2")
    assert ids(cohost, f"{held.path}/cohosts") == ["m1"]
    assert ids(cohost, f"{held.path}/attendees") == ids(cohost, f"{held.path}/invitations") == ["m2"]
    assert cohost("PATCH", held.path, {"title": "Walk"})["organizer_id"] == "m0"
    assert [each["title"] for each in cohost.items("events")] == ["Walk"]
    assert [each["title"] for each in cohost("GET", "users/m1/export")["events_cohosted"]] == ["Walk"]
    cohost("POST", f"{held.path}/invitations", {"user_ids": ["m3"]}, status=204)
    cohost("POST", f"{held.path}/invitations", {"user_ids": ["h0"]}, status=422)  # only the organizer's friend
    copy = cohost("POST", f"{held.path}/copies", {"starts_at": rfc3339(NOON + 2 * WEEK)})
    assert copy["organizer_id"] == "m1"

    organizer("PUT", f"{held.path}/cohosts/m3")
    cohost("PUT", f"{held.path}/cohosts/m2", status=403)
    cohost("DELETE", f"{held.path}/cohosts/m3", status=403)
    cohost("PUT", f"{held.path}/organizer", {"user_id": "m1"}, status=403)
    token_of(world, "m2")("GET", f"{held.path}/cohosts", status=403)
    cohost("POST", f"{held.path}/cancel")
    assert told(world, "event.cancelled") == ["m0", "m1", "m2", "m3"]
    organizer("PUT", f"{held.path}/cohosts/m2", status=409)
    cohost("DELETE", f"{held.path}/cohosts/m1", status=204)
    cohost("GET", held.path, status=404)


def test_who_may_be_a_cohost(sqlite_world, monkeypatch):
    world = sqlite_world
    club(world, 3, 0)
    for user_id in ("stranger", "member", "blocker"):
        world.user(user_id)
    community(world, ["m0", "m1", "member", "blocker"])
    world.backend("PUT", "users/blocker/blocks/m0")
    organizer, private, clubs = token_of(world, "m0"), named(world), named(world, community="runners")
    for held, refused in ((private, ("stranger", "member")), (clubs, ("stranger", "m2"))):
        answers = [organizer("PUT", f"{held.path}/cohosts/{each}", status=422) for each in (*refused, "blocker", "x")]
        assert answers == [answers[0]] * 4
    for held, user_id in ((clubs, "m2"), (clubs, "blocker"), (private, "blocker"), (private, "m0")):
        world.backend("PUT", f"{held.path}/cohosts/{user_id}", status=422)
    world.backend("PUT", f"{private.path}/cohosts/stranger")
    for user_id in ("member", "m1"):
        organizer("PUT", f"{clubs.path}/cohosts/{user_id}")
    monkeypatch.setattr(cohosting, "MOST_COHOSTS", 1)
    organizer("PUT", f"{private.path}/cohosts/m1", status=409)

    world.backend("PUT", "users/m1/blocks/m0")
    world.backend("DELETE", "users/m1/blocks/m0")
    world.backend("DELETE", "communities/runners/members/member")
    assert ids(organizer, f"{clubs.path}/cohosts") == []


def test_no_host_sees_a_guest_across_a_block(sqlite_world):
    world = sqlite_world
    club(world, 6, 0)
    community(world, [f"m{n}" for n in range(6)], hosts=["m2"])
    held = named(world, "m3", "m4", community="runners")
    world.backend("PUT", f"{held.path}/cohosts/m1")
    for guest in ("m3", "m4"):
        held.answer(guest)
    for host in ("m1", "m2"):
        world.backend("PUT", f"users/m3/blocks/{host}")
        caller = token_of(world, host)
        assert ids(caller, f"{held.path}/attendees") == ids(caller, f"{held.path}/invitations") == ["m4"]
    world.backend("PUT", "users/m5/blocks/m1")
    world.backend("POST", f"{held.path}/invitations", {"user_ids": ["m5"]})
    assert "m5" not in held.invitations()


def test_handing_over_frees_the_successors_seat_and_keeps_their_blocks(world):
    club(world, 6, 0)
    key = {"Idempotency-Key": "the same"}
    world.backend.raw("POST", "events", hike(organizer_id="m1", audience="named"), key)
    terms = hike(audience="named", capacity=2, invite=["m1", "m2", "m3", "m4"])
    path = f"events/{world.backend.raw('POST', 'events', terms, key).json()['id']}"
    for invitation in reversed(world.backend.items(f"{path}/invitations")):
        world.backend("POST", f"invitations/{invitation['id']}/accept")
    organizer = token_of(world, "m0")
    organizer("PUT", f"{path}/organizer", {"user_id": "m1"}, status=422)
    for cohost in ("m1", "m5"):
        organizer("PUT", f"{path}/cohosts/{cohost}")
    for blocker in ("m2", "m5"):
        world.backend("PUT", f"users/{blocker}/blocks/m1")
    for _ in range(2):
        event = organizer("PUT", f"{path}/organizer", {"user_id": "m1"})
        assert (event["organizer_id"], event["seats_taken"]) == ("m1", 2)
    assert (ids(world.backend, f"{path}/attendees"), ids(world.backend, f"{path}/cohosts")) == (["m3", "m4"], ["m0"])
    organizer("PUT", f"{path}/organizer", {"user_id": "m0"}, status=403)


def test_a_removed_guest_stays_out_until_a_host_undoes_it(world):
    club(world, 4, 0)
    held, organizer, guest = Held(world, capacity=1, invite=["m1", "m2"]), token_of(world, "m0"), token_of(world, "m1")
    assert [held.answer("m1"), held.answer("m2")] == ["accepted", "waitlisted"]
    token_of(world, "m2")("DELETE", f"{held.path}/guests/m1", status=403)
    organizer("DELETE", f"{held.path}/guests/m0", status=409)
    for _ in range(2):
        organizer("DELETE", f"{held.path}/guests/m1", status=204)
    assert (held.having("accepted"), told(world, "invitation.cancelled")) == (["m2"], ["m1"])
    organizer("POST", f"{held.path}/invitations", {"user_ids": ["m1"]})
    organizer("PUT", f"{held.path}/cohosts/m1", status=409)
    for reply in ("decline", "accept"):
        held.answer("m1", reply, status=409)
    assert [each["status"] for each in guest.items("users/m1/invitations")] == ["cancelled"]

    organizer("DELETE", f"{held.path}/removed-guests/m1", status=204)
    assert ids(organizer, f"{held.path}/removed-guests") == []
    organizer("POST", f"{held.path}/invitations", {"user_ids": ["m1"]})
    assert held.answer("m1") == "waitlisted"


def test_a_removal_tells_neither_the_host_who_was_invited_nor_a_stranger_of_the_event(sqlite_world):
    world = sqlite_world
    club(world, 3, 0)
    held, organizer = Held(world, capacity=10, invite=["m1", "m2"]), token_of(world, "m0")
    held.answer("m2", "decline")
    stranger = world.user("stranger")
    before = organizer("GET", held.path)
    for user_id in ("m1", "m2", "stranger"):
        assert organizer("DELETE", f"{held.path}/guests/{user_id}", status=204) is None
    assert (organizer("GET", held.path), organizer.items(f"{held.path}/invitations")) == (before, [])
    assert ids(organizer, f"{held.path}/removed-guests") == ["m1", "m2", "stranger"]
    assert told(world, "invitation.cancelled") == ["m1"]
    world.backend("POST", f"{held.path}/waves")
    stranger("GET", held.path, status=404)
    assert stranger.items("users/stranger/invitations") == stranger("GET", "users/stranger/export")["invitations"] == []

    organizer("DELETE", f"{held.path}/removed-guests/stranger")
    world.backend("POST", f"{held.path}/waves")
    assert held.having("pending") == ["stranger"]


def test_an_erased_organizers_events_pass_on_or_stay_as_stubs(world):
    club(world, 5, 0)
    backend, guest = world.backend, token_of(world, "m3")
    community(world, ["m0", "m2", "m3"], hosts=["m2"])
    personal = {"title": "Secret", "description": "Secret", "details": "Secret", "requirements": {"age": "20-39"}}
    past = named(world, "m3", "m4", starts_at=rfc3339(NOON + HOUR), **personal)
    coming = named(world, "m3", community="runners", **personal)
    cohosted, clubs = named(world, "m3"), Held(world, community="runners", invite=["m3"])
    backend.raw("POST", "events", hike(audience="named"), {"Idempotency-Key": "Secret"})
    backend("PUT", f"{cohosted.path}/cohosts/m1")
    for held in (past, coming, cohosted, clubs):
        held.answer("m3")
    world.now += DAY
    backend("PUT", "users/m0/blocks/m4")
    backend("DELETE", "users/m0")

    shown = [guest("GET", held.path) for held in (past, coming, cohosted, clubs)]
    assert [(each["organizer_id"], each["status"], each["seats_taken"]) for each in shown] == [
        ("", "closed", 1),
        ("", "cancelled", 0),
        ("m1", "open", 1),
        ("m2", "open", 1),
    ]
    assert [(each["lat"], each["lon"], each["requirements"]) for each in shown[:2]] == [(0, 0, {})] * 2
    rows = world.rows("app")["events"]
    assert ("Secret" in repr(rows), {row.request_hash for row in rows}) == (False, {None})
    assert {row.event for row in world.rows("app")["named_invitees"]} == {row.number for row in rows if row.organizer}
    assert (told(world, "event.cancelled"), backend.items("users/m4/invitations")) == (["m3"], [])
    (entry,) = icalendar.Calendar.from_ical(guest.raw("GET", f"{coming.path}/calendar.ics").content).events
    assert (entry["status"], entry["sequence"] > 0, "geo" in entry) == ("CANCELLED", True, False)
    backend("POST", f"{past.path}/copies", {"starts_at": rfc3339(NOON + WEEK)}, status=409)

    world.wait(days=38)
    guest("GET", coming.path, status=404)
    assert past.having("accepted") == ["m3"]
    world.wait(days=730)
    assert sorted(each["organizer_id"] for each in backend.items("events")) == ["m1", "m2"]


def test_a_stub_that_is_under_way_can_be_cancelled(sqlite_world):
    club(sqlite_world, 2, 0)
    held = named(sqlite_world, "m1")
    held.answer("m1")
    sqlite_world.now += WEEK + HOUR
    sqlite_world.backend("DELETE", "users/m0")
    assert sqlite_world.backend("GET", held.path)["status"] == "closed"
    sqlite_world.backend("POST", f"{held.path}/cancel")
    assert told(sqlite_world, "event.cancelled") == ["m1"]


def test_the_event_of_an_organizer_who_leaves_its_community_passes_to_a_cohost(sqlite_world):
    club(sqlite_world, 2, 0)
    community(sqlite_world, ["m0", "m1"])
    held = Held(sqlite_world, community="runners")
    sqlite_world.backend("PUT", f"{held.path}/cohosts/m1")
    sqlite_world.backend("DELETE", "communities/runners/members/m0")
    event = sqlite_world.backend("GET", held.path)
    assert (event["organizer_id"], event["status"]) == ("m1", "open")
    token_of(sqlite_world, "m0")("GET", held.path, status=404)


def test_a_restore_undoes_no_removal_handover_or_erasure(sqlite_world, tmp_path):
    world, backend = sqlite_world, sqlite_world.backend
    club(world, 5, 0)
    held, orphaned = named(world, "m3"), named(world, "m3", title="Secret")
    held.answer("m3")
    backend("PUT", f"{held.path}/cohosts/m2")
    backups.back_up("app", world.app.database, tmp_path / "app")
    for event in (held, named(world)):
        for user_id in ("m3", "m4"):
            backend("DELETE", f"{event.path}/guests/{user_id}")
    backend("DELETE", f"{held.path}/cohosts/m2")
    backend("PUT", f"{held.path}/organizer", {"user_id": "m1"})
    backend("DELETE", "users/m0")
    before = [backend("GET", each.path) for each in (held, orphaned)]
    world.restore("app", tmp_path / "app")
    assert [backend("GET", each.path) for each in (held, orphaned)] == before
    assert (ids(backend, f"{held.path}/removed-guests"), ids(backend, f"{held.path}/cohosts")) == (["m3", "m4"], [])


def occurrences(world, first):
    return [f"events/{each['id']}" for each in world.backend.items("events", series_id=first.event["series_id"])]


def test_a_removed_member_cannot_join_and_those_who_counted_on_them_are_told(sqlite_world):
    world = sqlite_world
    club(world, 3, 0)
    community(world, ["m0", "m1", "m2"])
    held = Held(world, community="runners")
    world.user("late")
    community(world, ["late"])
    world.backend("POST", f"{held.path}/join", {"user_id": "m1"})
    assert world.backend("POST", f"{held.path}/join", {"user_id": "m2", "if_friends": True})["status"] == "accepted"
    for user_id, refusal in (("m1", 409), ("late", 404)):
        world.backend("DELETE", f"{held.path}/guests/{user_id}")
        world.backend("POST", f"{held.path}/join", {"user_id": user_id}, status=refusal)
        assert world.backend.items(f"users/{user_id}/board") == []
    assert told(world, "invitation.unseated") == ["m2"]
    for user_id in ("m1", "late"):
        world.backend("DELETE", f"{held.path}/removed-guests/{user_id}")
        assert world.backend("POST", f"{held.path}/join", {"user_id": user_id})["status"] == "accepted"


def test_hosts_and_removals_follow_a_scope_and_later_occurrences_inherit_them(sqlite_world):
    world = sqlite_world
    club(world, 4, 0)
    first, organizer = named(world, repeat="FREQ=MONTHLY;INTERVAL=4"), token_of(world, "m0")
    stored = occurrences(world, first)
    organizer("PUT", f"{first.path}/cohosts/m1", scope="all")
    organizer("PUT", f"{stored[-1]}/cohosts/m2")
    token_of(world, "m1")("DELETE", f"{stored[1]}/guests/m3", scope="following")
    organizer("PUT", f"{stored[2]}/organizer", {"user_id": "m1"}, scope="following")
    world.wait(days=300)

    def state(path):
        people = [ids(world.backend, f"{path}/{name}") for name in ("cohosts", "removed-guests")]
        return world.backend("GET", path)["organizer_id"], *people

    assert occurrences(world, first)[len(stored) + 1 :]
    assert [state(path) for path in (stored[0], stored[1], stored[-1], occurrences(world, first)[-1])] == [
        ("m0", ["m1"], []),
        ("m0", ["m1"], ["m3"]),
        ("m1", ["m0", "m2"], ["m3"]),
        ("m1", ["m0"], ["m3"]),
    ]


def test_a_friend_whom_a_cohost_names_ahead_is_invited_when_the_event_opens(sqlite_world):
    world = sqlite_world
    club(world, 2, 0)
    for user_id in ("pal", "former"):
        world.user(user_id)
        world.befriend([("m1", user_id)])
    held, cohost = named(world, opens_days_ahead=2), token_of(world, "m1")
    world.backend("PUT", f"{held.path}/cohosts/m1")
    cohost("POST", f"{held.path}/invitations", {"user_ids": ["pal", "former"]})
    cohost("DELETE", "users/m1/friends/former")
    assert held.invitations() == {}
    world.wait(days=6)
    assert held.having("pending") == ["pal"]


def test_an_erased_organizers_series_ends_and_goes_with_its_stubs(sqlite_world):
    club(sqlite_world, 2, 0)
    named(sqlite_world, "m1", repeat="FREQ=YEARLY")
    sqlite_world.backend("DELETE", "users/m0")
    sqlite_world.wait(days=200)
    assert [each["status"] for each in sqlite_world.backend.items("events")] == ["cancelled"]
    sqlite_world.wait(days=250)
    rows = sqlite_world.rows("app")
    assert (rows["events"], rows["series"]) == ([], [])


def test_a_user_hands_over_only_to_a_friend_or_a_host_of_the_community(sqlite_world):
    world = sqlite_world
    club(world, 2, 0)
    for user_id in ("member", "host"):
        world.user(user_id)
    community(world, ["m0", "m1", "member", "host"], hosts=["host"])
    organizer = token_of(world, "m0")
    for user_id, status in (("m1", 200), ("host", 200), ("member", 422)):
        held = named(world, community="runners")
        organizer("PUT", f"{held.path}/cohosts/{user_id}", status=204)
        organizer("PUT", f"{held.path}/organizer", {"user_id": user_id}, status=status)
    assert world.backend("PUT", f"{held.path}/organizer", {"user_id": "member"})["organizer_id"] == "member"
