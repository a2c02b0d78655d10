"""One caller with an ordinary account and device, who is greedy in four ways at once."""

import json
import secrets
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx

from hereabouts_core.limits import MAX_K
from tests.system.faults.deployment import PARTIES
from tests.world import NOON, rfc3339

_ABUSE_SECONDS = 6
_LONGEST_ABUSE_SECONDS = 60
_PAUSE_WHEN_UNREACHABLE = 0.1
_PLACE = {"lat": 30.2672, "lon": -97.7431}
_MOST_FIXES_IN_A_BATCH = 10_000
_LARGEST_BODY = 4 << 20
_EDITS_OF_AN_EVENT = 5


def abuse(run):
    with httpx.Client(trust_env=False, verify=False, timeout=30) as http, ThreadPoolExecutor() as threads:
        abuser = Abuser(run, http)
        ways = {
            "made-up tokens": abuser.make_up_tokens,
            "big bodies": abuser.send_big_bodies,
            "repeated fixes": abuser.repeat_fixes,
            "event loops": abuser.create_edit_and_cancel,
        }
        underway = {name: threads.submit(_keep_doing, way) for name, way in ways.items()}
        for name, outcome in underway.items():
            run.note(f"abuse by {name}", took_effect=outcome.result())
    assert 500 not in abuser.statuses
    assert run.accounts.status(abuser.device_token)["fixes_waiting"] <= _MOST_FIXES_IN_A_BATCH


def _keep_doing(way):
    """Each way returns whether the server took it as it was meant. If a server is down, it goes on until one has."""
    took_effect = False
    began = time.monotonic()
    while time.monotonic() - began < (_ABUSE_SECONDS if took_effect else _LONGEST_ABUSE_SECONDS):
        try:
            if way():
                took_effect = True
        except httpx.TransportError:  # the server was killed, or hung up on a body that it refuses
            time.sleep(_PAUSE_WHEN_UNREACHABLE)
    return took_effect


class Abuser:
    def __init__(self, run, http):
        self._urls = run.deployment.urls
        self._http = http
        self._user, self.device_token = run.accounts.new_linked_user()
        # With this k, the abusers of several rounds make no crowd.
        run.client.call("anonymizer", "PATCH", "devices/me", {"k": MAX_K}, self.device_token)
        self._user_token = run.client.call("app", "POST", f"users/{self._user}/tokens")["token"]
        fixes = [{"time": rfc3339(NOON + second), **_PLACE} for second in range(_MOST_FIXES_IN_A_BATCH)]
        self._fixes = json.dumps({"fixes": fixes}).encode()
        self.statuses = Counter()

    def make_up_tokens(self):
        paths = {"app": "events", "anonymizer": "fixes"}
        answers = [self._send(party, "POST", paths[party], secrets.token_urlsafe(), json={}) for party in PARTIES]
        return all(answer.status_code in (401, 429) for answer in answers)

    def send_big_bodies(self):
        too_big = self._send("app", "POST", "events", self._user_token, content=b" " * (_LARGEST_BODY + 1))
        self._send("anonymizer", "POST", "stays", self.device_token, content=b" " * _LARGEST_BODY)
        self._send("anonymizer", "POST", "fixes", secrets.token_urlsafe(), content=self._fixes)
        return too_big.status_code == 413

    def repeat_fixes(self):
        answers = [self._send("anonymizer", "POST", "fixes", self.device_token, content=self._fixes) for _ in range(2)]
        return all(answer.is_success for answer in answers)

    def create_edit_and_cancel(self):
        body = {"organizer_id": self._user, "title": "t", "starts_at": "2076-01-01T00:00:00Z", **_PLACE}
        body |= {"capacity": 1000, "min_friends": 0}
        created = self._send("app", "POST", "events", self._user_token, json=body)
        if not created.is_success:
            return False
        path = f"events/{created.json()['id']}"
        for number in range(_EDITS_OF_AN_EVENT):
            self._send("app", "PATCH", path, self._user_token, json={"title": f"t{number}"})
        return self._send("app", "POST", f"{path}/cancel", self._user_token).is_success

    def _send(self, party, method, path, token, **body):
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        response = self._http.request(method, f"{self._urls[party]}/v1/{path}", headers=headers, **body)
        self.statuses[response.status_code] += 1
        return response
