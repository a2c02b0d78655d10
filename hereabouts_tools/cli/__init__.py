"""The `hereabouts` command. Each subcommand imports its machinery only when it runs, which keeps `--help` quick."""

import os
import sys

import typer

from hereabouts_tools.cli import evaluate, files, keys, operating, places, protected_places, servers
from hereabouts_tools.terminal import Failure, say

cli = typer.Typer(
    help="Ties, invitations and member statistics, with no GPS fix or true profile on the app server.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
cli.add_typer(servers.commands)
cli.add_typer(files.commands)
cli.add_typer(operating.commands)
cli.add_typer(keys.commands, name="keys")
cli.add_typer(places.commands, name="places")
cli.add_typer(protected_places.commands, name="protected-places")
cli.add_typer(evaluate.commands, name="evaluate")


def main() -> None:
    # The matrices here are small, and BLAS threads would only spin beside our own.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("POLARS_THP", "1")  # huge pages, which spare a large file a million page faults
    try:
        cli(prog_name="hereabouts")
    except Exception as error:
        if (message := _explanation(error)) is None:
            raise
        say(f"hereabouts: {message}")
        sys.exit(1)


def _explanation(error: Exception) -> str | None:
    """One line for what a user can mend. Anything else is a fault of ours, and keeps its traceback."""
    from sqlalchemy.exc import DBAPIError

    from client_sdk import HereaboutsError
    from client_sdk.tables import TableError
    from hereabouts_core.profiles import SchemaError
    from hereabouts_infra.setup_error import SetupError

    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error)
    if isinstance(error, DBAPIError):
        return f"cannot use the database: {str(error.orig).splitlines()[0]}"
    return str(error) if isinstance(error, Failure | TableError | SchemaError | SetupError | HereaboutsError) else None
