"""Inject faults under load. HEREABOUTS_FAULT_ROUNDS sets how many; without it, each kind comes once."""

import os
import time
from collections import defaultdict
from contextlib import ExitStack

import pytest

from tests.system.faults.deployment import PARTIES, TARGETS
from tests.system.faults.honest_client import eventually
from tests.system.faults.load import EVENT_TITLE
from tests.system.faults.playing import Background, play
from tests.system.faults.rounds import plan
from tests.system.faults.run import Run

ROUNDS = int(os.environ.get("HEREABOUTS_FAULT_ROUNDS", "0")) or None
MOST_JOB_LATENESS = 5
"""In seconds. A worker looks for due jobs four times a second."""


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_nothing_is_lost_doubled_split_or_overfilled(database, tmp_path):
    rounds = plan(database, ROUNDS)
    began = time.monotonic()
    with ExitStack() as running:
        run = Run(database, tmp_path, running)
        run.wait_until_working(*TARGETS)
        background = Background()
        running.callback(run.load.stop.set)
        clients = run.load.start(background.start)
        play(run, rounds, background)
        run.load.stop.set()
        for client in clients:
            client.join()
        background.raise_first_failure()

        _check_crowds(run)
        _check_lone_stays(run)
        _check_events(run)
        _check_users(run)
        _check_jobs(run)
        print(f"{len(rounds)} rounds on {database} in {time.monotonic() - began:.0f} s")
        _report(run)
        assert run.took_effect.keys() == run.injected.keys()


def _check_crowds(run):
    run.client.call("anonymizer", "POST", "releases")
    eventually(lambda: all(run.accounts.status(token)["waiting"] == 0 for token in run.load.regulars.values()))
    eventually(lambda: run.client.gauge("anonymizer", "outbox_crowds") == 0)
    delivered = defaultdict(set)
    for user, token in run.load.regulars.items():
        visits = run.client.items(f"users/{user}/visits")
        assert run.accounts.status(token)["released"] == len(visits) == len({visit["start"] for visit in visits})
        for visit in visits:
            delivered[visit["start"]].add(user)
    assert delivered == run.load.crowds


def _check_lone_stays(run):
    status = run.accounts.status(run.load.loner)
    assert (status["waiting"], status["released"], status["dropped"]) == (run.load.lone_stays, 0, 0)


def _check_events(run):
    stored = [event["id"] for event in run.client.items("events") if event["title"] == EVENT_TITLE]
    assert sorted(stored) == sorted(run.load.events)
    for event, expected in run.load.events.items():
        invitations = run.client.items(f"events/{event}/invitations")
        assert {each["id"]: each["status"] for each in invitations if each["status"] != "pending"} == expected


def _check_users(run):
    for user in run.load.users:
        run.client.call("app", "GET", f"users/{user}/profile")
    for user, token in run.load.erased.items():
        assert run.client.try_once("app", "GET", f"/v1/users/{user}").status_code == 404
        run.accounts.wait_until_erased(token)


def _check_jobs(run):
    for process in run.deployment.processes.values():
        assert process.running.poll() is None, process.log.read_text()[-2000:]
    for party in PARTIES:
        eventually(lambda party=party: run.client.gauge(party, "job_failing") == 0)
        eventually(lambda party=party: run.client.gauge(party, "job_late_seconds") <= MOST_JOB_LATENESS)


def _report(run):
    load = run.load
    print(f"{len(load.crowds)} crowds, {load.lone_stays} lone stays, {len(load.events)} events")
    print(f"{len(load.users)} sign-ups, {len(load.erased)} erasures; answers: {dict(run.client.statuses)}")
    seconds, request = run.client.slowest
    print(f"slowest answer: {seconds:.1f} s, to {request}")
    for kind, recoveries in sorted(run.recovery_seconds.items()):
        print(f"slowest recovery from a {kind}: {max(recoveries):.1f} s")
    for kind, times in sorted(run.injected.items()):
        print(f"{kind}: took effect {run.took_effect[kind]} of {times} times")
