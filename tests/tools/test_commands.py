import csv
import json
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from hereabouts_core.limits import HOUR, WEEK
from tests.world import CAFE, FAR_AWAY, NOON, PARK, command, rfc3339, wait_for


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def checkins(tmp_path):
    lines = [
        f"{user},{rfc3339(NOON + n * WEEK + 60)},{lat},{lon}"
        for user in "abc"
        for n, (lat, lon) in enumerate([CAFE, PARK])
    ]
    lines += [lines[0], f"d,{rfc3339(NOON)},{FAR_AWAY[0]},{FAR_AWAY[1]}", f"d,{rfc3339(NOON + HOUR)},0,0"]
    (tmp_path / "checkins.csv").write_text("\n".join(["user_id,time,lat,lon", *lines]))
    return tmp_path / "checkins.csv"


def test_cloak_accounts_for_every_row_and_ties_reads_its_output(checkins, tmp_path):
    counts = json.loads(command("cloak", checkins, "--out", tmp_path / "cloaks.csv", "--k", 3, "--json").stdout)
    assert counts.items() >= {"released": 6, "repeated": 1, "no_crowd": 1, "refused": {"no_position": 1}}.items()
    first = rows(tmp_path / "cloaks.csv")[0]
    assert list(first) == ["user_id", "start", "end", "south", "west", "north", "east"]
    assert (first["user_id"], first["start"], first["end"]) == ("a", rfc3339(NOON), rfc3339(NOON + HOUR))
    assert float(first["south"]) < CAFE[0] < float(first["north"])

    (tmp_path / "friends.csv").write_text("user_a,user_b\nb,a\n")
    command("ties", tmp_path / "cloaks.csv", "--friends", tmp_path / "friends.csv", "--out", tmp_path / "ties.csv")
    assert {each["user_id"] + each["other_id"] for each in rows(tmp_path / "ties.csv")} == {"ac", "ca", "bc", "cb"}


def test_nothing_released_is_an_empty_table_not_an_error(checkins, tmp_path):
    command("cloak", checkins, "--out", tmp_path / "cloaks.csv")
    command("ties", tmp_path / "cloaks.csv", "--out", tmp_path / "ties.csv")
    assert (tmp_path / "ties.csv").read_text() == "user_id,other_id,score\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["cloak", "absent.csv", "--out", "out.csv"], "absent.csv"),
        (["cloak", "checkins.csv", "--out", "absent/out.csv"], "absent/out.csv"),
        (["ties", "checkins.csv", "--out", "out.csv"], "start"),
        (["serve", "app"], "HEREABOUTS_APP_BACKEND_KEY"),
    ],
)
def test_an_error_is_one_line_that_names_the_cause(checkins, arguments, cause):
    done = command(*arguments, check=False, cwd=checkins.parent)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert cause in done.stderr


def test_up_keeps_its_keys_and_data_and_leaves_no_server_behind(tmp_path):
    line = [
        sys.executable,
        "-m",
        "hereabouts_tools",
        "up",
        "--data",
        tmp_path,
        "--app-port",
        "0",
        "--anonymizer-port",
        "0",
    ]
    for ending, status in ((signal.SIGKILL, 201), (signal.SIGTERM, 409)):
        with subprocess.Popen(line, stderr=subprocess.PIPE) as up:
            assert b"/docs" in up.stderr.readline()
            keys = json.loads((tmp_path / "credentials.json").read_text())
            headers = {"Authorization": f"Bearer {keys['backend_key']}"}
            assert httpx.post(f"{keys['app_url']}/v1/users", json={"id": "a"}, headers=headers).status_code == status
            up.send_signal(ending)
            up.communicate()
        wait_for(lambda keys=keys: not listens(httpx.URL(keys["anonymizer_url"]).port))
    assert (up.returncode, (tmp_path / "credentials.json").stat().st_mode & 0o777) == (0, 0o600)


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_the_demo_runs_from_a_built_wheel(tmp_path):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, Path(__file__).parents[2]]
    subprocess.run(build, check=True, capture_output=True, cwd=tmp_path)
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", tmp_path / "site"]
    subprocess.run([*install, next(tmp_path.glob("*.whl"))], check=True, capture_output=True)
    assert list((tmp_path / "site/hereabouts_infra/alembic/app").glob("*.py"))
    shown = command(
        "demo", "--people", 60, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    ).stdout
    for part in ("released under a cloak", "the app server holds", "Top ties", "95% interval", "friends there"):
        assert part in shown
    assert re.search(r"conditional\W+accepted\W+\d\W+By the boathouse", shown)


def test_perturb_writes_bodies_that_the_server_takes(sqlite_world, tmp_path):
    (tmp_path / "true.csv").write_text(
        "Members\nUser;Age;Gender;Sports;lat;lon\n7;3,2E+01;F;Hiking, running;51,5;-0,1\n8;;Male;;;\nTotal;;;;;\n"
    )
    command("perturb", tmp_path / "true.csv", "--out", tmp_path / "reports.jsonl")
    lines = [json.loads(line) for line in (tmp_path / "reports.jsonl").read_text().splitlines()]
    assert [sorted(line["report"]["fields"]) for line in lines] == [["activity", "age", "area", "sex"], ["sex"]]
    for line in lines:
        sqlite_world.user(line["user_id"])("PUT", f"users/{line['user_id']}/profile", line["report"])
    assert sqlite_world.backend("GET", "users/7/profile") == lines[0]["report"]
    for rows, cause in (("a,9", "user a: age"), ("a,1994", "year of birth"), ("a,20\na,21", "of its own")):
        (tmp_path / "true.csv").write_text(f"user_id,age\n{rows}\n")
        assert cause in command("perturb", tmp_path / "true.csv", "--out", tmp_path / "bad", check=False).stderr
    assert not (tmp_path / "bad").exists()
