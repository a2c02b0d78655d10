"""The programs in the release's manual run unchanged, and `hereabouts up` starts on the release's data folder."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import closing, contextmanager

import httpx

from tests.conftest import PARTIES
from tests.docs.test_examples import run, write_a_run
from tests.processes import HEREABOUTS, Process, free_port
from tests.released.stores import RELEASE, Stores
from tests.world import Caller, wait_for

PROGRAMS = RELEASE / "programs"
IN_REACH = "your home area is within your travel range of this venue"  # `within_reach` is now on by default


@contextmanager
def serving(folder, *arguments):
    """Run a command that keeps both servers up, and give what it printed once they are."""
    process = Process([*HEREABOUTS, *arguments], {}, folder / "log", cwd=folder)
    try:
        wait_for(lambda: "Ctrl-C" in process.log.read_text() or process.running.poll() is not None, 180, pause=0.2)
        assert process.running.poll() is None, process.log.read_text()
        yield process.log.read_text()
    finally:
        process.running.terminate()
        process.running.wait(60)


@contextmanager
def up(folder):
    """`hereabouts up --data data`, and its backend."""
    with serving(folder, "up", "--data", "data", "--app-port", "0", "--anonymizer-port", "0"):
        credentials = json.loads((folder / "data/credentials.json").read_text())
        with httpx.Client(trust_env=False) as http:
            yield Caller(http, credentials["app_url"], credentials["backend_key"])


def test_the_readme_runs_on_an_upgraded_data_folder(tmp_path):
    stores = Stores("sqlite")
    for party in PARTIES:
        folder = tmp_path / "data" / party
        folder.mkdir(parents=True)
        stores.unpack(f"{party}.sqlite", folder)
        (folder / "keys.json").write_text(json.dumps(stores.secrets["keys"][party]))

    with up(tmp_path) as backend:
        assert backend.token == stores.secrets["keys"]["app"]["backend_key"]
        assert [each["user_id"] for each in backend.items("users/rita/friends")] == ["remy"]
        wait_for(lambda: backend.items("users/olga/visits"), pause=0.2)

        receipt = json.loads(run(["bash", "-e", PROGRAMS / "readme.sh"], tmp_path).splitlines()[-1])
        assert (receipt["accepted"], receipt["rejected"]) == (1, [])
        assert run([sys.executable, PROGRAMS / "readme.py"], tmp_path) == "{'not_due': 1}\n"


def test_the_sdk_page_runs(tmp_path):
    write_a_run(tmp_path / "exports/run.gpx")
    with up(tmp_path) as backend:
        printed = run([sys.executable, PROGRAMS / "sdk.py"], tmp_path)
        report = backend("GET", "users/mia/profile")
        invitations = backend.items("users/mia/invitations")

    assert printed.startswith("1 1 0\n")
    assert "ε = 8.0 of your lifetime limit of 16" in printed
    assert printed.endswith(
        f"Answering tells the app that your activity includes running and {IN_REACH}.\naccepted\nTrue\n"
    )
    assert report["fields"].keys() == {"age", "sex", "activity", "level", "free_time", "area"}
    assert [each["status"] for each in invitations] == ["accepted"]


def test_the_examples_run(tmp_path):
    shutil.copytree(PROGRAMS / "examples", tmp_path / "examples")
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    script = (PROGRAMS / "examples.sh").read_text()
    script = script.replace("http://127.0.0.1:8080", url).replace("--data data", f"--data data --club {url}")
    line = [sys.executable, "examples/club_backend.py", "--data", "data", "--port", str(port)]

    with up(tmp_path) as backend, closing(Process(line, {}, tmp_path / "club.log", cwd=tmp_path)) as club:
        club.ready_at(f"{url}/openapi.json")
        printed = run(["bash", "-e", "-c", script], tmp_path)
        wait_for(lambda: "alert to ben: You have a seat." in club.log.read_text())
        assert [each["status"] for each in backend.items("users/cleo/invitations")] == ["pending"]

    assert printed.count("Keep this recovery code") == 3
    assert printed.splitlines()[-4:] == [
        f"Answering tells the app that your activity includes hiking and {IN_REACH}.",
        "Greenbelt hike: accepted",
        "Stays waiting for a crowd: 1",
        "No invitations.",
    ]


def test_the_tutorial_runs(tmp_path):
    with serving(tmp_path, "demo", "--serve", "--people", "40") as printed:
        exported = dict(re.findall(r"^export (\w+)=(.*)$", printed, re.MULTILINE))
        line = ["bash", "-euo", "pipefail", PROGRAMS / "tutorial.sh"]
        env = os.environ | exported | {"no_proxy": "127.0.0.1"}
        done = subprocess.run(line, env=env, capture_output=True, text=True, timeout=120)

    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    answers = map(json.loads, done.stdout.splitlines())
    user, upload, release, visits, ties, report, count, hike, walk, invitation = answers
    assert user["linked"]
    assert (upload["accepted"], upload["rejected"]) == (2, [])
    assert (release["released"], release["crowds"]) == (10, 2)
    assert [visit["start"] for visit in visits["items"]] == ["2024-05-11T23:00:00Z", "2024-05-04T15:00:00Z"]
    assert sorted(tie["user_id"] for tie in ties["items"]) == [f"citizen-00{number}" for number in range(4)]
    assert report["fields"] == {"age": ["25-29"], "activity": ["hiking"]}
    assert count["reason"] or count["low"] <= count["estimate"] <= count["high"]
    assert (hike["organizer_id"], hike["status"]) == ("newcomer", "open")
    assert (invitation["status"], invitation["event"]["id"]) == ("accepted", walk["id"])
