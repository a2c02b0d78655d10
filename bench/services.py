"""Both servers holding the whole input: loading it, the jobs, and sustained uploads."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import httpx
from pydantic_core import to_json

from bench.inputs import Inputs
from bench.load import COUNTER, load
from bench.timing import Report, command, duration, seconds
from hereabouts_core import tiles
from hereabouts_tools.deployment.keys import Credentials
from hereabouts_tools.deployment.remote import Remote

_DEVICES = 200
_NEW_VISITS = 100
_NEW_CLOAKS = 20
_NEW_CLOAK_ZOOM = 15
_SECONDS_BETWEEN_READS = 0.05


def fill(report: Report, inputs: Inputs, folder: Path, data: Path, keys: Credentials, on_files: float) -> None:
    """Import what the file commands wrote, and run the jobs on it, beside the time that `hereabouts ties` took."""
    files = [folder / "cloaks.csv", "--users", inputs.users, "--friends", inputs.friends]
    files += ["--reports", folder / "reports.jsonl", "--checkpoint", folder / "checkpoint.json"]
    with Remote(keys.app_url, keys.backend_key) as app:
        app.call("POST", "users", {"id": "reader", "discoverable": True})
        jobs = {
            "`hereabouts import`": partial(command, "import", *files, "--data", data),
            "full tie rebuild": app.rebuild_ties,
            "statistics snapshot": partial(app.call, "POST", "stats/snapshots"),
        }
        for work, job in jobs.items():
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
    waits: list[float] = []
    stop = threading.Event()

    def read() -> None:
        with httpx.Client(headers={"Authorization": f"Bearer {keys.backend_key}"}, trust_env=False) as http:
            while not waits or not stop.wait(_SECONDS_BETWEEN_READS):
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
    lat, lon = inputs.centre
    zoom, x, y = (int(part[0]) for part in tiles.unpack(tiles.locate([lat], [lon], _NEW_CLOAK_ZOOM)))
    visits = []
    for user in range(_NEW_VISITS):
        start = datetime(2026, 1, 1, hour=user % _NEW_CLOAKS, tzinfo=UTC)
        end = start + timedelta(hours=1)
        visits.append({"user_id": str(user), "zoom": zoom, "x": x, "y": y, "start": start, "end": end})
    app.call("POST", "imports/visits", {"visits": visits})


def uploads(report: Report, keys: Credentials, bare_url: str) -> None:
    with Remote(keys.anonymizer_url, keys.enrolment_key) as anonymizer:
        calls = [("/v1/fixes", anonymizer.call("POST", "devices", {})["device_token"]) for _ in range(_DEVICES)]
    for size in (100, 1000):
        now = int(time.time())
        moments = (datetime.fromtimestamp(second, UTC) for second in range(now - size, now))
        fixes = [{"time": moment, "lat": 30.2672, "lon": -97.7431, "accuracy": 12.5} for moment in moments]
        # A repeated upload would be stored only once.
        body = to_json({"fixes": fixes}).replace(b"30.2672", b"30.2" + COUNTER, 1)
        bare = load(bare_url, calls, body)
        ours = load(keys.anonymizer_url, calls, body)
        work = f"`POST /v1/fixes`, {size:,} a request"
        note = f"p99 {duration(ours.p99)}"
        report.rate(work, ours.per_second, "bare route that validates the body", bare.per_second, note)
