"""Who may hold, list and be named for a community's events, and what a preview of one counts."""

from contextlib import closing
from functools import partial

import pytest

from hereabouts_core.limits import HOUR, WEEK
from tests.app.test_block_races import overlap
from tests.app.test_communities import enlist
from tests.app.test_events import Held, club, hike, token_of
from tests.app.test_stats import populate
from tests.world import NOON, World, rfc3339

AUSTIN = {"lat": 30.2672, "lon": -97.7431}
TOKYO = {"lat": 35.6762, "lon": 139.6503}
LONDON = {"lat": 51.5, "lon": -0.12}


def detail(problem):
    return problem["detail"]


def test_a_users_token_holds_a_communitys_event_as_a_host_or_as_a_member_if_it_has_no_hosts(sqlite_world):
    world = sqlite_world
    club(world, 3, 0)
    enlist(world, "runners", ["m0", "m1"])
    member = token_of(world, "m0")
    outsider = token_of(world, "m2")
    for path in ("events", "events/previews"):
        unknown = detail(world.backend("POST", path, hike(community="rowers"), status=422))
        assert unknown == "community: no such community"
        attempt = hike(organizer_id="m2", community="runners", invite=["m1"])
        assert detail(outsider("POST", path, attempt, status=422)) == unknown
        world.backend("POST", path, attempt)
    event = member("POST", "events", hike(community="runners"), status=201)

    enlist(world, "runners", ["m1"], host=True)
    copy = (f"events/{event['id']}/copies", {"starts_at": rfc3339(NOON + 2 * WEEK)})
    for request in (("events", hike(community="runners")), ("events/previews", hike(community="runners")), copy):
        assert "hosts" in detail(member("POST", *request, status=403))
    token_of(world, "m1")("POST", *copy, status=201)


def test_an_outsider_cannot_be_named(sqlite_world):
    world = sqlite_world
    club(world, 3, 0)
    world.user("stranger")
    enlist(world, "runners", ["m0", "m1", "stranger"], host=True)
    organizer = token_of(world, "m0")
    run = Held(world, community="runners")
    for caller in (world.backend, organizer):
        refusal = caller("POST", "events", hike(community="runners", invite=["m1", "m2"]), status=422)
        assert detail(refusal) == "invite[1]: not a member of the event's community"
        refusal = caller("POST", f"{run.path}/invitations", {"user_ids": ["m2"]}, status=422)
        assert detail(refusal) == "user_ids[0]: not a member of the event's community"
    assert "friends" in detail(organizer("POST", f"{run.path}/invitations", {"user_ids": ["stranger"]}, status=422))

    # Naming would tell an organizer from outside which of their friends are members.
    by_an_outsider = Held(world, community="runners", organizer_id="m2")
    token_of(world, "m2")("POST", f"{by_an_outsider.path}/invitations", {"user_ids": ["m1"]}, status=403)
    for user_id in ("m1", "nobody"):
        token_of(world, "m2")("PUT", f"{by_an_outsider.path}/cohosts/{user_id}", status=403)


def test_events_are_listed_by_community_and_for_their_hosts(sqlite_world):
    world = sqlite_world
    club(world, 3, 0)
    enlist(world, "runners", ["m0", "m2"])
    enlist(world, "runners", ["m1"], host=True)
    Held(world, title="Run", community="runners")
    Held(world, title="Party")
    Held(world, title="Picnic", organizer_id="m1")

    def titles(caller, **filters):
        return [event["title"] for event in caller.items("events", **filters)]

    host = token_of(world, "m1")
    assert titles(world.backend, community="runners") == titles(host, community="runners") == ["Run"]
    assert titles(host) == titles(world.backend, host_id="m1") == ["Picnic", "Run"]
    assert titles(host, organizer_id="m1") == ["Picnic"]
    assert titles(token_of(world, "m2"), community="runners") == []
    host("GET", "events", host_id="m0", status=403)


def test_a_removed_member_keeps_no_hold_on_the_communitys_events(sqlite_world):
    world = sqlite_world
    club(world, 3, 0)
    world.user("stranger")
    enlist(world, "runners", ["m0", "m1", "m2", "stranger"])
    leaver = token_of(world, "m1")
    past = Held(world, community="runners", organizer_id="m1", audience="named", starts_at=rfc3339(NOON + HOUR))
    cohosted = Held(world, community="runners", audience="named", details="At the north gate")
    world.backend("PUT", f"{cohosted.path}/cohosts/m1")
    declined = Held(world, community="runners", invite=["m1"])
    declined.answer("m1", "decline")
    organized = Held(world, community="runners", organizer_id="m1", details="At the north gate")
    enlist(world, "runners", ["m2"], host=True)
    world.now += 4 * HOUR
    leaver("PUT", f"{past.path}/attendance/stranger", {"came": True})

    world.backend("DELETE", "communities/runners/members/m1")
    assert world.backend("GET", organized.path)["organizer_id"] == "m2"
    assert [event["id"] for event in leaver.items("events")] == [past.event["id"]]
    for held in (cohosted, organized):
        leaver("GET", held.path, status=404)
    leaver("POST", f"invitations/{declined.invitations()['m1']['id']}/accept", status=409)
    leaver("PUT", f"{past.path}/attendance/stranger", {"came": True}, status=404)


def test_a_preview_counts_the_community_and_the_place_from_the_snapshot(sqlite_world):
    world = sqlite_world
    populate(world, 600, home=(AUSTIN["lat"], AUSTIN["lon"]))
    populate(world, 200, seed=1, first=600, home=(LONDON["lat"], LONDON["lon"]))
    enlist(world, "runners", [f"u{number}" for number in range(100)])
    enlist(world, "readers", [f"u{number}" for number in range(50, 300)])
    enlist(world, "handful", ["u0", "u1"])
    world.backend("POST", "stats/snapshots")

    def fitting(**fields):
        return world.backend("POST", "events/previews", hike(organizer_id="u0", **fields))["members_who_fit"]

    for community, size in (("runners", 100), ("readers", 250)):
        published = world.anyone("GET", "stats/count", community=community)["estimate"]
        assert published == pytest.approx(size, abs=15)
        assert fitting(community=community, within_reach=False) == published
    assert fitting(community="handful") is None
    assert fitting(**TOKYO, within_reach=False) == pytest.approx(800, abs=15)
    assert fitting(**TOKYO) == fitting(**TOKYO, community="runners") == 0
    assert 0 < fitting(**LONDON) <= 215 < fitting(**AUSTIN) <= 630
    assert 50 < fitting(**AUSTIN, community="runners") <= 115
    across_town = {"lat": AUSTIN["lat"] + 0.25, "lon": AUSTIN["lon"], "within_reach": False}
    assert fitting(**across_town, within_km=1) < fitting(**across_town, within_km=40) / 2

    before = fitting(**AUSTIN, community="runners")
    enlist(world, "runners", [f"u{number}" for number in range(300)])
    assert fitting(**AUSTIN, community="runners") == before


def test_a_removal_at_the_same_moment_leaves_no_seat_invitation_or_event(postgres_databases):
    with closing(World(postgres_databases.migrated())) as world:
        club(world, 3, 0)
        member = token_of(world, "m1")
        for removal_is_first in (True, False):
            for doing in ("accept", "join", "wave", "organize"):
                community = f"{doing}-{removal_is_first}"
                enlist(world, community, ["m0"])
                run = Held(world, community=community, min_friends=0)
                enlist(world, community, ["m1"])
                if doing == "accept":
                    world.backend("POST", f"{run.path}/invitations", {"user_ids": ["m1"]})
                    request = partial(member.raw, "POST", f"invitations/{run.invitations()['m1']['id']}/accept")
                elif doing == "join":
                    request = partial(member.raw, "POST", f"{run.path}/join", {"user_id": "m1"})
                elif doing == "wave":
                    request = partial(world.backend.raw, "POST", f"{run.path}/waves")
                else:
                    request = partial(member.raw, "POST", "events", hike(organizer_id="m1", community=community))
                removal = partial(world.backend, "DELETE", f"communities/{community}/members/m1")
                overlap(world, *((removal, request) if removal_is_first else (request, removal)))

                if not removal_is_first and doing != "organize":
                    assert run.having("cancelled") == ["m1"], community
                assert run.having("accepted") == run.having("pending") == [], community
                organized = world.backend.items("events", organizer_id="m1", community=community)
                assert [event for event in organized if event["status"] != "cancelled"] == [], community
