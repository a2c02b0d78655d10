"""Options that several commands share."""

from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from client_sdk.tables import Hints


class PartyName(StrEnum):
    APP = "app"
    ANONYMIZER = "anonymizer"


def _require_installed(party: str) -> str:
    if find_spec(party) is None:  # packaging/anonymizer has no app
        raise typer.BadParameter(f"the {party} is not part of this installation")
    return party


Party = Annotated[
    PartyName,
    typer.Argument(
        help="Its settings come from HEREABOUTS_APP_* or HEREABOUTS_ANONYMIZER_*.", callback=_require_installed
    ),
]
Out = Annotated[Path, typer.Option(metavar="FILE", help="Where to write the result; gzipped if it ends in .gz.")]
AsJson = Annotated[bool, typer.Option("--json", help="Write the summary to standard output, as JSON.")]
Friends = Annotated[Path | None, typer.Option(metavar="FILE", help="Friendships: user_a,user_b.")]
Data = Annotated[Path | None, typer.Option(metavar="DIR", help="The folder of a `hereabouts up`.")]
Places = Annotated[
    list[Path] | None, typer.Option(metavar="FILE", help="Named places, as GeoJSON or .osm.pbf. Repeat it for more.")
]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to share the work with, as tcp://host:8786.")
]
Seed = Annotated[int, typer.Option(min=0, help="Seed of the simulation. Privacy noise is never seeded.")]
Columns = Annotated[
    str | None,
    typer.Option(metavar="NAMES", help="The columns of a file with no header, in order: user_id,time,lat,lon."),
]
DayFirst = Annotated[bool | None, typer.Option("--day-first/--month-first", help="How to read a date like 01/02/2024.")]
Timezone = Annotated[
    str | None,
    typer.Option(metavar="ZONE", help="The zone of times that name none, such as Europe/Paris. Default: UTC."),
]


def hints(columns: str | None = None, day_first: bool | None = None, timezone: str | None = None) -> "Hints":
    """The values of `Columns`, `DayFirst` and `Timezone`, as the table reader takes them."""
    from client_sdk.tables import Hints

    names = tuple(columns.split(",")) if columns else None
    return Hints(columns=names, day_first=day_first, timezone=timezone)
