"""Every route in both OpenAPI documents, against every kind of credential."""

import re

import pytest

from tests.app.test_events import hike

PUBLIC = re.compile(r"GET (profile-schema|stats/.*|calendars/.*)")
ALLOWED = {
    "app": [
        (r"POST deliveries", {"delivery"}),
        (r"POST users|\w+ (imports|ties|stats)/.*|GET changes|POST events/.*/waves", {"backend"}),
        (r"\w+ communities.*", {"backend"}),
        (r"GET places|GET events", {"backend", "owner", "stranger", "invitee"}),
        (r"GET events/{event_id}(/calendar.ics)?", {"backend", "owner", "invitee"}),
        (r"POST invitations/.*|POST events/.*/join", {"backend", "invitee"}),
        (r".*", {"backend", "owner"}),
    ],
    "anonymizer": [
        (r"POST devices", {"enrolment", "recovery code"}),
        (r"POST tickets", {"enrolment"}),
        (r"POST owntracks|\w+ osmand", set()),  # these take the device's token another way
        (r"POST releases", {"operator"}),
        (r".*", {"device"}),
    ],
}


def operations(world, url):
    for path, methods in world.http.get(f"{url}/openapi.json").json()["paths"].items():
        for method, operation in methods.items():
            if path.startswith("/v1/"):
                content = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
                body = next(iter(content.get("examples", {}).values()), {}).get("value")
                query = {
                    each["name"]: next(iter(each["examples"].values()))["value"]
                    for each in operation.get("parameters", [])
                    if each["in"] == "query" and each.get("required") and "examples" in each
                }
                yield method.upper(), path.removeprefix("/v1/"), body, query


@pytest.mark.parametrize("party", ALLOWED)
def test_each_route_takes_its_own_credentials_and_no_others(sqlite_world, party):
    world = sqlite_world
    ada, invitee, stranger = world.person("ada"), world.user("ben"), world.user("eve")
    world.befriend([("ada", "ben")])
    event = world.backend("POST", "events", hike(organizer_id="ada", capacity=1, min_friends=1))
    names = {"user_id": "ada", "other": "ben", "event_id": event["id"]}
    names["invitation_id"] = invitee.items("users/ben/invitations")[0]["id"]
    credentials = {
        **{"missing": None, "made up": "user_" + "x" * 43, "stranger": stranger.token, "invitee": invitee.token},
        **{"link code": ada.enrolment["link_code"], "recovery code": ada.enrolment["recovery_code"]},
        "delivery key's hash": world.keys["app"]["delivery_key_sha256"],
        **{"delivery": world.courier.token, "enrolment": world.enroller.token, "operator": world.operator.token},
        **{"device": ada.device.token, "owner": ada.app.token, "backend": world.backend.token},
    }
    at = getattr(world, f"at_{party}")
    routes = [each for each in operations(world, at(None).url) if not PUBLIC.fullmatch(" ".join(each[:2]))]
    assert len(routes) > 5
    for method, template, body, query in routes:
        path = re.sub(r"\{(\w+)\}", lambda name: names.get(name[1], "1"), template)
        allowed = next(who for pattern, who in ALLOWED[party] if re.fullmatch(pattern, f"{method} {template}"))
        for name in credentials.keys() - allowed:
            status = at(credentials[name]).raw(method, path, body, params=query).status_code
            assert status in ((401, 403, 404) if name in ("stranger", "invitee", "owner") else (401,)), (
                method,
                path,
                name,
            )
        if method == "GET":
            for name in allowed:
                assert at(credentials[name]).raw(method, path).status_code not in (401, 403), (path, name)
    assert world.backend("GET", "users/ada")["linked"]
    assert ada.status()["k"] == 3
