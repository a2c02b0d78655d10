"""Honest requests. Each one is timed, and must be answered or get a 503 with Retry-After."""

import math
import threading
import time
from collections import Counter
from contextlib import contextmanager

import httpx

from tests.system.faults.deployment import PARTIES
from tests.world import wait_for

ANSWER_SECONDS = 10
HEALTH_SECONDS = 5
"""Less than an API waits for a silent database, so a /healthz that waits with it fails."""
RECOVERY_SECONDS = 120
"""A hung delivery's minute, a worker's 30 seconds of a silent database, and a job's lease can follow one another."""
_RETRY_PAUSE = 0.25


def eventually(condition):
    return wait_for(condition, RECOVERY_SECONDS, _RETRY_PAUSE)


class HonestClient:
    def __init__(self, deployment):
        self._deployment = deployment
        self._http = httpx.Client(trust_env=False, verify=False, timeout=ANSWER_SECONDS)
        self._keys = {
            "app": deployment.keys["app"]["backend_key"],
            "anonymizer": deployment.keys["anonymizer"]["operator_key"],
        }
        self._listening_since = dict.fromkeys(PARTIES, 0)
        self._lock = threading.Lock()
        self.statuses = Counter()
        self.slowest = (0, "")

    def close(self):
        self._http.close()

    @contextmanager
    def allowing_unreachable(self, party):
        self._listening_since[party] = math.inf
        yield
        self._listening_since[party] = time.monotonic()

    def call(self, party, method, path, body=None, token=None, *, if_repeated=None, headers=None):
        """Retry until the server acknowledges. A retry may get `if_repeated`, if an earlier try did the work."""
        deadline = time.monotonic() + RECOVERY_SECONDS
        is_retry = False
        while True:
            response = self.try_once(party, method, f"/v1/{path}", body, token, headers)
            if response is not None and response.status_code != 503:
                break
            assert time.monotonic() < deadline, f"{method} {path} did not recover"
            is_retry = True
            time.sleep(_RETRY_PAUSE)
        if is_retry and response.status_code == if_repeated:
            return None
        assert response.is_success, f"{method} {path}: {response.text}"
        return response.json() if response.content else None

    def try_once(self, party, method, path, body=None, token=None, headers=None):
        """The answer, or None if the server has been killed."""
        headers = {"Authorization": f"Bearer {token or self._keys[party]}", **(headers or {})}
        return self._timed(party, method, path, body, headers)

    def _timed(self, party, method, path, body=None, headers=None):
        request = f"{method} {path} at the {party}"
        began = time.monotonic()
        try:
            response = self._http.request(method, self._deployment.urls[party] + path, json=body, headers=headers)
        except httpx.TimeoutException:
            raise AssertionError(f"{request} got no answer in {ANSWER_SECONDS} s") from None
        except httpx.TransportError as error:
            if began >= self._listening_since[party]:
                raise AssertionError(f"{request} failed while its server ran") from error
            with self._lock:
                self.statuses["unreachable"] += 1
            return None
        seconds = time.monotonic() - began
        with self._lock:
            self.statuses[response.status_code] += 1
            self.slowest = max(self.slowest, (seconds, request))
        assert seconds < ANSWER_SECONDS, f"{request} took {seconds:.1f} s"
        if response.status_code == 503:
            assert "retry-after" in response.headers, request
        return response

    def check_health(self, party):
        response = self._timed(party, "GET", "/healthz")
        if response is not None:
            assert response.status_code == 200
            assert response.elapsed.total_seconds() < HEALTH_SECONDS, f"/healthz at the {party} was slow"

    def items(self, path):
        page = self.call("app", "GET", f"{path}?limit=1000")
        found = page["items"]
        while page["next"] is not None:
            page = self.call("app", "GET", f"{path}?limit=1000&after={page['next']}")
            found += page["items"]
        return found

    def gauge(self, party, name):
        """The highest value among the gauge's labels."""
        response = eventually(lambda: self._metrics(party))
        samples = [line.rpartition(" ") for line in response.text.splitlines()]
        return max(float(value) for series, _, value in samples if series.partition("{")[0] == f"hereabouts_{name}")

    def _metrics(self, party):
        response = self.try_once(party, "GET", "/metrics")
        return response if response is not None and response.is_success else None
