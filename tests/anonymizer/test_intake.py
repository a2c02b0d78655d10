import json

import pytest

from hereabouts_core.limits import DAY, HOUR
from tests.world import NOON, rfc3339, stay

MALFORMED = [
    ({"lat": float("nan")}, "lat"),
    ({"lat": 91.23456}, "lat"),
    ({"lon": -181.23456}, "lon"),
    ({"lon": "13.23456"}, "lon"),
    ({"lat": True}, "lat"),
    ({"arrived": "2026-06-03T10:23:45"}, "arrived"),
    ({"left": "23456"[::-1] + "x"}, "left"),
    ({"51.23456,-0.23456": 1}, "?"),
]


def send(person, stays):
    return person.device.raw("POST", "stays", content=json.dumps({"stays": stays}))


def test_a_malformed_stay_is_named_by_its_field_and_never_echoed(sqlite_world):
    (person,) = sqlite_world.people(1)
    for fault, field in MALFORMED:
        response = send(person, [stay(NOON) | fault])
        assert (response.status_code, response.headers["content-type"]) == (422, "application/problem+json")
        assert response.json()["detail"].startswith(f"stays[0]: {field}: ")
        assert not any(digits in response.text for digits in ("23456", "51234", "12345", "10:23"))


def test_one_bad_item_does_not_sink_its_batch(world):
    (person,) = world.people(1)
    stays = [
        stay(NOON - HOUR),
        stay(NOON) | {"lat": float("inf")},
        None,
        stay(NOON - 2 * HOUR, (0, 0)),
        stay(NOON - 3 * HOUR, (89, 1)),
        stay(5),
        stay(NOON + DAY),
        stay(NOON - 4 * HOUR, left=NOON - 5 * HOUR),
        stay(NOON - 90 * DAY, left=NOON - 50 * DAY),
        stay(NOON) | {"arrived": "0001-01-01T00:00:00+23:00", "left": "9999-12-31T23:59:59-23:00"},
        stay(NOON) | {"arrived": rfc3339(NOON - 40 * 365 * DAY)},
    ]
    receipt = send(person, stays).json()
    assert receipt["accepted"] == person.status()["waiting"] == 2
    assert [each["index"] for each in receipt["rejected"]] == list(range(1, 10))
    assert person.status()["why"]["refused"] == {
        **dict.fromkeys(["no_position", "polar", "in_the_future", "left_before_arriving", "too_long"], 1),
        **dict.fromkeys(["malformed", "clock_reset"], 2),
    }


def test_the_daily_limit_holds_across_uploads_and_releases(sqlite_world):
    people = sqlite_world.people(3)
    for person in people:
        assert person.upload(*(stay(NOON - second) for second in range(150)))["accepted"] == 150
    assert sqlite_world.release()["waiting"] == 0
    assert people[0].upload(*(stay(NOON - second) for second in range(150, 300)))["accepted"] == 50


@pytest.mark.parametrize("k", [2, 0, 3.5, "5", 10**30])
def test_a_k_below_three_is_refused(sqlite_world, k):
    assert sqlite_world.enroller("POST", "devices", {"k": k}, status=422)["errors"][0]["field"] == "k"
