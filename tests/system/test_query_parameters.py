"""A query parameter either filters or is refused."""

import re
from typing import get_args

from hereabouts_core.limits import DAY, WEEK
from hereabouts_core.social import EventStatus, InvitationStatus
from tests.app.test_events import club, hike
from tests.world import NOON, rfc3339


def test_an_unknown_parameter_is_refused_by_name_on_both_servers(sqlite_world):
    world = sqlite_world
    (person,) = world.people(1)
    for caller, method, path in (
        (world.backend, "GET", "events"),
        (person.app, "GET", "users/p0/visits"),
        (person.app, "DELETE", "users/p0"),
        (world.anyone, "GET", "profile-schema"),
        (person.device, "GET", "devices/me"),
        (person.device, "DELETE", "devices/me"),
    ):
        (fault,) = caller(method, path, status=422, comunity="leeds")["errors"]
        assert fault["field"] == "comunity"
    assert "community" in world.backend("GET", "events?comunity=leeds", status=422)["detail"]
    assert "51.5" not in person.device("GET", "devices/me?51.5,0.1", status=422)["detail"]
    person.device("GET", "devices/me")
    person.app("GET", "users/p0/visits?limit=1&cursor=1.1.1")


def test_a_credential_is_refused_first_and_pages_and_probes_take_anything(sqlite_world):
    world = sqlite_world
    world.anyone("GET", "events?comunity=leeds", status=401)
    world.at_anonymizer("wrong")("GET", "devices/me?x=1", status=401)
    world.user("ada")("GET", "communities?x=1", status=403)
    for path in ("healthz", "readyz", "docs", "openapi.json", "console/sign-in"):
        assert world.http.get(f"{world.app_url}/{path}?x=1").status_code != 422
    link = world.backend("POST", "users/ada/calendar-link")
    assert world.anyone.raw("GET", re.search(r"calendars/[^']*", str(link))[0] + "?x=1").status_code == 200


def test_visits_are_filtered_by_time(world):
    person, *_ = people = world.people(3)
    world.meet_twice(people)
    world.release()
    later, earlier = person.visits()
    path = "users/p0/visits"
    assert person.app.items(path, **{"from": earlier["end"]}) == [later]
    assert person.app.items(path, to=later["start"]) == [earlier]
    assert person.app.items(path, **{"from": earlier["start"], "to": later["end"], "limit": 1}) == [later, earlier]
    person.app("GET", path, status=422, **{"from": later["end"], "to": earlier["end"]})


def test_events_and_invitations_are_filtered_by_the_status_that_they_show(world):
    club(world, size=6, hangers_on=0)
    named = {"audience": "named", "invite": ["m1", "m2", "m3"], "min_friends": 0}
    starts = [NOON + DAY, NOON + WEEK, NOON + 2 * WEEK]
    events = [world.backend("POST", "events", hike(starts_at=rfc3339(start), **named)) for start in starts]
    for event in events:
        world.backend("POST", f"events/{event['id']}/join", {"user_id": "m2"})
    world.backend("POST", f"events/{events[2]['id']}/cancel")
    world.now += 2 * DAY
    host = world.at_app(world.backend("POST", "users/m0/tokens")["token"])

    lists = [(world.backend, "events", EventStatus), (world.backend, "users/m1/invitations", InvitationStatus)]
    for event in events:
        lists += [(caller, f"events/{event['id']}/invitations", InvitationStatus) for caller in (world.backend, host)]
    seen = set()
    for caller, path, statuses in lists:
        everything = caller.items(path)
        seen |= {each["status"] for each in everything}
        for status in get_args(statuses):
            found = caller("GET", f"{path}?status={status}")["items"]
            assert found == [each for each in everything if each["status"] == status]
    assert seen == {"open", "closed", "cancelled", "pending", "accepted", "expired"}

    between = world.backend.items("events", **{"from": rfc3339(NOON + 3 * DAY), "to": rfc3339(starts[2])})
    assert [each["id"] for each in between] == [events[1]["id"]]


def test_every_list_takes_the_limit_that_clients_send(sqlite_world):
    world = sqlite_world
    takes_limit = {}
    for url in (world.app_url, world.at_anonymizer(None).url):
        for path, methods in world.http.get(f"{url}/openapi.json").json()["paths"].items():
            operation = methods.get("get", {"responses": {}})
            if re.search(r"schemas/\w+Page'", str(operation["responses"])):
                takes_limit[path] = "limit" in [each["name"] for each in operation.get("parameters", ())]
    assert takes_limit["/v1/devices"]
    assert [path for path, takes in takes_limit.items() if not takes] == []
