import socket
import time

from hereabouts_core.limits import WEEK
from tests.world import NOON, stay


def test_the_operators_release_does_not_wait_for_a_silent_app(sqlite_world):
    world = sqlite_world
    for person in world.people(3):
        person.upload(stay(NOON - WEEK))
    real_url = world.anonymizer.app.base_url
    with socket.create_server(("127.0.0.1", 0)) as silent:
        world.anonymizer.app.base_url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        began = time.monotonic()
        answer = world.operator("POST", "releases")
        assert time.monotonic() - began < 8  # it waits 4 seconds, and only once
    assert answer["undelivered"] == 1
    assert "ReadTimeout" in answer["delivery_error"]

    world.anonymizer.app.base_url = real_url
    assert world.operator("POST", "releases")["undelivered"] == 0
