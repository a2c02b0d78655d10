"""Opening GeoJSON and OpenStreetMap files, for the readers of named places and of protected places."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import shapely
from shapely.errors import ShapelyError
from shapely.geometry import shape as from_geojson

from hereabouts_core.unpacking import (
    BUFFER_BYTES,
    Allowance,
    ExpansionMeter,
    TooLarge,
    count_json_values,
    open_unpacked,
)
from hereabouts_tools.terminal import Failure

_EPSG_DEGREES = "4326"  # WGS 84
_ROUNDING_DEGREES = 0.001  # maps of the world overshoot its edge a little
# A map is parsed whole. A position is three values, and takes several bytes in a gzip.
_VALUES = Allowance("JSON values", base=500_000, per_byte=2)

# What decompressing, parsing and building shapes raise on content that is not GeoJSON.
_CONTENT_ERRORS = (
    gzip.BadGzipFile,
    zlib.error,
    EOFError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    OverflowError,
    ShapelyError,
)


class Feature(NamedTuple):
    properties: dict[str, Any]
    shape: shapely.Geometry | None


def layer_name(path: Path) -> str:
    return re.sub(r"(\.(geojson|json|osm|pbf|gz))+$", "", path.name, flags=re.IGNORECASE)


def is_osm(path: Path) -> bool:
    return path.suffix.lower() == ".pbf"


def read_geojson(path: Path) -> list[Feature]:
    """The features of a collection, or a lone feature or geometry, in degrees. The file may be gzipped."""
    _require_readable(path)
    try:
        document = json.loads(_read_within_limits(path))
        members = document["features"] if document["type"] == "FeatureCollection" else [document]
        features = [_feature(member) for member in members]
    except TooLarge as error:
        raise Failure(f"{path.name}: {error}") from None
    except RecursionError:
        raise Failure(
            f"{path.name}: not GeoJSON that can be read (nested deeper than the limit of about 1,000)"
        ) from None
    except _CONTENT_ERRORS as error:
        cause = f"{type(error).__name__}: {_on_one_line(error)}"
        raise Failure(f"{path.name}: not GeoJSON that can be read ({cause})") from None
    _require_degrees(path, document, [feature.shape for feature in features])
    return features


@contextmanager
def reading_osm(path: Path) -> Iterator[None]:
    """Import and use osmium inside this. A missing osmium or a bad file becomes a `Failure`."""
    try:
        import osmium  # noqa: F401
    except ImportError:
        raise Failure("reading .osm.pbf needs osmium: install Hereabouts with its `osm` extra") from None
    _require_readable(path)
    try:
        yield
    except RuntimeError as error:
        raise Failure(f"{path.name}: not an OpenStreetMap file that can be read ({_on_one_line(error)})") from None


def _read_within_limits(path: Path) -> bytearray:
    meter = ExpansionMeter()
    content = bytearray()
    values = 0
    with open_unpacked(path, meter) as stream:
        while chunk := stream.read(BUFFER_BYTES):
            values += count_json_values(chunk)
            _VALUES.check(values, meter.packed)
            content += chunk
    return content


def _feature(member: dict[str, Any]) -> Feature:
    geometry = member["geometry"] if member["type"] == "Feature" else member
    shape = from_geojson(geometry) if geometry else None
    return Feature(dict(member.get("properties") or {}), shape)


def _require_readable(path: Path) -> None:
    try:
        path.open("rb").close()
    except OSError as error:
        raise Failure(f"{path}: {error.strerror}") from None


def _require_degrees(path: Path, document: Mapping[str, Any], shapes: Sequence[shapely.Geometry | None]) -> None:
    """The numbers decide, since converted files often keep the label of the projection that they came from."""
    largest_lon, largest_lat = abs(shapely.get_coordinates(shapes)).max(axis=0, initial=0)
    if largest_lon <= 180 + _ROUNDING_DEGREES and largest_lat <= 90 + _ROUNDING_DEGREES:
        return
    projection = "another projection or order"
    declared = re.search(r"EPSG\W*(\d+)", json.dumps(document.get("crs")))
    if declared and declared[1] != _EPSG_DEGREES:
        projection = f"EPSG:{declared[1]}"
    raise Failure(
        f"{path.name}: its coordinates are in {projection}, not longitude and latitude in degrees; "
        f"convert it with `ogr2ogr -t_srs EPSG:{_EPSG_DEGREES}`"
    )


def _on_one_line(error: Exception) -> str:
    return " ".join(str(error).split())
