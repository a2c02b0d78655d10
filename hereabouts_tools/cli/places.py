"""Commands for the app's named places."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hereabouts_tools.cli.options import Data
from hereabouts_tools.terminal import Failure, say, step

if TYPE_CHECKING:
    from app.places.store import Layer

commands = typer.Typer(help="Load the polygons that name cloaks.", no_args_is_help=True)


@commands.command()
def load(
    files: Annotated[list[Path], typer.Argument(help="GeoJSON in degrees, or .osm.pbf.")],
    data: Data = None,
    name_property: Annotated[
        str | None, typer.Option(metavar="KEY", help="The GeoJSON property that is the name.")
    ] = None,
) -> None:
    """Load each file as a layer, in place of an earlier one with its name.

    It writes to the app's database, which --data or HEREABOUTS_APP_DATABASE_URL names. Running servers notice.
    """
    from hereabouts_tools.files.place_files import read_places

    layers = {}
    for path in files:
        file = read_places(path, name_property)
        if file.layer in layers:
            raise Failure(f"two files would both be the layer {file.layer}; rename one")
        layers[file.layer] = file.places
        say(f"{file.layer}: {len(file.places):,} places, {file.repaired:,} repaired, {file.skipped:,} without an area")
    _replace_layers(data, layers)


@commands.command()
def remove(
    layers: Annotated[list[str], typer.Argument(help="File names without their ending.")], data: Data = None
) -> None:
    """Remove layers."""
    _replace_layers(data, dict.fromkeys(layers, ()))


def _replace_layers(data: Path | None, layers: Mapping[str, "Layer"]) -> None:
    from app import consequences
    from app.places.store import replace_layers
    from hereabouts_infra.runtime.clock import system_clock
    from hereabouts_tools.deployment import parties

    with step("Nesting the places"), closing(parties.open_database("app", data)) as database:
        consequences.attach(database, system_clock, journal=None)  # places are not journalled
        size = replace_layers(database, layers)
    say(f"The tree has {size:,} places.")
