"""Commands that measure the methods."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hereabouts_tools.cli.options import AsJson, Columns, DayFirst, Seed, Timezone, hints
from hereabouts_tools.terminal import step

if TYPE_CHECKING:
    from hereabouts_core.columns import Hints
    from hereabouts_tools.evaluation.datasets import Dataset

commands = typer.Typer(help="Rerun the papers' experiments and ours.", no_args_is_help=True)

CheckinsFile = Annotated[
    Path | None, typer.Option("--checkins", metavar="FILE", help="user_id,time,lat,lon. Without it, a simulated city.")
]


def _dataset(checkins: Path | None, friends: Path | None, reading: "Hints", seed: int) -> "Dataset":
    from hereabouts_tools.evaluation import datasets

    with step("Preparing the data"):
        return datasets.from_files(checkins, friends, reading) if checkins else datasets.from_city(seed)


@commands.command()
def cloaking(
    checkins: CheckinsFile = None,
    draws: Annotated[int, typer.Option(min=1, help="How often to draw everyone's k from 3 to 10.")] = 5,
    seed: Seed = 0,
    columns: Columns = None,
    day_first: DayFirst = None,
    timezone: Timezone = None,
    as_json: AsJson = False,
) -> None:
    """The crowd rule beside Interval Cloak and Hilbert Cloak."""
    from hereabouts_tools.evaluation import cloaking, report

    data = _dataset(checkins, None, hints(columns, day_first, timezone), seed)
    with step("Cloaking"):
        rows = cloaking.evaluate(data, range(seed, seed + draws))
    report.show({"data": data.name, "methods": rows}, as_json)
