import json
import os
from itertools import count

import httpx
import pytest

from anonymizer import delivery, release, tables
from hereabouts_core.limits import DAY, HOUR, WEEK
from hereabouts_infra.runtime.logs import JsonLines
from hereabouts_tools.deployment import backups
from tests.world import CAFE, NOON, command, rfc3339, stay

ODD_HOUR = NOON - 3 * WEEK


class Proxy(httpx.HTTPTransport):
    """Stands before the real app, and itself answers the deliveries that `refuses` picks."""

    def __init__(self, world, status, refuses):
        super().__init__()
        self.status = status
        self.refuses = refuses
        self.bodies = []
        app = world.anonymizer.app
        world.anonymizer.app = httpx.Client(base_url=app.base_url, headers=app.headers, transport=self)
        app.close()

    def handle_request(self, request):
        body = json.loads(request.content)
        self.bodies.append(body)
        if self.refuses and self.refuses(body):
            return httpx.Response(self.status)
        return super().handle_request(request)


def has_the_odd_crowd(body):
    return any(crowd["start"] == rfc3339(ODD_HOUR) for crowd in body.get("crowds", []))


def five_crowds(world):
    people = world.people(4)
    for person in people:
        person.upload(*(stay(NOON - weeks * WEEK + 60) for weeks in range(1, 6)))
    return people


def deliveries(world, *arguments, check=True):
    environment = os.environ | {"HEREABOUTS_ANONYMIZER_DATABASE_URL": world.urls["anonymizer"]}
    return command("deliveries", *arguments, env=environment, check=check)


def gauge(world, name):
    headers = {"Authorization": f"Bearer {world.operator.token}"}
    lines = world.http.get(f"{world.anonymizer_url}/metrics", headers=headers).text.splitlines()
    return next(float(line.split()[1]) for line in lines if line.startswith(f"hereabouts_{name} "))


@pytest.mark.parametrize("status", [400, 413, 422, 500, 504])
def test_only_the_refused_crowd_is_set_aside_and_no_crowd_is_split(sqlite_world, status, caplog):
    world = sqlite_world
    people = five_crowds(world)
    proxy = Proxy(world, status, has_the_odd_crowd)
    assert world.release().items() >= {"undelivered": 0, "set_aside": 1, "delivery_error": None}.items()
    assert [len(person.visits()) for person in people] == [4] * 4
    assert {len(crowd["members"]) for body in proxy.bodies for crowd in body.get("crowds", [])} == {4}
    (row,) = world.rows("anonymizer")["outbox"]
    assert (row.crowds, b"members" in bytes(row.body)) == (1, False)
    (logged,) = (json.loads(JsonLines().format(each)) for each in caplog.records if each.levelname == "ERROR")
    assert logged.items() >= {"message": "set aside a delivery that the app refused", "status": status}.items()

    proxy.refuses = None
    world.wait(hours=0.1)
    assert len(people[0].visits()) == (5 if status >= 500 else 4), "only a failure is tried again unasked"


@pytest.mark.parametrize("status", [401, 403, 404, 429, 502, 503])
def test_a_failure_that_concerns_every_delivery_sets_nothing_aside_and_erasures_pass_it(sqlite_world, status):
    world = sqlite_world
    leaver, *_ = five_crowds(world)
    Proxy(world, status, lambda body: "crowds" in body)
    assert world.release().items() >= {"undelivered": 5, "set_aside": 0}.items()
    leaver.device("DELETE", "devices/me")
    world.wait()
    assert len(world.rows("app")["erased_pseudonyms"]) == 1


@pytest.mark.parametrize("status", [400, 500])
def test_nothing_is_set_aside_when_the_app_refuses_everything_or_fails_once(sqlite_world, status):
    world = sqlite_world
    people = five_crowds(world)
    proxy = Proxy(world, status, lambda body: True)
    release.release(world.anonymizer, everything=True)
    with pytest.raises(delivery.Undeliverable):
        delivery.deliver(world.anonymizer)
    calls = count()
    proxy.refuses = lambda body: next(calls) == 0
    assert delivery.deliver(world.anonymizer) == 5
    assert len(people[0].visits()) == 5


def test_a_crowd_that_always_times_out_is_set_aside_by_the_worker(sqlite_world):
    def time_out_on_the_odd_crowd(body):
        if has_the_odd_crowd(body):
            raise httpx.ReadTimeout("no answer")

    people = five_crowds(sqlite_world)
    Proxy(sqlite_world, None, time_out_on_the_odd_crowd)
    release.release(sqlite_world.anonymizer, everything=True)
    assert delivery.deliver(sqlite_world.anonymizer) == 4
    assert (len(people[0].visits()), gauge(sqlite_world, "deliveries_set_aside")) == (4, 1)


def test_a_body_that_is_too_large_for_a_proxy_goes_in_parts(sqlite_world):
    people = five_crowds(sqlite_world)
    Proxy(sqlite_world, 413, lambda body: len(body.get("crowds", [])) > 2)
    assert sqlite_world.release()["set_aside"] == 0
    assert len(people[0].visits()) == 5


def test_a_retry_brings_back_nobody_who_was_erased_and_nothing_that_was_deleted(world):
    at_the_app, at_the_anonymizer, deleter, other = five_crowds(world)
    proxy = Proxy(world, 422, has_the_odd_crowd)
    world.release()
    assert [gauge(world, name) for name in ("deliveries_set_aside", "outbox_crowds")] == [1, 0]
    listing = deliveries(world, "list").stdout.splitlines()
    assert listing[-1].split() == ["1", "1", "422", "2026-06-03T12:00:00+00:00", "on", "request"]

    at_the_app.app("DELETE", f"users/{at_the_app.id}")
    world.wait(hours=1)
    at_the_app.device("GET", "devices/me", status=401)
    at_the_anonymizer.device("DELETE", "devices/me")
    deleter.app("DELETE", f"users/{deleter.id}/visits", **{"from": rfc3339(ODD_HOUR), "to": rfc3339(ODD_HOUR + HOUR)})
    proxy.refuses = None
    deliveries(world, "retry")
    world.wait(hours=1)
    assert [len(person.visits()) for person in (at_the_anonymizer, deleter, other)] == [4, 4, 5]
    assert world.rows("app")["unclaimed_visits"] == []
    assert gauge(world, "deliveries_set_aside") == 0


def test_what_is_dropped_stays_dropped_after_a_restore(sqlite_world, tmp_path):
    world = sqlite_world
    five_crowds(world)
    Proxy(world, 422, has_the_odd_crowd)
    world.release()
    backups.back_up("anonymizer", world.anonymizer.database, tmp_path / "backup")
    world.restore("anonymizer", tmp_path / "backup")
    assert gauge(world, "deliveries_set_aside") == 1
    assert "no delivery 9 is set aside" in deliveries(world, "drop", 9, check=False).stderr
    deliveries(world, "drop", 1)
    assert world.rows("anonymizer")["outbox"] == []
    world.restore("anonymizer", tmp_path / "backup")
    assert world.rows("anonymizer")["outbox"] == []


def test_crowds_that_are_refused_again_and_again_expire_with_a_log_line(sqlite_world, caplog):
    world = sqlite_world
    five_crowds(world)
    Proxy(world, 500, has_the_odd_crowd)
    world.release()
    world.wait(days=13.9)
    assert gauge(world, "deliveries_set_aside") == 1
    world.wait(days=0.2)
    assert world.rows("anonymizer")["outbox"] == []
    assert "dropped a delivery that was set aside for too long" in caplog.messages


def test_a_refused_erasure_is_kept_and_holds_back_only_the_crowds_before_it(sqlite_world):
    world = sqlite_world
    leaver, *others = five_crowds(world)
    proxy = Proxy(world, 422, lambda body: "erased_hashes" in body)
    release.release(world.anonymizer, everything=True)
    leaver.device("DELETE", "devices/me")
    for person in others:
        person.upload(stay(NOON - DAY, CAFE))
    assert world.release().items() >= {"undelivered": 5, "set_aside": 1}.items()
    assert [len(person.visits()) for person in (leaver, *others)] == [0, 1, 1, 1]
    assert "cannot be dropped" in deliveries(world, "drop", 2, check=False).stderr
    world.wait(days=20)
    proxy.refuses = None
    world.wait(hours=1)
    assert [len(person.visits()) for person in (leaver, *others)] == [0, 6, 6, 6]


def test_an_unsealed_entry_stuck_on_a_cloak_of_1980_drains(sqlite_world):
    """The row is as the first release wrote it."""
    world = sqlite_world
    people = world.people(3)
    members = sorted(row.pseudonym for row in world.rows("anonymizer")["people"])
    window = {"start": "1980-12-29T04:00:00Z", "end": "1981-01-05T04:00:00Z"}
    body = json.dumps({"crowds": [{"zoom": 17, "x": 65491, "y": 43583, **window, "members": members}]})
    with world.anonymizer.database.write() as connection:
        connection.execute(tables.outbox.insert().values(crowds=1, body=body.encode(), released_at=NOON))
    world.wait()
    assert [len(person.visits()) for person in people] == [1] * 3
