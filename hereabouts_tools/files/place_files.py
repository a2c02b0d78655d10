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
_UNPRINTABLE = re.compile(r"[\x00-\x1f\ud800-\udfff]")  # control characters, and halves of surrogate pairs
_LONGEST_NAME = 200


@dataclass(frozen=True)
class PlaceFile:
    layer: str
    places: list[tuple[str, shapely.Geometry]]
    repaired: int
    skipped: int
    """Features with no area, such as points and lines."""


def read_places(path: Path, name_property: str | None = None) -> PlaceFile:
    layer = layer_name(path)
    features = _from_osm(path) if is_osm(path) else _from_geojson(path, name_property)
    places: list[tuple[str, shapely.Geometry]] = []
    repaired = 0
    skipped = 0
    for name, shape in features:
        if shape is not None and not shapely.is_valid(shape):
            shape = shapely.make_valid(shape, method="structure", keep_collapsed=False)
            repaired += 1
        area = _polygons_of(shape)
        if area is None:
            skipped += 1
            continue
        label = _UNPRINTABLE.sub(" ", name).strip()[:_LONGEST_NAME]
        places.append((label or f"{layer} {len(places) + 1}", area))
    if not places:
        raise Failure(f"{path.name}: it holds no polygons")
    return PlaceFile(layer, places, repaired, skipped)


def read_tree(paths: Sequence[Path]) -> PlaceTree:
    places = [place for path in paths for place in read_places(path).places]
    return PlaceTree.of([name for name, _ in places], [shape for _, shape in places])


def _polygons_of(shape: shapely.Geometry | None) -> shapely.Geometry | None:
    """The parts that have an area, as one flat shape."""
    # Twice, since a collection may hold multipolygons.
    polygons = [part for part in shapely.get_parts(shapely.get_parts(shape)) if part.area > 0]
    if not polygons:
        return None
    joined: shapely.Geometry = polygons[0] if len(polygons) == 1 else shapely.union_all(polygons)
    return shapely.force_2d(joined)


def _from_geojson(path: Path, name_property: str | None) -> Iterator[tuple[str, shapely.Geometry | None]]:
    features = read_geojson(path)
    known_keys = _keys_in_order([feature.properties for feature in features])
    if name_property and name_property not in known_keys:
        raise Failure(f"{path.name}: no feature has the property {name_property}; it has: {', '.join(known_keys)}")
    names = _names([_as_text(feature.properties) for feature in features], name_property)
    return zip(names, [feature.shape for feature in features], strict=True)


def _as_text(properties: Mapping[str, Any]) -> dict[str, str]:
    return {key.lower(): str(value) for key, value in properties.items() if value is not None}


def _keys_in_order(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row))


def _names(rows: Sequence[Mapping[str, str]], chosen_key: str | None) -> list[str]:
    """A name for each feature's properties, which is empty if they give none."""
    keys = _keys_in_order(rows)
    name_key = chosen_key or _likeliest_name_key(rows, keys)
    if name_key:
        return [row.get(name_key.lower(), "") for row in rows]
    if len(keys) != 1:
        return [""] * len(rows)
    # A lone property, such as council_district: 5, is the name.
    lone_key = keys[0]
    title = lone_key.replace("_", " ").capitalize()
    return [f"{title} {row[lone_key]}" if lone_key in row else "" for row in rows]


def _likeliest_name_key(rows: Sequence[Mapping[str, str]], keys: Sequence[str]) -> str | None:
    """A usual key for a name, or else the one ending in `name` that tells most features apart."""
    for key in _NAME_KEYS:
        if key in keys:
            return key

    def distinct_values(key: str) -> int:
        return len({row.get(key) for row in rows})

    return max((key for key in keys if key.endswith("name")), key=distinct_values, default=None)


def _from_osm(path: Path) -> Iterator[tuple[str, shapely.Geometry | None]]:
    with reading_osm(path):
        import osmium

        factory = osmium.geom.WKBFactory()
        areas = (
            osmium.FileProcessor(path)
            .with_areas(osmium.filter.KeyFilter("name"))
            .with_filter(osmium.filter.EntityFilter(osmium.osm.AREA))
            .with_filter(osmium.filter.KeyFilter(*_OSM_KEYS))
        )
        for area in areas:
            if not isinstance(area, osmium.osm.Area) or "name" not in area.tags:
                continue
            outer_rings, _ = area.num_rings()
            shape = shapely.from_wkb(factory.create_multipolygon(area)) if outer_rings else None
            yield area.tags["name"], shape
