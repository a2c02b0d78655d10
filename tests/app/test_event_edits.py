from hereabouts_core.limits import DAY, HOUR, WEEK
from tests.app.test_events import Held, club, hike, token_of
from tests.world import FAR_AWAY, NOON, rfc3339


def told(world, kind):
    return sorted(each["user_id"] for each in world.backend.items("changes") if each["kind"] == kind)


def test_no_change_of_times_expires_the_invitations(sqlite_world):
    club(sqlite_world)
    backend, held = sqlite_world.backend, Held(sqlite_world, respond_by=rfc3339(NOON + 2 * DAY))
    pending = held.having("pending")
    copy = backend("POST", f"{held.path}/copies", {"starts_at": rfc3339(NOON + 3 * DAY)})
    assert (copy["status"], copy["respond_by"]) == ("open", rfc3339(NOON + 3 * DAY))
    for start, deadline in ((6 * DAY, DAY), (3 * DAY, DAY), (2 * DAY + 60, DAY), (5 * HOUR, 5 * HOUR)):
        moved = backend("PATCH", held.path, {"starts_at": rfc3339(NOON + start)})
        assert (moved["status"], moved["respond_by"]) == ("open", rfc3339(NOON + deadline))
    refusal = backend("PATCH", held.path, {"respond_by": rfc3339(NOON - HOUR)}, status=422)
    assert refusal["errors"][0]["field"] == "respond_by"
    assert held.having("pending") == pending


def test_an_event_that_has_closed_can_still_be_moved(sqlite_world):
    club(sqlite_world)
    held = Held(sqlite_world, respond_by=rfc3339(NOON + HOUR))
    sqlite_world.now += DAY
    assert sqlite_world.backend("PATCH", held.path, {"starts_at": rfc3339(NOON + 3 * DAY)})["status"] == "closed"


def test_a_cancelled_event_has_nobody_coming_and_a_finished_one_cannot_be_cancelled(sqlite_world):
    club(sqlite_world)
    backend = sqlite_world.backend
    cancelled, finished = (Held(sqlite_world, invite=["m1"], capacity=50) for _ in range(2))
    for held in (cancelled, finished):
        held.answer("m1")
    shown = backend("POST", f"{cancelled.path}/cancel")
    assert (shown["seats_taken"], shown["shortfall"]) == (0, None)
    for caller in (backend, token_of(sqlite_world, "m0"), token_of(sqlite_world, "m1")):
        assert caller.items(f"{cancelled.path}/attendees") == []
    sqlite_world.now += WEEK + 2 * HOUR
    assert "ended" in backend("POST", f"{finished.path}/cancel", status=409)["detail"]
    assert backend.items(f"{finished.path}/attendees") == [{"user_id": "m1"}]
    assert backend("POST", f"{cancelled.path}/cancel")["status"] == "cancelled"


def test_naming_someone_after_an_unblock_revives_their_invitation(world):
    club(world, 3, 0)
    held = Held(world, invite=["m1", "m2"])
    first = held.invitations()["m1"]["id"]
    held.answer("m1")
    held.answer("m2", "decline")
    world.backend("PUT", "users/m0/blocks/m1")
    world.backend("POST", f"{held.path}/invitations", {"user_ids": ["m1"]})
    world.backend("DELETE", "users/m0/blocks/m1")
    world.backend("POST", f"{held.path}/waves")
    assert held.having("cancelled") == ["m1"]
    world.backend("POST", f"{held.path}/invitations", {"user_ids": ["m1", "m2"]})
    assert (held.having("pending"), held.having("declined"), held.invitations()["m1"]["id"]) == (["m1"], ["m2"], first)
    assert told(world, "invitation.created") == ["m1", "m1", "m2"]
    assert held.answer("m1") == "accepted"


def test_only_the_venues_own_time_zone_follows_the_venue(sqlite_world):
    club(sqlite_world)
    paris = {"lat": FAR_AWAY[0], "lon": FAR_AWAY[1]}
    for fields, zone in (({"timezone": "Asia/Tokyo"}, "Asia/Tokyo"), ({}, "Europe/Paris")):
        held = Held(sqlite_world, **fields)
        copy = sqlite_world.backend("POST", f"{held.path}/copies", paris | {"starts_at": rfc3339(NOON + DAY)})
        assert [copy["timezone"], sqlite_world.backend("PATCH", held.path, paris)["timezone"]] == [zone, zone]


def test_a_blank_title_and_a_change_of_fixed_terms_are_refused_by_name(sqlite_world):
    club(sqlite_world)
    backend, held = sqlite_world.backend, Held(sqlite_world)
    for blank in ("   ", "\u00a0\u3000", "\u200b"):
        for method, path, body in (
            ("POST", "events", hike(title=blank)),
            ("PATCH", held.path, {"title": blank}),
            ("POST", f"{held.path}/copies", {"title": blank, "starts_at": rfc3339(NOON + DAY)}),
        ):
            assert backend(method, path, body, status=422)["errors"][0]["field"] == "title"
    for name, value in (("audience", "named"), ("min_friends", 1), ("requirements", {})):
        refusal = backend("PATCH", held.path, {name: value}, status=422)
        assert (refusal["errors"][0]["field"], "cannot be changed" in refusal["detail"]) == (name, True)


def test_the_shortfall_speaks_of_friends_only_if_the_event_asks_for_some(sqlite_world):
    club(sqlite_world, 2, 0)
    previews = [sqlite_world.backend("POST", "events/previews", hike(capacity=9, min_friends=n)) for n in range(3)]
    assert [each["shortfall"]["reason"] for each in previews] == [
        "too few members are likely to fit and accept",
        "too few members who are likely to fit would have a friend there",
        "too few members who are likely to fit would have 2 friends there",
    ]


def test_texts_are_changed_and_cleared_and_new_details_concern_only_those_with_seats(sqlite_world):
    club(sqlite_world, 3, 0)
    backend, held = sqlite_world.backend, Held(sqlite_world, invite=["m1", "m2"], description="Easy", details="Gate 1")
    held.answer("m1")
    assert backend("PATCH", held.path, {"details": "Gate 2"})["description"] == "Easy"
    assert told(sqlite_world, "event.changed") == ["m0", "m1"]
    assert backend("PATCH", held.path, {"description": "Steep", "title": None})["description"] == "Steep"
    assert told(sqlite_world, "event.changed") == ["m0", "m1", "m2"]
    assert sqlite_world.rows("app")["events"][0].details == "Gate 2"
    backend("PATCH", held.path, {"description": None, "details": None})
    (stored,) = sqlite_world.rows("app")["events"]
    assert (stored.title, stored.description, stored.details) == ("Hike", None, None)


def test_a_time_zone_is_one_that_any_device_knows(sqlite_world):
    club(sqlite_world, 2, 0)
    held = Held(sqlite_world)
    for name in ("localtime", "posixrules", "Factory", "right/UTC", "Europe"):
        sqlite_world.backend("PATCH", held.path, {"timezone": name}, status=422)
    for name in ("UTC", "Asia/Calcutta", "Etc/GMT+5"):
        assert sqlite_world.backend("PATCH", held.path, {"timezone": name})["timezone"] == name
