"""Protected places from GeoJSON and OpenStreetMap files.

A place that is missed goes unprotected, so whatever is doubtful or damaged is kept if it has any position at all.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import shapely

from hereabouts_tools.files import map_files
from hereabouts_tools.files.protected_kinds import FEATURE_KEYS, PROTECTED_KEYS, protected_kind
from hereabouts_tools.terminal import Failure

if TYPE_CHECKING:
    from osmium.osm import Way

OWN_LIST = "own list"
"""The kind of a GeoJSON feature that has no OpenStreetMap tags."""

# OpenStreetMap writes `building=apartments`. An operator's own column, such as `"building": "Block A"`, is no tag.
_OSM_VALUE = re.compile(r"[a-z][a-z0-9_:-]*(; ?[a-z0-9_:-]+)*")
# ogr2ogr puts the tags that have no column into the property `other_tags`, as "key"=>"value","key"=>"value".
_OTHER_TAG = re.compile(r'"([^"]+)"=>"([^"]*)"')


@dataclass(frozen=True)
class ProtectedPlaceFile:
    layer: str
    shapes: list[shapely.Geometry]
    """One for each place, so it may have several parts. Valid, 2-D, in degrees of longitude and latitude."""
    counts_by_kind: dict[str, int]
    """Most frequent first."""
    passed_over: int
    """Features whose OpenStreetMap tags are all ordinary."""
    without_shape: int
    """Places that should be protected, but for which the file gives no point, line or polygon."""


class _Candidate(NamedTuple):
    kind: str | None
    """None if it is not protected."""
    shape: shapely.Geometry | None = None


class _Relation(NamedTuple):
    kind: str
    way_ids: list[int]
    is_multipolygon: bool


def read_protected_places(path: Path) -> ProtectedPlaceFile:
    candidates = _from_osm(path) if map_files.is_osm(path) else _from_geojson(path)
    shapes = []
    counts = Counter[str]()
    passed_over = 0
    without_shape = 0
    for kind, shape in candidates:
        if kind is None:
            passed_over += 1
        elif shape is None or shapely.is_empty(shape):
            without_shape += 1
        else:
            shapes.append(_valid(shapely.force_2d(shape)))
            counts[kind] += 1
    if not shapes:
        raise Failure(f"{path.name}: it holds no protected places ({_why_none(passed_over, without_shape)})")
    return ProtectedPlaceFile(
        map_files.layer_name(path), shapes, dict(counts.most_common()), passed_over, without_shape
    )


def _why_none(passed_over: int, without_shape: int) -> str:
    if without_shape:
        return f"features that would count but have no shape: {without_shape:,}"
    if passed_over:
        return f"features whose OpenStreetMap tags are of no protected kind: {passed_over:,}"
    return "it has no features"


def _valid(shape: shapely.Geometry) -> shapely.Geometry:
    """A polygon that has collapsed is kept as the line or the point that it is."""
    if shapely.is_valid(shape):
        return shape
    return shapely.make_valid(shape, method="structure", keep_collapsed=True)


def _from_geojson(path: Path) -> Iterator[_Candidate]:
    for feature in map_files.read_geojson(path):
        tags = _tags_among(feature.properties)
        kind = protected_kind(tags)
        if kind is None and not _says_what_it_is(tags):
            kind = OWN_LIST
        yield _Candidate(kind, feature.shape)


def _tags_among(properties: Mapping[str, Any]) -> dict[str, str]:
    """Exports put tags at the top of the properties, under `tags`, or in `other_tags`."""
    sources = [properties]
    if isinstance(properties.get("tags"), dict):
        sources.append(properties["tags"])
    if isinstance(properties.get("other_tags"), str):
        sources.append(dict(_OTHER_TAG.findall(properties["other_tags"])))
    return {key: value for source in sources for key, value in source.items() if isinstance(value, str)}


def _says_what_it_is(tags: Mapping[str, str]) -> bool:
    values = [tags[key] for key in FEATURE_KEYS if key in tags]
    return any(value != "no" and _OSM_VALUE.fullmatch(value) for value in values)


def _from_osm(path: Path) -> Iterator[_Candidate]:
    """Areas are put together here, since osmium drops any that is broken or that an extract's edge cuts."""
    with map_files.reading_osm(path):
        import osmium

        relations = []
        tagged = osmium.filter.KeyFilter(*FEATURE_KEYS, *PROTECTED_KEYS)
        for item in osmium.FileProcessor(path).with_locations().with_filter(tagged):
            kind = protected_kind(dict(item.tags))
            if kind is None:
                yield _Candidate(None)
            elif isinstance(item, osmium.osm.Node) and item.location.valid():
                yield _Candidate(kind, shapely.Point(item.lon, item.lat))
            elif isinstance(item, osmium.osm.Way):
                yield _Candidate(kind, _way_shape(item))
            elif isinstance(item, osmium.osm.Relation):
                way_ids = [member.ref for member in item.members if member.type == "w"]
                relations.append(_Relation(kind, way_ids, item.tags.get("type") == "multipolygon"))
            else:
                yield _Candidate(kind)

        lines = _lines_by_id(path, {way_id for relation in relations for way_id in relation.way_ids})
        for relation in relations:
            yield _Candidate(relation.kind, _relation_shape(relation, lines))


def _lines_by_id(path: Path, way_ids: set[int]) -> dict[int, shapely.Geometry]:
    """A file lists its relations after their ways, so these take a second reading."""
    import osmium

    if not way_ids:
        return {}
    ways = osmium.FileProcessor(path).with_locations().with_filter(osmium.filter.EntityFilter(osmium.osm.WAY))
    return {way.id: _line(way) for way in ways if way.id in way_ids and isinstance(way, osmium.osm.Way)}


def _line(way: "Way") -> shapely.Geometry:
    """Through those of the way's nodes that the file holds."""
    points = [(node.lon, node.lat) for node in way.nodes if node.location.valid()]
    if len(set(points)) == 1:
        return shapely.Point(points[0])
    return shapely.LineString(points)


def _way_shape(way: "Way") -> shapely.Geometry:
    line = _line(way)
    if shapely.is_empty(line) or not way.is_closed():
        return line
    return _enclosed_by([line])


def _relation_shape(relation: _Relation, lines_by_id: Mapping[int, shapely.Geometry]) -> shapely.Geometry:
    """A multipolygon's ways form its outline. Those of another relation, such as a site, each stand alone."""
    lines = [lines_by_id[way_id] for way_id in relation.way_ids if way_id in lines_by_id]
    if relation.is_multipolygon:
        return _enclosed_by(lines)
    return shapely.union_all([_enclosed_by([line]) if shapely.is_closed(line) else line for line in lines])


def _enclosed_by(lines: Sequence[shapely.Geometry]) -> shapely.Geometry:
    """The area inside the rings that the lines form. Lines that close no ring count with all that lies between them."""
    outline = shapely.union_all(lines)
    area = shapely.build_area(outline)
    if area.is_empty:
        return outline.convex_hull
    return area.union(outline.difference(area).convex_hull)
