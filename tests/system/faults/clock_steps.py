"""One process's wall clock is wrong for a few seconds. Its monotonic clock and the machine's clock are left alone."""

import json
import time
from contextlib import contextmanager, nullcontext

from hereabouts_core.limits import DAY
from tests.system.faults.deployment import ANONYMIZER_WORKER
from tests.system.faults.faked_clock import CACHE_SECONDS
from tests.system.faults.honest_client import eventually
from tests.world import seconds

_STEP_SECONDS = 5
_LONGEST_JOB_PAUSE = DAY


def step_clock(run, target, days_ahead):
    process = run.deployment.processes[target]
    logged_before = process.log.stat().st_size
    # The operator's release would hide one that the worker made too early.
    with _no_release_allowed(run) if target == ANONYMIZER_WORKER else nullcontext():
        process.set_clock(days_ahead)
        time.sleep(2 * CACHE_SECONDS)
        if target.role == "worker":
            _make_scheduled_jobs_due(run, target.party)
        time.sleep(_STEP_SECONDS - 2 * CACHE_SECONDS)
        process.set_clock(days_ahead=0)
        time.sleep(2 * CACHE_SECONDS)
    run.note("clock step", took_effect=_has_logged_at(process.log, logged_before, time.time() + days_ahead * DAY))
    with run.recovering_from("clock step"):
        run.wait_until_working(target)
        eventually(lambda: _furthest_job(run, target.party) <= time.time() + _LONGEST_JOB_PAUSE + _STEP_SECONDS)
    status = run.accounts.status(run.load.loner)
    assert (status["released"], status["dropped"]) == (0, 0)


@contextmanager
def _no_release_allowed(run):
    """Keep a whole crowd waiting. No stay is due until a day after its upload, so only the operator may release it."""
    with run.load.releasing:
        crowds_before = len(run.load.crowds)
        eventually(lambda: len(run.load.crowds) > crowds_before + 1)
        finished_before = _finished_stays(run)
        yield
        assert _finished_stays(run) == finished_before, "stays were released or dropped before their time"


def _finished_stays(run):
    statuses = [run.accounts.status(token) for token in run.load.regulars.values()]
    return sum(status["released"] + status["dropped"] for status in statuses)


def _make_scheduled_jobs_due(run, party):
    """Few would fall due in these seconds by chance."""
    run.deployment.query(party, "UPDATE jobs SET run_at = 0 WHERE id = kind AND status = 'queued' RETURNING id")


def _furthest_job(run, party):
    [(run_at,)] = run.deployment.query(party, "SELECT max(run_at) FROM jobs")
    return run_at


def _has_logged_at(log, offset, wrong_time):
    lines = log.read_bytes()[offset:].splitlines()
    entries = [json.loads(line) for line in lines if line.startswith(b"{") and line.endswith(b"}")]
    return any(abs(seconds(entry["time"]) - wrong_time) < DAY for entry in entries)
