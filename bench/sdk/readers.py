"""Reading history files."""

import json
from functools import partial
from pathlib import Path

from lxml import etree
from pydantic_core import to_json

import client_sdk
from bench.sdk.harness import Bench, Ceiling, load_json
from bench.sdk.tracks import fixes_of_a_walker, write_gpx, write_records
from bench.timing import FEW_REPEATS, REPEATS


def time_all(bench: Bench) -> None:
    def read_points(count: int, path: Path) -> None:
        if sum(1 for _ in client_sdk.read_points(path)) != count:
            raise RuntimeError(f"{path.name} was not read whole")

    for count in (1000, 50_000):
        fixes = fixes_of_a_walker(count)
        gpx = write_gpx(bench.folder / "hike.gpx", fixes)
        records = write_records(bench.folder / "Records.json", fixes)
        parsers = {
            gpx: Ceiling("lxml.etree.parse", partial(etree.parse, gpx)),
            records: Ceiling("json.loads", partial(load_json, records)),
        }
        for path, parse in parsers.items():
            paths = [path] * FEW_REPEATS
            note = f"{path.name}, {count:,} points"
            bench.time("read_points", partial(read_points, count), paths, parse, note)
            bench.time("read_history", client_sdk.read_history, paths, parse, note)
        history = client_sdk.read_history(gpx, records)
        saved = Ceiling("json.loads of its stays", partial(json.loads, to_json(history.stays)))
        bench.time(
            "derive_profile", client_sdk.derive_profile, [history] * REPEATS, saved, f"{len(history.stays)} stays"
        )
