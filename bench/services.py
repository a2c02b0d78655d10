"""Both servers holding the whole input: loading it, the jobs, and sustained reads and uploads."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import httpx
import numpy as np
from pydantic_core import to_json

from bench.inputs import Inputs
from bench.load import load
from bench.timing import Report, command, duration, seconds
from hereabouts_core import tiles
from hereabouts_tools.deployment.keys import Credentials
from hereabouts_tools.deployment.remote import Remote

_READERS, _DEVICES, _EVENTS = 2000, 200, 100
_NEW_VISITS = 100


def fill(report: Report, inputs: Inputs, folder: Path, data: Path, keys: Credentials, on_files: float) -> None:
    """Import what the file commands wrote, and run the jobs on it, beside the time that `hereabouts ties` took."""
    files = folder / "cloaks.csv", "--users", inputs.users, "--friends", inputs.friends
    others = "--reports", folder / "reports.jsonl", "--checkpoint", folder / "checkpoint.json", "--data", data
    with Remote(keys.app_url, keys.backend_key) as app:
        app.call("POST", "users", {"id": "reader", "discoverable": True})
        for work, job in {
            "`hereabouts import`": partial(command, "import", *files, *others),
            "full tie rebuild": app.rebuild_ties,
            "statistics snapshot": partial(app.call, "POST", "stats/snapshots"),
        }.items():
            with _reading(keys) as waits:
                took = seconds(job)
            report.time(work, took, "`hereabouts ties`", on_files, f"slowest read meanwhile {duration(max(waits))}")
        _add_visits(app, inputs)
        report.time(f"tie refresh after {_NEW_VISITS} visits", seconds(app.rebuild_ties), "`hereabouts ties`", on_files)
        app.call("DELETE", f"users/{inputs.people - 1}")
        report.time("tie refresh after an erasure", seconds(app.rebuild_ties), "`hereabouts ties`", on_files)


@contextmanager
def _reading(keys: Credentials) -> Iterator[list[float]]:
    """Keep reading while a job runs, and give each read's time. A failed one counts as endless."""
    waits, stop = list[float](), threading.Event()

    def read() -> None:
        with httpx.Client(headers={"Authorization": f"Bearer {keys.backend_key}"}, trust_env=False) as http:
            while not waits or not stop.wait(0.05):
                waits.append(float("inf"))
                waits[-1] = seconds(lambda: http.get(f"{keys.app_url}/v1/users/reader/ties").raise_for_status())

    reader = threading.Thread(target=read)
    reader.start()
    try:
        yield waits
    finally:
        stop.set()
        reader.join()


def _add_visits(app: Remote, inputs: Inputs) -> None:
    zoom, x, y = (int(each[0]) for each in tiles.unpack(tiles.locate(*np.array([inputs.centre]).T, 15)))
    start, hour = datetime(2026, 1, 1, tzinfo=UTC), timedelta(hours=1)
    crowds = [
        {"zoom": zoom, "x": x, "y": y, "start": start + n * hour, "end": start + (n + 1) * hour} for n in range(20)
    ]
    visits = [{"user_id": str(user), **crowds[user % 20]} for user in range(_NEW_VISITS)]
    app.call("POST", "imports/visits", {"visits": visits})


def reads(report: Report, inputs: Inputs, keys: Credentials, bare_url: str) -> None:
    """Each request comes from another user, with that user's own token."""
    with Remote(keys.app_url, keys.backend_key) as app:
        lat, lon = inputs.centre
        event = {"title": "Hike", "starts_at": "2036-06-07T09:00:00Z", "lat": lat, "lon": lon, "capacity": 10}
        event |= {"min_friends": 2, "requirements": {"age": "20-39"}}
        made, times = [], []
        for organizer in range(_EVENTS + 1):
            began = time.perf_counter()
            made.append(app.call("POST", "events", event | {"organizer_id": str(organizer)}))
            times.append(time.perf_counter() - began)
        note = f"p95 {duration(float(np.percentile(times[1:], 95)))}; a process's first {duration(times[0])}"
        idle = seconds(partial(app.call, "GET", "users/reader"), 50)
        report.time("`POST /v1/events`", float(np.median(times[1:])), "`GET /v1/users/{id}`", idle, note)
        invited = (each["user_id"] for one in made for each in app.items(f"events/{one['id']}/invitations"))
        users = list(dict.fromkeys([*invited, *map(str, range(inputs.people - 1))]))[:_READERS]
        tokens = {user: app.call("POST", f"users/{user}/tokens")["token"] for user in users}
    bare = load(bare_url, [("/", "none")]).per_second
    calls = {
        name: [(f"/v1/users/{user}/{name}", token) for user, token in tokens.items()]
        for name in ("ties", "visits", "invitations")
    }
    ages = (f"age={low}-{high}" for low in range(20, 60, 5) for high in range(low + 4, 70, 5))
    questions = [f"/v1/stats/count?{age}&activity={each}" for age in ages for each in ("hiking", "running", "cycling")]
    calls["counts"] = [(question, keys.backend_key) for question in questions]
    for name, these in calls.items():
        ours = load(keys.app_url, these)
        report.rate(f"reading {name}", ours.per_second, "bare route", bare, f"p99 {duration(ours.p99)}")


def uploads(report: Report, keys: Credentials, bare_url: str) -> None:
    with Remote(keys.anonymizer_url, keys.enrolment_key) as anonymizer:
        calls = [("/v1/fixes", anonymizer.call("POST", "devices", {})["device_token"]) for _ in range(_DEVICES)]
    for size in (100, 1000):
        times = (datetime.fromtimestamp(int(time.time()) - ago, UTC) for ago in range(size, 0, -1))
        body = to_json({"fixes": [{"time": each, "lat": 30.2672, "lon": -97.7431, "accuracy": 12.5} for each in times]})
        bare, ours = (load(url, calls, body) for url in (bare_url, keys.anonymizer_url))
        work, note = f"`POST /v1/fixes`, {size:,} a request", f"p99 {duration(ours.p99)}"
        report.rate(work, ours.per_second, "bare route that validates the body", bare.per_second, note)
