"""The demo and the evaluations. Their time goes mostly to simulations and baselines, so the largest input is spared."""

from pathlib import Path

import polars as pl

from bench.inputs import Inputs, generate
from bench.timing import Report, command

MOST_PEOPLE = 20_000

_USERS_A_SIMULATED_PERSON = 20
_PEOPLE_FOR_HOMES = 200  # it enrols each person over HTTP, so the whole input would take longer than all the rest


def run(report: Report, inputs: Inputs, folder: Path, ties_seconds: float) -> None:
    """`ties_seconds` is the time that `hereabouts ties` took."""
    for source, name in ((inputs.checkins, "checkins"), (inputs.friends, "friendships")):
        pl.read_csv(source, infer_schema=False).write_csv(folder / f"{name}.csv.gz", compression="gzip")
    commands: dict[str, tuple[str | Path, ...]] = {
        "demo": ("--people", str(inputs.people // _USERS_A_SIMULATED_PERSON), "--picture", folder / "day.svg"),
        "evaluate cloaking": ("--checkins", inputs.checkins, "--draws", "1"),
        "evaluate ties": ("--checkins", inputs.checkins, "--friends", inputs.friends, "--no-sweeps", "--no-peers"),
        "evaluate fit-ties": (folder, "--out", folder / "weights.json"),
        "evaluate stats": ("--profiles", inputs.profiles, "--trials", "10", "--no-peers"),
        "evaluate invitations": ("--friends", inputs.friends, "--events", "30", "--paper-events", "300"),
        "evaluate budget": (),
    }
    for name, arguments in commands.items():
        took = command(*name.split(), *arguments)
        report.time(f"`hereabouts {name}`", took.seconds, "`hereabouts ties`", ties_seconds, f"{took.megabytes:,} MB")

    few = generate(folder / "few", _PEOPLE_FOR_HOMES, seed=1)
    took = command("evaluate", "homes", "--checkins", few.checkins, "--friends", few.friends)
    note = f"on {few.people} users only; {took.megabytes:,} MB"
    report.time("`hereabouts evaluate homes`", took.seconds, "`hereabouts ties`", ties_seconds, note)
