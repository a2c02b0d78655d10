"""Named polygons from GeoJSON and OpenStreetMap files."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import shapely

from app.places.tree import PlaceTree
from hereabouts_tools.files.map_files import is_osm, layer_name, read_geojson, reading_osm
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
    for name, shape in _from_osm(path) if is_osm(path) else _from_geojson(path, name_property):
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


def read_tree(paths: Sequence[Path]) -> PlaceTree:
    places = [place for path in paths for place in read_places(path).places]
    return PlaceTree.of([name for name, _ in places], [shape for _, shape in places])


def _from_geojson(path: Path, name_property: str | None) -> Iterator[tuple[str, shapely.Geometry | None]]:
    features = read_geojson(path)
    properties = [feature.properties for feature in features]
    shapes = [feature.shape for feature in features]
    if name_property and not any(name_property in each for each in properties):
        known = ", ".join(dict.fromkeys(key for each in properties for key in each))
        raise Failure(f"{path.name}: no feature has the property {name_property}; it has: {known}")
    return zip(_names(properties, name_property), shapes, strict=True)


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
    with reading_osm(path):
        import osmium

        factory = osmium.geom.WKBFactory()
        areas = osmium.FileProcessor(path).with_areas(osmium.filter.KeyFilter("name"))
        for area in areas.with_filter(osmium.filter.EntityFilter(osmium.osm.AREA)).with_filter(
            osmium.filter.KeyFilter(*_OSM_KEYS)
        ):
            if isinstance(area, osmium.osm.Area) and "name" in area.tags:
                yield (
                    area.tags["name"],
                    shapely.from_wkb(factory.create_multipolygon(area)) if area.num_rings()[0] else None,
                )
