import json
from contextlib import closing

import numpy as np
import pytest

from anonymizer.waiting_fixes import take_out
from tests.world import CAFE, NOON, World

LAT, LON = CAFE


@pytest.fixture
def phone(sqlite_world):
    return sqlite_world.person("ada")


def stored(world):
    with world.anonymizer.database.write() as connection:
        ((fixes, _),) = take_out(connection, world.anonymizer.sealer, range(1000)).values()
    return np.sort(fixes[["time", "lat", "lon"]]).tolist()


def test_owntracks_gets_an_empty_list_for_everything(sqlite_world, phone):
    here = {"lat": LAT, "lon": LON, "tst": NOON}
    messages = [
        {"_type": "location", **here},
        {"_type": "transition", **here},
        {"_type": "location", **here, "acc": 3000},
    ]
    for body in [*map(json.dumps, messages), '{"_type": "location", "lat": "x"}', "", "{", "7"]:
        response = sqlite_world.at_anonymizer(None).raw(
            "POST", "owntracks", content=body, auth=("me", phone.device.token)
        )
        assert (response.status_code, response.json()) == (200, [])
    assert phone.status()["why"]["refused_fixes"] == {"inaccurate": 1, "malformed": 3}
    assert stored(sqlite_world) == [(NOON, LAT, LON)]
    assert phone.device.raw("POST", "owntracks", auth=("me", phone.app.token)).status_code == 401


def test_overland_keeps_its_points_and_ignores_trips_and_actions(sqlite_world, phone):
    point = {"geometry": {"type": "Point", "coordinates": [LON, LAT]}}
    features = [
        point | {"properties": {"timestamp": "2026-06-03T05:00:00-0700", "horizontal_accuracy": -1}},
        point | {"properties": {"timestamp": "2026-06-03T11:00:00Z", "type": "trip"}},
        {"properties": {"timestamp": "2026-06-03T11:00:00Z", "action": "will_terminate"}},
        {"geometry": None, "properties": []},
    ]
    assert phone.device("POST", "overland", {"locations": features}, status=200) == {"result": "ok"}
    assert stored(sqlite_world) == [(NOON, LAT, LON)]
    assert phone.status()["why"]["refused_fixes"] == {"malformed": 1}


def test_osmand_and_traccar_in_all_their_spellings(sqlite_world, phone):
    app, token = sqlite_world.at_anonymizer(None), phone.device.token
    times = [NOON, NOON * 1000, "2026-06-03T14:00:00+02:00", "2026-06-03 12:00:00"]
    nested = {"timestamp": "2026-06-03T12:00:00.000Z", "coords": {"latitude": LAT, "longitude": LON, "accuracy": 4}}
    responses = [
        *(app.raw("GET", f"osmand?id={token}&lat={LAT}&lon={LON}&timestamp={time}") for time in times),
        app.raw("POST", "osmand", params={"deviceid": token, "location": f"{LAT},{LON}", "timestamp": NOON}),
        app.raw("POST", "osmand", data={"id": token, "lat": LAT, "lon": LON, "accuracy": "8.5"}),
        app.raw("POST", "osmand", {"device_id": token, "location": nested}),
        app.raw("POST", "osmand", {"device_id": token, "location": {"event": "heartbeat"}}),
        app.raw("GET", f"osmand?id={token}&batt=40"),
        app.raw("GET", f"osmand?id={token}&lat=NaN&lon=1"),
    ]
    assert {(response.status_code, response.content) for response in responses} == {(200, b"")}
    assert stored(sqlite_world) == [(NOON, LAT, LON)] * 7
    assert phone.status()["why"]["refused_fixes"] == {"malformed": 1}
    assert app.raw("GET", f"osmand?id={phone.app.token}&lat=1&lon=1").status_code == 401


def test_real_payloads_are_all_read(sqlite_world, phone, real_data):
    for file in (real_data / "tracks/overland").iterdir():
        phone.device("POST", "overland", json.loads(file.read_text()))
    for file in (real_data / "tracks/owntracks").iterdir():
        for line in file.read_text().splitlines():
            phone.device.raw("POST", "owntracks", content=line.split("\t")[2], auth=("me", phone.device.token))
    status = phone.status()
    assert status["why"]["refused_fixes"].keys() == {"inaccurate"}
    assert status["fixes_waiting"] + status["why"]["refused_fixes"]["inaccurate"] == 1 + 6 + 23 + 9


def test_a_tracking_app_is_throttled_with_503_so_that_it_keeps_its_fix(sqlite_databases):
    with closing(World(sqlite_databases.migrated(), anonymizer={"requests_per_minute": 2})) as world:
        device = world.person("ada").device
        assert [device.raw("POST", "overland", {"locations": []}).status_code for _ in range(3)] == [200, 200, 503]
        device("GET", "devices/me", status=429)
