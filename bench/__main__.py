"""Print every timing as a Markdown table. Load comes from `wrk`, which must be installed."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import psycopg
import typer

from bench import bare, files, routes, sdk, services
from bench.inputs import generate
from bench.timing import Report
from hereabouts_tools.stack import Stack

_POSTGRES = "HEREABOUTS_TEST_POSTGRES_URL"


def main(
    people: Annotated[list[int] | None, typer.Option(help="Default: 2,000, 20,000 and 200,000.")] = None,
    seed: int = 1,
    sqlite: bool = True,
    postgres: Annotated[str | None, typer.Option(envvar=_POSTGRES, help="A server to make databases on.")] = None,
    every_call: Annotated[bool, typer.Option(help="Time each route and SDK call singly, too.")] = True,
) -> None:
    Report.head()
    for size in people or (2_000, 20_000, 200_000):
        with TemporaryDirectory() as name, bare.running() as bare_url:
            inputs = generate(folder := Path(name), size, seed)
            on_files = files.run(Report(f"{size:,} users"), inputs, folder)
            for kind in ["SQLite"] * sqlite + ["PostgreSQL"] * bool(postgres):
                report, data = Report(f"{size:,} users, {kind}"), folder / kind
                databases = _databases(postgres) if postgres and kind == "PostgreSQL" else nullcontext({})
                with databases as urls, Stack(data, database_urls=urls) as stack:
                    services.fill(report, inputs, folder, data, stack.credentials, on_files)
                    services.reads(report, inputs, stack.credentials, bare_url)
                    if every_call:
                        routes.run(report, stack.credentials, bare_url, data)
                        sdk.run(report, stack.credentials, bare_url, data)
                    services.uploads(report, stack.credentials, bare_url)


@contextmanager
def _databases(server: str) -> Iterator[dict[str, str]]:
    names = {party: f"hereabouts_bench_{uuid.uuid4().hex}" for party in ("app", "anonymizer")}
    with psycopg.connect(server, autocommit=True) as connection:
        try:
            for name in names.values():
                connection.execute(f"CREATE DATABASE {name}")
            yield {party: f"{server.rpartition('/')[0]}/{name}" for party, name in names.items()}
        finally:
            for name in names.values():
                connection.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


if __name__ == "__main__":
    typer.run(main)
