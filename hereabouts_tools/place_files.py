"""Named polygons from GeoJSON and OpenStreetMap files."""

import gzip
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import shapely
from shapely.errors import ShapelyError
from shapely.geometry import shape as from_geojson

from app.places.tree import PlaceTree
from hereabouts_tools.terminal import Failure

_NAME_KEYS = ("name", "name_en", "admin", "title", "label")
_OSM_KEYS = ("boundary", "place", "leisure", "amenity", "landuse", "tourism", "natural", "aeroway")


@dataclass(frozen=True)
class PlaceFile:
    layer: str
    places: list[tuple[str, shapely.Geometry]]
    repaired: int
    skipped: int
    """Features with no area, such as points and lines."""


def read_places(path: Path, name_property: str | None = None) -> PlaceFile:
    layer, repaired, skipped = layer_name(path), 0, 0
    places: list[tuple[str, shapely.Geometry]] = []
    for name, shape in _from_osm(path) if path.suffix.lower() == ".pbf" else _from_geojson(path, name_property):
        if shape is not None and not shapely.is_valid(shape):
            shape, repaired = shapely.make_valid(shape, method="structure", keep_collapsed=False), repaired + 1
        parts = [part for part in shapely.get_parts(shapely.get_parts(shape)) if part.area > 0]
        if parts:
            label = re.sub(r"[\x00-\x1f\ud800-\udfff]", " ", name).strip()[:200] or f"{layer} {len(places) + 1}"
            places.append((label, shapely.force_2d(parts[0] if len(parts) == 1 else shapely.union_all(parts))))
        skipped += not parts
    if not places:
        raise Failure(f"{path.name}: it holds no polygons")
    return PlaceFile(layer, places, repaired, skipped)


def layer_name(path: Path) -> str:
    return re.sub(r"(\.(geojson|json|osm|pbf|gz))+$", "", path.name, flags=re.IGNORECASE)


def read_tree(paths: Sequence[Path]) -> PlaceTree:
    places = [place for path in paths for place in read_places(path).places]
    return PlaceTree.of([name for name, _ in places], [shape for _, shape in places])


def _from_geojson(path: Path, name_property: str | None) -> Iterator[tuple[str, shapely.Geometry | None]]:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            document = json.load(file)
        features = document["features"] if document["type"] == "FeatureCollection" else [document]
        geometries = [feature["geometry"] if feature["type"] == "Feature" else feature for feature in features]
        shapes = [from_geojson(geometry) if geometry else None for geometry in geometries]
        properties = [dict(feature.get("properties") or {}) for feature in features]
    except (ValueError, LookupError, TypeError, AttributeError, EOFError, RecursionError, ShapelyError) as error:
        raise Failure(f"{path.name}: not GeoJSON that can be read ({type(error).__name__}: {error})") from None
    _require_degrees(path, document, shapes)
    if name_property and not any(name_property in each for each in properties):
        known = ", ".join(dict.fromkeys(key for each in properties for key in each))
        raise Failure(f"{path.name}: no feature has the property {name_property}; it has: {known}")
    return zip(_names(properties, name_property), shapes, strict=True)


def _require_degrees(path: Path, document: Mapping[str, Any], shapes: Sequence[shapely.Geometry | None]) -> None:
    """The numbers decide, since converted files often keep the label of the projection that they came from."""
    lon, lat = abs(shapely.get_coordinates(shapes)).max(axis=0, initial=0)
    if not (lon <= 180.001 and lat <= 90.001):
        declared = re.search(r"EPSG\W*(\d+)", json.dumps(document.get("crs")))
        projection = f"EPSG:{declared[1]}" if declared and declared[1] != "4326" else "another projection or order"
        raise Failure(
            f"{path.name}: its coordinates are in {projection}, not longitude and latitude in degrees; "
            "convert it with `ogr2ogr -t_srs EPSG:4326`"
        )


def _names(properties: Sequence[Mapping[str, Any]], chosen: str | None) -> list[str]:
    """Take a property with a usual name, or else the one ending in `name` that tells most features apart."""
    rows = [{key.lower(): str(value) for key, value in each.items() if value is not None} for each in properties]
    keys = list(dict.fromkeys(key for row in rows for key in row))
    like_names = sorted((key for key in keys if key.endswith("name")), key=lambda key: -len({r.get(key) for r in rows}))
    if key := chosen or next((key for key in (*_NAME_KEYS, *like_names) if key in keys), None):
        return [row.get(key.lower(), "") for row in rows]
    # A lone property, such as council_district: 5, is the name.
    lone = keys if len(keys) == 1 else []
    return ["".join(f"{key.replace('_', ' ').capitalize()} {row[key]}" for key in lone if key in row) for row in rows]


def _from_osm(path: Path) -> Iterator[tuple[str, shapely.Geometry | None]]:
    try:
        import osmium
    except ImportError:
        raise Failure("reading .osm.pbf needs osmium: install Hereabouts with its `osm` extra") from None

    path.stat()
    factory, areas = osmium.geom.WKBFactory(), osmium.FileProcessor(path).with_areas(osmium.filter.KeyFilter("name"))
    try:
        for area in areas.with_filter(osmium.filter.EntityFilter(osmium.osm.AREA)).with_filter(
            osmium.filter.KeyFilter(*_OSM_KEYS)
        ):
            if isinstance(area, osmium.osm.Area) and "name" in area.tags:
                yield (
                    area.tags["name"],
                    shapely.from_wkb(factory.create_multipolygon(area)) if area.num_rings()[0] else None,
                )
    except RuntimeError as error:
        raise Failure(f"{path.name}: not an OpenStreetMap file that can be read ({error})") from None
