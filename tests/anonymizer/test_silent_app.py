import contextvars
import socket
import time

import httpx
import pytest

from anonymizer import delivery, release
from hereabouts_core.limits import WEEK
from hereabouts_infra.db import silence, stalls
from hereabouts_tools.deployment import remote
from tests.anonymizer.test_refused_deliveries import Proxy
from tests.world import NOON, stay


def test_the_operators_release_does_not_wait_for_a_silent_app(sqlite_world, monkeypatch):
    world = sqlite_world
    for person in world.people(3):
        person.upload(stay(NOON - WEEK))
    real_url = world.anonymizer.app.base_url
    with socket.create_server(("127.0.0.1", 0)) as silent, monkeypatch.context() as patch:
        patch.setattr(stalls, "_ANSWER_SECONDS", 2)  # as if it had waited eight seconds for its database
        world.anonymizer.app.base_url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        began = time.monotonic()
        answer = world.operator("POST", "releases")
        assert time.monotonic() - began < 3.5  # with a wait of its own, the app would get four
    assert answer["undelivered"] == 1
    assert "ReadTimeout" in answer["delivery_error"]

    world.anonymizer.app.base_url = real_url
    assert world.release()["undelivered"] == 0


@pytest.mark.parametrize(
    ("seconds_gone", "on_the_app", "released", "seconds"),
    [(0, 0, 3, 4), (3, 3, 3, 1), (7, 0, 3, 1.5), (7, 0, 100_000, 300), (60, 0, 3, 4)],
)
def test_deliveries_get_what_is_left_of_the_request_or_what_its_release_needs(
    seconds_gone, on_the_app, released, seconds
):
    context = contextvars.copy_context()
    context.run(stalls.request_began.set, time.monotonic() - seconds_gone)
    context.run(silence.waited_elsewhere.set, on_the_app)
    assert context.run(delivery.request_deadline, released) - time.monotonic() == pytest.approx(seconds, abs=0.25)


def test_a_backlog_that_outlasts_the_request_is_counted_and_left_to_the_worker(sqlite_world, monkeypatch):
    world = sqlite_world
    people = world.people(3)
    for weeks in range(1, 6):
        for person in people:
            person.upload(stay(NOON - weeks * WEEK))
        release.release(world.anonymizer, everything=True)
    monkeypatch.setattr(delivery, "_REQUEST_SECONDS", 0.4)
    proxy = Proxy(world, None, lambda body: "crowds" in body and time.sleep(0.15))
    answer = world.operator("POST", "releases")
    assert "in time" in answer["delivery_error"]
    assert answer["undelivered"] == len(world.rows("anonymizer")["outbox"]) >= 2
    proxy.refuses = None
    world.wait()
    assert len(people[0].visits()) == 5


@pytest.mark.parametrize("caller", ["the tests", "a command"])
def test_callers_of_the_release_outlast_an_app_that_is_slow_once(sqlite_world, monkeypatch, caller):
    def time_out_once(body):
        proxy.refuses = None
        raise httpx.ReadTimeout("no answer")

    world = sqlite_world
    people = world.people(3)
    world.meet_twice(people)
    proxy = Proxy(world, None, time_out_once)
    if caller == "the tests":
        assert world.release().items() >= {"released": 6, "undelivered": 0}.items()
    else:
        monkeypatch.setattr(remote, "_SECONDS_BETWEEN_RELEASES", 0)
        with remote.Remote(world.anonymizer_url, world.operator.token) as operator:
            operator.release_crowds()
    assert len(people[0].visits()) == 2
