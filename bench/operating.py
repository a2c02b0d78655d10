"""The commands that an operator runs on a filled deployment."""

import json
import subprocess
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np
import shapely

from bench.inputs import Inputs
from bench.timing import COMMANDS_RUN, Report, command, python, seconds
from hereabouts_tools.deployment.keys import as_environment

_LIBRARIES = "importing SQLAlchemy and Alembic", ("-c", "import sqlalchemy, alembic.command")


def run(report: Report, inputs: Inputs, folder: Path, url: str, empty_url: str) -> None:
    """`url` is the app's filled database."""
    filled, empty = (as_environment("app", {"database_url": each}) for each in (url, empty_url))
    loading = python(*_LIBRARIES[1]).seconds

    def time(name: str, *arguments: str | Path, on: Mapping[str, str] = filled) -> float:
        return command(*name.split(), *arguments, env=on).seconds

    def small(name: str, *arguments: str | Path, on: Mapping[str, str] = filled, note: str = "") -> None:
        report.time(f"`hereabouts {name}`", time(name, *arguments, on=on), _LIBRARIES[0], loading, note)

    backup, dumping = folder / "backup.sqlite", _dump(url, folder / "dump")
    report.time("`hereabouts backup`", time("backup", "app", "--out", backup), *dumping)
    small("migrate", "app", on=empty, note="an empty database")
    report.time("`hereabouts restore`", time("restore", "app", backup, on=empty), *dumping)
    report.time("`hereabouts audit`, on the database", time("audit"), *dumping)

    places, count = _places(inputs, folder / "places.geojson")
    parsing = seconds(
        lambda: [shapely.geometry.shape(each["geometry"]) for each in json.loads(places.read_bytes())["features"]]
    )
    report.time(
        "`hereabouts places load`", time("places load", places), "Shapely reads it", parsing, f"{count:,} places"
    )
    small("places remove", "places")

    waiting = "a second of it is the wait for replicas"
    small("keys add", "app", "metrics", note=waiting)
    small("keys list", "app")
    listing = subprocess.check_output([sys.executable, "-m", "hereabouts_tools", "keys", "list", "app"], env=filled)
    small(
        "keys revoke",
        "app",
        next(row.split()[0] for row in listing.decode().splitlines() if "metrics" in row),
        note=waiting,
    )
    small("secrets", "--out", "-")


def time_up(report: Report, folder: Path) -> None:
    """Until it prints its addresses. That covers the start of `serve` and `worker` too."""
    line = [sys.executable, "-m", "hereabouts_tools", "up", "--data", folder, "--app-port=0", "--anonymizer-port=0"]
    with subprocess.Popen(line, stderr=subprocess.PIPE) as up:
        assert up.stderr is not None
        took = seconds(partial(next, (row for row in up.stderr if row.startswith(b"App server"))))
        up.terminate()
    libraries = python("-c", "import fastapi, sqlalchemy, uvicorn").seconds
    report.time("`hereabouts up`", took, "importing FastAPI, SQLAlchemy and uvicorn", libraries, "a new folder")
    COMMANDS_RUN.update(("up", "serve", "worker"))


def _dump(url: str, out: Path) -> tuple[str, float]:
    """The database's own way to copy itself, which also takes the ties."""
    if url.startswith("sqlite"):
        script = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute('VACUUM INTO ?', sys.argv[2:])"
        beside = "VACUUM INTO", python("-c", script, url.removeprefix("sqlite:///"), out).seconds
    else:
        beside = "pg_dump", seconds(partial(subprocess.run, ["pg_dump", url, "--file", out], check=True))
    out.unlink()
    return beside


def _places(inputs: Inputs, path: Path) -> tuple[Path, int]:
    """Round places of all sizes about the largest city, which overlap as real layers do."""
    rng, count = np.random.default_rng(0), inputs.people // 20
    spread = 0.002 * count**0.5
    centres = shapely.points(rng.normal(inputs.centre[::-1], spread, (count, 2)))
    shapes = shapely.buffer(centres, np.minimum(0.001 * (1 + rng.pareto(2, count)), spread))
    features = [
        {"type": "Feature", "properties": {"name": f"Place {number}"}, "geometry": shapely.geometry.mapping(shape)}
        for number, shape in enumerate(shapes)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path, count
