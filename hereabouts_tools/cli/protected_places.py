"""Commands for the anonymizer's protected places."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from hereabouts_tools.cli.options import Data
from hereabouts_tools.terminal import Failure, say, step, table

commands = typer.Typer(help="Load clinics, schools and the like, where stays start coarse.", no_args_is_help=True)


@commands.command()
def load(
    files: Annotated[list[Path], typer.Argument(help=".osm.pbf, or GeoJSON in degrees.")], data: Data = None
) -> None:
    """Load each file as a layer, in place of an earlier one with its name. It covers stays that already wait.

    It writes to the anonymizer's database, which --data or HEREABOUTS_ANONYMIZER_DATABASE_URL names.
    """
    from anonymizer import protected_layers, protected_places
    from hereabouts_tools.deployment import parties
    from hereabouts_tools.files.protected_place_files import read_protected_places

    with closing(parties.open_database("anonymizer", data)) as database:
        layers = {}
        for path in files:
            with step(f"Reading {path.name}"):
                file = read_protected_places(path)
            if file.layer in layers:
                raise Failure(f"two files would both be the layer {file.layer}; rename one")
            layers[file.layer] = protected_places.with_margins(file.shapes)
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in file.counts_by_kind.items())
            say(f"{file.layer}: {len(file.shapes):,} places ({kinds}); {file.passed_over:,} features passed over")
            if file.without_shape:
                say(f"{file.layer}: {file.without_shape:,} more have no position in the file, and are not protected")
        with database.write() as connection:
            protected_layers.replace_layers(connection, layers)


@commands.command("list")
def list_layers(data: Data = None) -> None:
    """List the layers that are loaded."""
    from anonymizer import protected_layers
    from hereabouts_tools.deployment import parties

    with closing(parties.open_database("anonymizer", data)) as database, database.read() as connection:
        counts = protected_layers.count_by_layer(connection)
    table(["layer", "places"], ((layer, f"{count:,}") for layer, count in counts.items()))


@commands.command()
def remove(
    layers: Annotated[list[str], typer.Argument(help="From `protected-places list`.")], data: Data = None
) -> None:
    """Remove layers."""
    from anonymizer import protected_layers
    from hereabouts_tools.deployment import parties

    with closing(parties.open_database("anonymizer", data)) as database, database.write() as connection:
        unknown = set(layers) - protected_layers.count_by_layer(connection).keys()
        if unknown:
            raise Failure(f"there is no layer {min(unknown)}; see `hereabouts protected-places list`")
        protected_layers.remove_layers(connection, layers)
    say("Removed.")
