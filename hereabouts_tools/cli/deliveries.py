"""Commands for the deliveries that the app has refused. They need the anonymizer's database, and not its secret."""

import time
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from hereabouts_tools.cli.options import Data
from hereabouts_tools.terminal import Failure, say, table

if TYPE_CHECKING:
    from anonymizer.set_aside import Refusal

commands = typer.Typer(help="List, retry and drop the deliveries that the app has refused.", no_args_is_help=True)

Ids = Annotated[list[int] | None, typer.Argument(help="From `deliveries list`.")]


@commands.command("list")
def list_deliveries(data: Data = None) -> None:
    """List the deliveries that are set aside, with the HTTP status that the app answered."""
    from anonymizer import set_aside
    from hereabouts_core.wire import to_time
    from hereabouts_tools.deployment import parties

    with closing(parties.open_database("anonymizer", data)) as database, database.read() as connection:
        refusals = set_aside.listed(connection)
    rows = []
    for refusal in refusals:
        crowds = f"{refusal.crowds:,}" if refusal.crowds else "erasures"
        retry = "on request" if refusal.retry_at is None else "queued"
        rows.append((refusal.id, crowds, refusal.refused_with, to_time(refusal.set_aside_at).isoformat(), retry))
    table(["id", "crowds", "status", "set aside", "retry"], rows)


@commands.command()
def retry(ids: Ids = None, data: Data = None) -> None:
    """Have the worker send these deliveries again, or with no id all of them. What is refused again stays aside."""
    from anonymizer import set_aside
    from hereabouts_tools.deployment import parties

    with closing(parties.open_database("anonymizer", data)) as database, database.write() as connection:
        chosen = set_aside.listed(connection)
        if ids:
            chosen = _with_ids(chosen, ids)
        set_aside.retry(connection, chosen)
    say(f"Deliveries queued for the worker: {len(chosen):,}.")


@commands.command()
def drop(
    ids: Ids = None,
    every: Annotated[bool, typer.Option("--all", help="Drop all crowds that are set aside.")] = False,
    data: Data = None,
) -> None:
    """Delete these deliveries for good. Their visits never reach the app."""
    from anonymizer import set_aside
    from hereabouts_tools.deployment import parties

    if bool(ids) == every:
        raise Failure("give either ids from `hereabouts deliveries list`, or --all")
    with closing(parties.open_database("anonymizer", data)) as database:
        with database.write() as connection:
            refusals = set_aside.listed(connection)
            chosen = _with_ids(refusals, ids) if ids else [refusal for refusal in refusals if refusal.crowds]
            for refusal in chosen:
                if not refusal.crowds:
                    raise Failure(f"delivery {refusal.id} tells the app of erasures, and cannot be dropped")
            set_aside.drop(connection, parties.open_journal("anonymizer", data), chosen, int(time.time()))
        database.scrub()
    say(f"Crowds dropped: {sum(refusal.crowds for refusal in chosen):,}.")


def _with_ids(refusals: "list[Refusal]", ids: list[int]) -> "list[Refusal]":
    unknown = set(ids) - {refusal.id for refusal in refusals}
    if unknown:
        raise Failure(f"no delivery {min(unknown)} is set aside; see `hereabouts deliveries list`")
    return [refusal for refusal in refusals if refusal.id in ids]
