"""The file commands, each as a whole process, beside the time that pandas takes to read the same input."""

from pathlib import Path
from statistics import median

import pandas as pd

from bench.inputs import Inputs
from bench.timing import Report, command, python, seconds

_CONVERT = """
import sys, pandas
track = pandas.read_csv(sys.argv[1])
track.assign(time=pandas.to_datetime(track["time"], utc=True)).to_csv(sys.argv[2], index=False)
"""


def run(report: Report, inputs: Inputs, folder: Path) -> float:
    """Leave cloaks.csv and reports.jsonl in the folder, and return how long `hereabouts ties` took."""
    cloaks, reading = folder / "cloaks.csv", "pandas reads the check-ins and parses their times"
    checkins = seconds(lambda: pd.to_datetime(pd.read_csv(inputs.checkins)["time"]), 3)
    profiles = python("-m", "bench.perturb_peer", inputs.profiles, folder / "peer.jsonl").seconds
    perturb_files: list[str | Path] = ["--out", folder / "reports.jsonl", "--key-file", folder / "key.json"]
    commands: list[tuple[list[str | Path], str, float]] = [
        (["cloak", inputs.checkins, "--out", cloaks], reading, checkins),
        (["ties", cloaks, "--friends", inputs.friends, "--top", "50", "--out", folder / "ties.csv"], reading, checkins),
        (["audit", cloaks], reading, checkins),
        (["perturb", inputs.profiles, *perturb_files], "pandas and multi-freq-ldpy", profiles),
    ]
    runs = {}
    for arguments, beside, theirs in commands:
        took = runs[arguments[0]] = command(*arguments)
        report.time(f"`hereabouts {arguments[0]}`", took.seconds, beside, theirs, f"{took.megabytes:,} MB")

    track = folder / "track.csv"
    pd.read_csv(inputs.checkins, usecols=["time", "lat", "lon"], nrows=5 * inputs.people).to_csv(track, index=False)
    took, theirs = (
        command("read", track, "--out", folder / "points.csv"),
        python("-c", _CONVERT, track, folder / "points.csv"),
    )
    report.time("`hereabouts read`", took.seconds, "pandas does the same", theirs.seconds, f"{took.megabytes:,} MB")
    ours, empty = (
        median(python(*each).seconds for _ in range(5)) for each in (["-m", "hereabouts_tools", "--help"], ["-c", ""])
    )
    report.time("`hereabouts --help`", ours, "an empty Python program", empty)
    return runs["ties"].seconds
