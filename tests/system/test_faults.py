"""Kill servers, workers and the database at random under load. HEREABOUTS_FAULT_ROUNDS sets how often."""

import os
import random
import threading
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, closing
from itertools import combinations, count

import httpx
import pytest

from hereabouts_core.limits import HOUR
from hereabouts_tools.deployment import parties
from hereabouts_tools.deployment.keys import as_environment, new_keys
from tests.processes import HEREABOUTS, Cluster, Process, free_port
from tests.world import CAFE, NOON, rfc3339, stay, wait_for

ROUNDS = int(os.environ.get("HEREABOUTS_FAULT_ROUNDS", "3"))
PEOPLE = [f"p{number}" for number in range(9)]
RECOVERY_SECONDS = 30


class Deployment:
    def __init__(self, urls, folder, running):
        self.keys = new_keys()
        self.http = running.enter_context(httpx.Client(trust_env=False, verify=False))
        self.statuses = Counter()
        ports, self.processes = {party: free_port() for party in urls}, {}
        self.urls = {party: f"http://127.0.0.1:{port}" for party, port in ports.items()}
        for party, url in urls.items():
            parties.migrate(party, url)
            extra = {"app_url": self.urls["app"]} if party == "anonymizer" else {"weekly_invitations": 10**6}
            env = as_environment(party, {**self.keys[party], "database_url": url, "port": ports[party], **extra})
            for role in ("serve", "worker"):
                process = Process([*HEREABOUTS, role, party], env, folder / f"{party}-{role}.log")
                self.processes[party, role] = running.enter_context(closing(process))

    def call(self, party, method, path, body=None, token=None, **headers):
        """Retry, as a client would, until the server acknowledges."""
        headers["Authorization"] = f"Bearer {token or self.keys['app']['backend_key']}"
        deadline = time.monotonic() + RECOVERY_SECONDS
        while True:
            try:
                response = self.http.request(method, f"{self.urls[party]}/v1/{path}", json=body, headers=headers)
                self.statuses[response.status_code] += 1
                if response.status_code != 503:
                    assert response.status_code < 300 or (path, response.status_code) == ("users", 409), response.text
                    return response.json() if response.content else None
                assert "retry-after" in response.headers
            except httpx.TransportError:
                self.statuses["unreachable"] += 1
            assert time.monotonic() < deadline, f"{method} {path} did not recover"
            time.sleep(0.1)

    def items(self, path):
        page, found = {"next": ""}, []
        while page["next"] is not None:
            page = self.call("app", "GET", f"{path}?limit=1000" + (f"&after={page['next']}" if page["next"] else ""))
            found += page["items"]
        return found


class Load:
    """Three clients, each of which notes what it was told had been done."""

    def __init__(self, deployment):
        self.call, self.stop, self.failures = deployment.call, threading.Event(), []
        self.crowds, self.users, self.events, self.tokens = {}, [], {}, {}
        self.operator_key = deployment.keys["anonymizer"]["operator_key"]
        for person in PEOPLE:
            enrolment = self.call(
                "anonymizer", "POST", "devices", {"k": 3}, deployment.keys["anonymizer"]["enrolment_key"]
            )
            self.call("app", "POST", "users", {"id": person})
            self.call("app", "PUT", f"users/{person}/link", {"link_code": enrolment["link_code"]})
            self.tokens[person] = enrolment["device_token"]
        self.call(
            "app",
            "POST",
            "imports/friendships",
            {"friendships": [{"user_a": a, "user_b": b} for a, b in combinations(PEOPLE, 2)]},
        )
        self.threads = [
            threading.Thread(target=self.repeat, args=(each,), daemon=True)
            for each in (self.meet, self.sign_up, self.hold_event)
        ]

    def repeat(self, work):
        try:
            for number in count():
                if self.stop.wait(0.02):
                    return
                work(number, random.Random(number))
        except BaseException as failure:
            self.failures.append(failure)

    def meet(self, number, rng):
        """Each crowd has an hour of its own, and is complete before the next begins."""
        hour, crowd = NOON - number * HOUR, rng.sample(PEOPLE, 3)
        for person in crowd * rng.choice([1, 2]):
            assert (
                self.call("anonymizer", "POST", "stays", {"stays": [stay(hour + 7)]}, self.tokens[person])["accepted"]
                == 1
            )
        self.crowds[rfc3339(hour)] = set(crowd)
        if rng.random() < 0.5:
            self.release()

    def release(self):
        return self.call("anonymizer", "POST", "releases", token=self.operator_key)

    def sign_up(self, number, rng):
        self.call("app", "POST", "users", {"id": f"u{number}"})
        self.call("app", "PUT", f"users/u{number}/profile", {"fields": {"age": ["20-24"]}})
        self.users.append(f"u{number}")
        if rng.random() < 0.1:
            self.call("app", "POST", "ties/rebuilds")

    def hold_event(self, number, rng):
        body = {"organizer_id": "p0", "title": "t", "starts_at": "2076-01-01T00:00:00Z", "lat": CAFE[0], "lon": CAFE[1]}
        body |= {"capacity": 2, "min_friends": 2, "strategy": "greedy", "newcomer_share": 0, "invite": PEOPLE[1:5]}
        event = self.call("app", "POST", "events", body, **{"Idempotency-Key": str(number)})["id"]
        ids = [each["id"] for each in self.call("app", "GET", f"events/{event}/invitations")["items"]][:4]
        for reply, each in [*(("accept", each) for each in ids), ("withdraw", ids[0])]:
            self.call("app", "POST", f"invitations/{each}/{reply}")
        self.events[event] = dict(zip(ids, ["withdrawn", "accepted", "accepted", "waitlisted"], strict=True))


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_nothing_is_lost_doubled_split_or_overfilled(kind, tmp_path):
    with ExitStack() as running:
        cluster = running.enter_context(closing(Cluster())) if kind == "postgres" else None
        urls = {
            party: cluster.database(party) if cluster else f"sqlite:///{tmp_path / party}"
            for party in ("app", "anonymizer")
        }
        deployment, rng = Deployment(urls, tmp_path, running), random.Random(0)
        load = Load(deployment)
        running.callback(load.stop.set)
        for thread in load.threads:
            thread.start()
        faults, slowest = [*([cluster] if cluster else []), *deployment.processes.values()], 0
        for number in range(ROUNDS):
            time.sleep(rng.uniform(0.1, 0.6))
            # The first rounds are the ones that matter most: the database or the app, then the anonymizer.
            victim = faults[(0, 1, 3)[number] if cluster else (0, 2, 3)[number]] if number < 3 else rng.choice(faults)
            victim.crash() if victim is cluster else victim.close()
            began, done = time.monotonic(), (len(load.crowds), len(load.events))
            time.sleep(rng.uniform(0, 0.5))
            victim.start()
            wait_for(
                lambda done=done: load.failures or (len(load.crowds) > done[0] and len(load.events) > done[1]),
                RECOVERY_SECONDS,
                0.05,
            )
            assert load.failures == []
            slowest = max(slowest, time.monotonic() - began)
        load.stop.set()
        for thread in load.threads:
            thread.join()
        assert load.failures == []
        _check(deployment, load)
        print(f"{ROUNDS} rounds on {kind}: {len(load.crowds)} crowds, {len(load.events)} events")
        print(f"slowest recovery: {slowest:.1f} s; answers: {dict(deployment.statuses)}")


def _check(deployment, load):
    job = deployment.call("app", "POST", "ties/rebuilds")
    wait_for(
        lambda: deployment.call("app", "GET", f"ties/rebuilds/{job['id']}")["status"] == "done", RECOVERY_SECONDS, 0.1
    )
    wait_for(lambda: load.release().items() >= {"waiting": 0, "undelivered": 0}.items(), RECOVERY_SECONDS, 0.1)
    delivered = defaultdict(set)
    for person in PEOPLE:
        visits = deployment.items(f"users/{person}/visits")
        status = deployment.call("anonymizer", "GET", "devices/me", token=load.tokens[person])
        assert status["released"] == len(visits)
        for visit in visits:
            delivered[visit["start"]].add(person)
    assert delivered == load.crowds
    assert len(deployment.items("events")) == len(load.events)
    for event, expected in load.events.items():
        found = {each["id"]: each["status"] for each in deployment.items(f"events/{event}/invitations")}
        assert {each: status for each, status in found.items() if status != "pending"} == expected
    for user in load.users:
        deployment.call("app", "GET", f"users/{user}/profile")
    assert deployment.statuses["unreachable"] > 0
