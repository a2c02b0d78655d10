"""Commands that run the servers."""

from pathlib import Path
from typing import Annotated

import typer

from hereabouts_tools.cli.options import Columns, Data, DayFirst, Friends, Party, Seed, Timezone, hints
from hereabouts_tools.terminal import say

commands = typer.Typer()


Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")]
Supervised = Annotated[bool, typer.Option(hidden=True, help="Stop when standard input closes.")]


@commands.command()
def up(
    data: Annotated[Path, typer.Option(metavar="DIR", help="Holds the databases, keys and logs.")],
    app_port: Port = 8000,
    anonymizer_port: Port = 8001,
) -> None:
    """Run both servers and their workers on this machine."""
    from hereabouts_tools.deployment.stack import Stack

    with Stack(data, app_port, anonymizer_port) as stack:
        say(stack.addresses())
        stack.wait()


@commands.command()
def demo(
    checkins: Annotated[Path | None, typer.Option(metavar="FILE", help="Real check-ins: user_id,time,lat,lon.")] = None,
    friends: Friends = None,
    serve: Annotated[bool, typer.Option("--serve", help="Keep the servers running afterwards.")] = False,
    picture: Annotated[Path, typer.Option(metavar="FILE", help="Where to draw one person's day.")] = Path(
        "hereabouts-day.svg"
    ),
    seed: Seed = 1,
    people: Annotated[int, typer.Option(min=30, max=20_000, help="The size of the simulated city.")] = 300,
    columns: Columns = None,
    day_first: DayFirst = None,
    timezone: Timezone = None,
) -> None:
    """Send a simulated city, or your check-ins, along the whole path."""
    from hereabouts_tools.demo import cast, script

    if friends and not checkins:
        raise typer.BadParameter("it needs --checkins", param_hint="--friends")
    if checkins:
        script.run(cast.from_files(checkins, friends, hints(columns, day_first, timezone), seed), serve, picture)
    else:
        script.run(cast.from_city(people, seed), serve, picture)


@commands.command()
def serve(
    party: Party,
    workers: Annotated[int, typer.Option(min=1, max=64, help="Processes that share the port; one for each core.")] = 1,
    supervised: Supervised = False,
) -> None:
    """Run one replica of a server's API."""
    from hereabouts_tools.deployment import parties

    parties.serve(party, supervised, workers)


@commands.command()
def worker(party: Party, supervised: Supervised = False) -> None:
    """Run one worker for a server's jobs."""
    from hereabouts_tools.deployment import parties

    parties.work(party, supervised)


@commands.command()
def migrate(party: Party, data: Data = None) -> None:
    """Bring a server's database up to this release."""
    from hereabouts_tools.deployment import parties

    parties.migrate(party, parties.database_url(party, data))
    say(f"The {party}'s database is up to date.")
