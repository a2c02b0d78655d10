"""Print every timing as a Markdown table. Load comes from `wrk`, which must be installed."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import psycopg
import typer

from bench import bare, experiments, files, operating, releases, routes, services
from bench.inputs import Inputs, generate
from bench.sdk import calls as sdk
from bench.timing import COMMANDS_RUN, Report
from hereabouts_tools.cli import cli
from hereabouts_tools.deployment.stack import Stack

_POSTGRES = "HEREABOUTS_TEST_POSTGRES_URL"


def main(
    people: Annotated[list[int] | None, typer.Option(help="Default: 2,000, 20,000 and 200,000.")] = None,
    seed: int = 1,
    sqlite: bool = True,
    postgres: Annotated[str | None, typer.Option(envvar=_POSTGRES, help="A server to make databases on.")] = None,
    every_call: Annotated[bool, typer.Option(help="Time each route, SDK call and command, too.")] = True,
) -> None:
    sizes = people or [2_000, 20_000, 200_000]
    servers = ({"SQLite": None} if sqlite else {}) | ({"PostgreSQL": postgres} if postgres else {})
    Report.head()
    for size in sizes:
        with TemporaryDirectory() as name, bare.running() as bare_url:
            inputs, report = generate(folder := Path(name), size, seed), Report(f"{size:,} users")
            on_files = files.run(report, inputs, folder)
            if every_call and size <= experiments.MOST_PEOPLE:
                operating.time_up(report, folder / "new")
                experiments.run(report, inputs, folder, on_files)
            for kind, server in servers.items():
                report = Report(f"{size:,} users, {kind}")
                with _databases(server, folder) as urls:
                    _on_servers(report, inputs, folder / kind, urls, bare_url, on_files, every_call)
    if every_call and min(sizes) <= experiments.MOST_PEOPLE and (missed := set(_commands(cli)) - COMMANDS_RUN):
        raise RuntimeError(f"commands not timed: {', '.join(sorted(missed))}")


def _on_servers(
    report: Report, inputs: Inputs, data: Path, urls: dict[str, str], bare_url: str, on_files: float, every_call: bool
) -> None:
    with Stack(data, database_urls=urls) as stack:
        services.fill(report, inputs, data.parent, data, stack.credentials, on_files)
        services.reads(report, inputs, stack.credentials, bare_url)
        if every_call:
            routes.run(report, stack.credentials, bare_url, data)
            sdk.run(report, stack.credentials, bare_url, data)
            operating.run(report, inputs, data, urls["app"], urls["restored"])
        releases.run(report, inputs, urls["releases"], stack.credentials.app_url, data)
        services.uploads(report, stack.credentials, bare_url)


def _commands(group: typer.Typer, prefix: str = "") -> Iterator[str]:
    for each in group.registered_commands:
        yield prefix + (each.name or each.callback.__name__.replace("_", "-"))
    for each in group.registered_groups:
        yield from _commands(each.typer_instance, f"{each.name} " if isinstance(each.name, str) else "")


@contextmanager
def _databases(server: str | None, folder: Path) -> Iterator[dict[str, str]]:
    """Empty databases by their use: on a PostgreSQL server, or with none as files."""
    names = {use: f"hereabouts_bench_{uuid.uuid4().hex}" for use in ("app", "anonymizer", "restored", "releases")}
    if not server:
        yield {use: f"sqlite:///{folder / name}" for use, name in names.items()}
        return
    with psycopg.connect(server, autocommit=True) as connection:
        try:
            for name in names.values():
                connection.execute(f"CREATE DATABASE {name}")
            yield {use: f"{server.rpartition('/')[0]}/{name}" for use, name in names.items()}
        finally:
            for name in names.values():
                connection.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


if __name__ == "__main__":
    typer.run(main)
