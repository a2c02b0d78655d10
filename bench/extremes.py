"""Single timings at the far end of one feature each. Run `python -m bench.extremes --help`."""

import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import networkx as nx
import numpy as np
import polars as pl
import typer

from app import graphs
from app.events import choosing
from bench.timing import command, duration, python, seconds
from client_sdk.tables import Hints
from hereabouts_core.default_schema import DEFAULT_SCHEMA
from hereabouts_tools.deployment.remote import Remote
from hereabouts_tools.deployment.stack import Stack
from hereabouts_tools.evaluation.invitations import read_graph

cli = typer.Typer(add_completion=False)

_RECORD = """{{
    "latitudeE7": {lat}, "longitudeE7": -977431000, "accuracy": 12, "source": "WIFI", "deviceTag": 1234567890,
    "activity": [{{"activity": [{{"type": "STILL", "confidence": 100}}], "timestamp": "{time}Z"}}],
    "platformType": "ANDROID", "batteryCharging": false, "formFactor": "PHONE", "timestamp": "{time}Z"
  }}"""


def _load(folder: Path, ids: pl.Series, *others: str | Path) -> None:
    """Import a report for everyone. Values are drawn evenly, which makes the most distinct reports."""
    rng, fields = np.random.default_rng(0), DEFAULT_SCHEMA.fields
    columns = {
        name: pl.Series(fields[name].values).gather(rng.integers(len(fields[name].values), size=len(ids)))
        for name in ("sex", "activity", "level", "free_time")
    }
    pl.DataFrame({"user_id": ids, "age": rng.integers(18, 70, len(ids)), **columns}).write_csv(folder / "true.csv")
    command("perturb", folder / "true.csv", "--out", folder / "reports.jsonl", "--key-file", folder / "key.json")
    command("import", "--reports", folder / "reports.jsonl", "--data", folder, "--checkpoint", folder / "done", *others)


@cli.command()
def reports(count: int = 1_000_000) -> None:
    """A snapshot of very many reports, and counts that have not been asked before."""
    with TemporaryDirectory() as name, Stack(Path(name)) as stack:
        _load(stack.data, pl.Series(np.arange(count)))
        with Remote(stack.credentials.app_url, stack.credentials.backend_key) as app:
            print("snapshot:", duration(seconds(partial(app.call, "POST", "stats/snapshots"))))
            for more in (
                {},
                {"activity": "hiking"},
                {"activity": "running", "sex": "female", "level": "intermediate+"},
            ):
                ask = partial(app.call, "GET", "stats/count", **more)
                times = [seconds(partial(ask, age=f"{low}-{low + 9}")) for low in range(20, 60)]
                print(
                    f"fields: {1 + len(more)}, first {duration(times[0])}, slowest after it {duration(max(times[1:]))}"
                )


@cli.command()
def events(friends: Path, count: int = 100) -> None:
    """Creating events over HTTP on a friend graph, and selection beside networkx's k-core of those who fit."""
    (ids, graph), rng = read_graph(friends, Hints(), 0), np.random.default_rng(0)
    event = {"title": "Hike", "starts_at": "2036-06-07T09:00:00Z", "lat": 30.26, "lon": -97.74, "capacity": 20}
    event |= {"min_friends": 3, "requirements": {"age": "20-39"}}
    with TemporaryDirectory() as name, Stack(Path(name)) as stack:
        _load(stack.data, pl.Series(ids), "--friends", friends)
        with Remote(stack.credentials.app_url, stack.credentials.backend_key) as app:
            bodies = (event | {"organizer_id": ids[each]} for each in rng.integers(len(ids), size=count + 1))
            first, *times = (seconds(partial(app.call, "POST", "events", body)) for body in bodies)
    print(f"over HTTP: first {duration(first)}, then p95 {duration(float(np.percentile(times, 95)))}")

    whole, ours, theirs, ones = nx.Graph(np.transpose(graphs.edges(graph)).tolist()), 0.0, 0.0, np.ones(len(ids))
    for organizer in rng.integers(len(ids), size=(10, 1)):
        fits = rng.random(len(ids)) < 0.4
        members = choosing.Members(graph, graph, 1.0 * fits, ones / 2, ones > 0, np.zeros(len(ids), dtype=np.int64))
        ours += seconds(partial(choosing.choose, members, choosing.Plan("waves", 20, 3, 0.1, 0.5), organizer, 3, rng))
        began = time.perf_counter()
        nx.k_core(whole.subgraph(np.flatnonzero(fits).tolist()).copy(), 3)
        theirs += time.perf_counter() - began
    print(f"selection {duration(ours / 10)}, networkx {duration(theirs / 10)}: {theirs / ours:.0f} times as fast")


@cli.command()
def history(megabytes: int = 1024) -> None:
    """The SDK's time and memory on a very large Google Records.json."""
    with TemporaryDirectory() as name, (path := Path(name, "Records.json")).open("w") as file:
        file.write('{"locations": [')
        for number in range(count := (megabytes << 20) // (len(_RECORD) + 30)):
            when, lat = np.datetime64(1_400_000_000 + 90 * number, "s"), 302_672_000 + number // 100 % 7 * 90_000
            file.write("," * bool(number) + _RECORD.format(lat=lat, time=when))
        print("]}", file=file, flush=True)
        took = python("-c", "import sys, client_sdk; assert client_sdk.read_history(sys.argv[1]).stays", path)
        print(
            f"{path.stat().st_size >> 20:,} MB, {count:,} points: {duration(took.seconds)}, {took.megabytes} MB at most"
        )


if __name__ == "__main__":
    cli()
