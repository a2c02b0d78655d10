"""The commands that an operator runs on a filled deployment."""

import json
import subprocess
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import shapely

from bench.inputs import Inputs
from bench.timing import COMMANDS_RUN, Report, command, python, seconds
from hereabouts_tools.deployment.keys import as_environment

Environment = Mapping[str, str]

_WAITS = "a second of it is the wait for replicas"


class _Timer:
    """Times commands. One that does little is set beside importing the libraries that it needs."""

    def __init__(self, report: Report) -> None:
        self.report = report
        self._importing = python("-c", "import sqlalchemy, alembic.command").seconds

    def small(self, name: str, *arguments: str | Path, env: Environment, note: str = "") -> None:
        took = command(*name.split(), *arguments, env=env)
        beside = "importing SQLAlchemy and Alembic"
        self.report.time(f"`hereabouts {name}`", took.seconds, beside, self._importing, note)


def run(report: Report, inputs: Inputs, folder: Path, urls: Mapping[str, str]) -> None:
    """`urls` has the filled databases, under `app` and `anonymizer`, and an empty one under `restored`."""
    timer = _Timer(report)
    app = as_environment("app", {"database_url": urls["app"]})
    anonymizer = as_environment("anonymizer", {"database_url": urls["anonymizer"]})
    _time_whole_database(timer, folder, urls["app"], urls["restored"])
    _time_places(timer, inputs, app, anonymizer)
    _time_deliveries(timer, anonymizer)
    _time_keys(timer, app, anonymizer)


def time_up(report: Report, folder: Path) -> None:
    """Until it prints its addresses. That covers the start of `serve` and `worker` too."""
    line = [sys.executable, "-m", "hereabouts_tools", "up", "--data", folder, "--app-port=0", "--anonymizer-port=0"]
    with subprocess.Popen(line, stderr=subprocess.PIPE) as up:
        assert up.stderr is not None
        addresses = (row for row in up.stderr if row.startswith(b"App server"))
        took = seconds(partial(next, addresses))
        up.terminate()
    libraries = python("-c", "import fastapi, sqlalchemy, uvicorn").seconds
    report.time("`hereabouts up`", took, "importing FastAPI, SQLAlchemy and uvicorn", libraries, "a new folder")
    COMMANDS_RUN.update(("up", "serve", "worker"))


def _time_whole_database(timer: _Timer, folder: Path, filled_url: str, empty_url: str) -> None:
    filled = as_environment("app", {"database_url": filled_url})
    empty = as_environment("app", {"database_url": empty_url})
    backup = folder / "backup.sqlite"
    dump_tool, dump_seconds = _dump(filled_url, folder / "dump")

    took = command("backup", "app", "--out", backup, env=filled)
    timer.report.time("`hereabouts backup`", took.seconds, dump_tool, dump_seconds)
    timer.small("migrate", "app", env=empty, note="an empty database")
    took = command("restore", "app", backup, env=empty)
    timer.report.time("`hereabouts restore`", took.seconds, dump_tool, dump_seconds)
    took = command("audit", env=filled)
    timer.report.time("`hereabouts audit`, on the database", took.seconds, dump_tool, dump_seconds)


def _dump(url: str, out: Path) -> tuple[str, float]:
    """The name and the time of the database's own way to copy itself, which also takes the ties."""
    if url.startswith("sqlite"):
        tool = "VACUUM INTO"
        script = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute('VACUUM INTO ?', sys.argv[2:])"
        took = python("-c", script, url.removeprefix("sqlite:///"), out).seconds
    else:
        tool = "pg_dump"
        took = seconds(partial(subprocess.run, ["pg_dump", url, "--file", out], check=True))
    out.unlink()
    return tool, took


def _time_places(timer: _Timer, inputs: Inputs, app: Environment, anonymizer: Environment) -> None:
    def parse() -> list[shapely.Geometry]:
        features = json.loads(inputs.places.read_bytes())["features"]
        return [shapely.geometry.shape(feature["geometry"]) for feature in features]

    parsing = seconds(parse)
    note = f"{len(parse()):,} places"
    layer = inputs.places.stem

    took = command("places", "load", inputs.places, env=app)
    timer.report.time("`hereabouts places load`", took.seconds, "Shapely reads it", parsing, note)
    timer.small("places remove", layer, env=app)

    took = command("protected-places", "load", inputs.places, env=anonymizer)
    timer.report.time("`hereabouts protected-places load`", took.seconds, "Shapely reads it", parsing, note)
    timer.small("protected-places list", env=anonymizer)
    timer.small("protected-places remove", layer, env=anonymizer)


def _time_deliveries(timer: _Timer, anonymizer: Environment) -> None:
    note = "nothing is set aside"
    timer.small("deliveries list", env=anonymizer, note=note)
    timer.small("deliveries retry", env=anonymizer, note=note)
    timer.small("deliveries drop", "--all", env=anonymizer, note=note)


def _time_keys(timer: _Timer, app: Environment, anonymizer: Environment) -> None:
    timer.small("keys add", "app", "metrics", env=app, note=_WAITS)
    timer.small("keys list", "app", env=app)
    listing = subprocess.check_output([sys.executable, "-m", "hereabouts_tools", "keys", "list", "app"], env=app)
    key_id = next(row.split()[0] for row in listing.decode().splitlines() if "metrics" in row)
    timer.small("keys revoke", "app", key_id, env=app, note=_WAITS)
    # The running anonymizer goes on, since no process starts with another secret.
    timer.small("keys forget-secret", env=anonymizer)
    timer.small("secrets", "--out", "-", env=app)
