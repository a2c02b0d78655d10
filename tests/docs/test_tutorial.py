"""The tutorial's commands, run against the city of `hereabouts demo --serve`."""

import json
import os
import re
import subprocess

import pytest

from tests.manual import code_blocks
from tests.processes import HEREABOUTS, Process
from tests.world import wait_for

STEPS = code_blocks("docs/tutorial.md", "bash")


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    """What the demo says to paste."""
    folder = tmp_path_factory.mktemp("demo")
    demo = Process([*HEREABOUTS, "demo", "--serve", "--people", "40"], {}, folder / "log", cwd=folder)
    try:
        wait_for(lambda: "Ctrl-C" in demo.log.read_text() or demo.running.poll() is not None, 180, pause=0.2)
        found = re.search(r"^export .*?(?=^App server)", demo.log.read_text(), re.MULTILINE | re.DOTALL)
        assert found, demo.log.read_text()
        yield found[0]
    finally:
        demo.running.terminate()
        demo.running.wait(60)


def commands(script):
    return [line for line in script.splitlines() if line and not line.startswith(("#", "export "))]


def test_the_demo_prints_the_tutorials_commands(printed):
    assert commands(printed) == commands("".join(STEPS))


def test_a_newcomer_gets_cloaks_ties_and_a_seat(printed):
    keys = dict(re.findall(r"^export (\w+)=(.*)$", printed, re.MULTILINE))
    line, env = ["bash", "-euo", "pipefail", "-c", "".join(STEPS)], os.environ | keys | {"no_proxy": "127.0.0.1"}
    done = subprocess.run(line, env=env, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    answers = [json.loads(line) for line in done.stdout.splitlines() if line]
    user, upload, release, visits, ties, report, count, hike, walk, invitation, joined, _, run = answers
    assert user["linked"]
    assert upload == {"accepted": 2, "rejected": []}
    assert (release["released"], release["crowds"]) == (10, 2)
    assert [(visit["start"], visit["end"]) for visit in visits["items"]] == [
        ("2024-05-11T23:00:00Z", "2024-05-12T00:00:00Z"),
        ("2024-05-04T15:00:00Z", "2024-05-04T16:00:00Z"),
    ]
    assert sorted(tie["user_id"] for tie in ties["items"]) == [f"citizen-00{number}" for number in range(4)]
    assert report["fields"] == {"age": ["25-29"], "activity": ["hiking"]}
    assert count["reason"] or count["low"] <= count["estimate"] <= count["high"]
    assert (hike["organizer_id"], hike["status"]) == ("newcomer", "open")
    assert (invitation["status"], invitation["event"]["id"]) == ("accepted", walk["id"])
    assert (joined["status"], joined["event"]["details"]) == ("conditional", None)
    assert (run["title"], run["details"], run["friends_going"]) == ("Weekly run", "By the boathouse", 1)
