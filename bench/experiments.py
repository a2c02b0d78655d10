"""The demo and the evaluations. Their time goes mostly to simulations and baselines, so the largest input is spared."""

from pathlib import Path

import polars as pl

from bench.inputs import Inputs
from bench.timing import Report, command

MOST_PEOPLE = 20_000


def run(report: Report, inputs: Inputs, folder: Path, on_files: float) -> None:
    """`on_files` is the time that `hereabouts ties` took."""
    for source, name in ((inputs.checkins, "checkins"), (inputs.friends, "friendships")):
        pl.read_csv(source, infer_schema=False).write_csv(folder / f"{name}.csv.gz", compression="gzip")
    checkins, friends, people = ("--checkins", inputs.checkins), ("--friends", inputs.friends), inputs.people // 20
    commands: dict[str, tuple[str | Path, ...]] = {
        "demo": ("--people", str(people), "--picture", folder / "day.svg"),
        "evaluate cloaking": (*checkins, "--draws", "1"),
        "evaluate ties": (*checkins, *friends, "--no-sweeps", "--no-peers"),
        "evaluate fit-ties": (folder, "--out", folder / "weights.json"),
        "evaluate stats": ("--profiles", inputs.profiles, "--trials", "10", "--no-peers"),
        "evaluate invitations": (*friends, "--events", "30", "--paper-events", "300"),
        "evaluate budget": (),
    }
    for name, arguments in commands.items():
        took = command(*name.split(), *arguments)
        report.time(f"`hereabouts {name}`", took.seconds, "`hereabouts ties`", on_files, f"{took.megabytes:,} MB")
