import gzip
import subprocess
import sys

import osmium
import pytest
import shapely
from osmium.osm import mutable

from hereabouts_tools.files.protected_kinds import protected_kind
from hereabouts_tools.files.protected_place_files import read_protected_places
from hereabouts_tools.terminal import Failure
from tests.app.test_places import polygon, write

POINT = {"type": "Point", "coordinates": [9.5, 47.1]}
CLINIC = {"amenity": "clinic"}
# Nodes 1 to 4 are the corners of a square, and 5 to 8 those of a smaller one inside it. There is no node 99.
CORNERS = [(0, 0), (4, 0), (4, 4), (0, 4), (1, 1), (2, 1), (2, 2), (1, 2)]
SQUARE = shapely.box(0, 0, 4, 4)


def write_pbf(path, nodes=(), ways=(), relations=()):
    """Ways are (node ids, tags) and relations (way ids, tags), each numbered from 1."""
    with osmium.SimpleWriter(path) as writer:
        for number, (location, tags) in enumerate([*((corner, {}) for corner in CORNERS), *nodes], 1):
            writer.add_node(mutable.Node(id=number, location=location, tags=tags))
        for number, (node_ids, tags) in enumerate(ways, 1):
            writer.add_way(mutable.Way(id=number, nodes=node_ids, tags=tags))
        for number, (way_ids, tags) in enumerate(relations, 1):
            members = [("w", way_id, "") for way_id in way_ids]
            writer.add_relation(mutable.Relation(id=number, members=members, tags={"type": "multipolygon"} | tags))
    return path


def failure_of(path):
    with pytest.raises(Failure) as caught:
        read_protected_places(path)
    message = str(caught.value)
    assert path.name in message
    assert "\n" not in message
    return message


@pytest.mark.parametrize(
    ("tags", "kind"),
    [
        ({"amenity": "hospital", "healthcare": "hospital"}, "hospital"),
        ({"healthcare": "midwife"}, "other healthcare"),
        ({"healthcare": "no"}, None),
        ({"amenity": "cafe; place_of_worship"}, "place of worship"),
        ({"amenity": "social_facility", "social_facility:for": "homeless;drug_addicted"}, "addiction service"),
        ({"amenity": "bar", "lgbtq": "primary"}, "LGBTQ venue"),
        ({"amenity": "bar", "lgbtq": "welcome"}, None),
        ({"amenity": "university"}, None),
        ({"amenity": "shelter"}, "shelter"),
        ({"amenity": "shelter", "shelter_type": "homeless"}, "shelter"),
        ({"amenity": "shelter", "shelter_type": "picnic_shelter"}, None),
        ({"amenity": "shelter", "public_transport": "platform"}, None),
        ({"amenity": "shelter", "shelter_type": "weather_shelter", "social_facility": "shelter"}, "shelter"),
    ],
)
def test_tags_give_the_kind(tags, kind):
    assert protected_kind(tags) == kind


def test_unnamed_nodes_ways_and_multipolygons_each_count_once(tmp_path):
    nodes = [((9.5, 47.1), CLINIC), ((9.6, 47.1), {"amenity": "cafe"})]
    ways = [
        ([1, 2, 3], {}),
        ([3, 4, 1], {}),
        ([5, 6, 7, 8, 5], {"amenity": "school"}),
        ([1, 2], {"amenity": "school"}),
        ([1, 2, 3, 4, 1], {"amenity": "university"}),
    ]
    read = read_protected_places(
        write_pbf(tmp_path / "town.osm.pbf", nodes, ways, [([1, 2, 3], {"amenity": "prison"})])
    )
    assert (read.layer, read.passed_over, read.without_shape) == ("town", 2, 0)
    assert read.counts_by_kind == {"school": 2, "clinic": 1, "prison": 1}
    yard = shapely.box(1, 1, 2, 2)
    expected = [shapely.Point(9.5, 47.1), yard, shapely.LineString(CORNERS[:2]), SQUARE.difference(yard)]
    assert shapely.equals(read.shapes, expected).all()


@pytest.mark.parametrize(
    ("ways", "relations", "expected"),
    [
        ([([99, 1, 2, 3, 4, 99], CLINIC)], [], SQUARE),
        ([([1, 99], CLINIC)], [], shapely.Point(0, 0)),
        ([([1, 2, 1], CLINIC)], [], shapely.LineString(CORNERS[:2])),
        (
            [([1, 3, 2, 4, 1], CLINIC)],
            [],
            shapely.from_wkt("MULTIPOLYGON (((0 0, 2 2, 0 4, 0 0)), ((4 0, 4 4, 2 2, 4 0)))"),
        ),
        ([([1, 2, 3, 4], {})], [([1, 99], CLINIC)], SQUARE),
        ([([1, 2, 3, 4], {}), ([5, 6, 7, 8, 5], {})], [([1, 2, 99], CLINIC)], SQUARE),
    ],
)
def test_an_outline_that_is_cut_or_broken_still_protects(tmp_path, ways, relations, expected):
    (shape,) = read_protected_places(write_pbf(tmp_path / "edge.osm.pbf", [], ways, relations)).shapes
    assert shape.is_valid
    assert shape.equals(expected)


def test_a_building_inside_a_site_is_no_hole_in_it(tmp_path):
    ways = [([1, 2, 3, 4, 1], {}), ([5, 6, 7, 8, 5], {})]
    path = write_pbf(tmp_path / "site.osm.pbf", [], ways, [([1, 2], {"type": "site"} | CLINIC)])
    (shape,) = read_protected_places(path).shapes
    assert shape.equals(SQUARE)


def test_places_with_no_position_are_counted_apart(tmp_path):
    pbf = write_pbf(tmp_path / "a.osm.pbf", [((1, 1), CLINIC)], [([98, 99], CLINIC), ([], CLINIC)], [([99], CLINIC)])
    empty = {"type": "Polygon", "coordinates": []}
    geojson = write(tmp_path / "a.geojson", (CLINIC, POINT), (CLINIC, None), ({}, None), ({}, empty))
    for path in (pbf, geojson):
        read = read_protected_places(path)
        assert (read.counts_by_kind, read.passed_over, read.without_shape) == ({"clinic": 1}, 0, 3)


def test_geojson_counts_all_but_ordinary_openstreetmap_features(tmp_path):
    own = [None, {"name": "Refuge"}, {"building": "Block A"}, {"amenity": None, "tags": ["a"]}, {"emergency": "no"}]
    clinics = [CLINIC, {"tags": CLINIC}, {"building": "yes", "other_tags": '"level"=>"1","healthcare"=>"clinic"'}]
    ordinary = [{"amenity": "cafe"}, {"tags": {"highway": "path"}}, {"building": "yes", "name": "Mill"}]
    plain = write(tmp_path / "sites.geojson", *((properties, POINT) for properties in own + clinics + ordinary))
    zipped = tmp_path / "sites.geojson.gz"
    zipped.write_bytes(gzip.compress(plain.read_bytes()))
    read = read_protected_places(plain)
    assert (read.layer, read.counts_by_kind, read.passed_over) == ("sites", {"own list": 5, "clinic": 3}, 3)
    assert read_protected_places(zipped) == read


def test_geojson_shapes_come_out_valid_and_flat(tmp_path):
    bow_tie = {"type": "Polygon", "coordinates": [[[0, 0], [2, 2], [2, 0], [0, 2], [0, 0]]]}
    collapsed = {"type": "Polygon", "coordinates": [[[0, 0], [1, 0], [1, 0], [0, 0]]]}
    with_height = {"type": "Point", "coordinates": [9.5, 47.1, 450]}
    path = write(tmp_path / "odd.json", ({}, bow_tie), ({}, collapsed), ({}, with_height))
    shapes = read_protected_places(path).shapes
    assert shapely.is_valid(shapes).all()
    assert (shapes[0].area, shapes[1].bounds, shapes[2].wkt) == (2, (0, 0, 1, 0), "POINT (9.5 47.1)")


def test_a_file_with_nothing_to_protect_says_why(tmp_path):
    assert "no features" in failure_of(write(tmp_path / "empty.json"))
    assert "no shape: 1" in failure_of(write(tmp_path / "names.json", ({"name": "Refuge"}, None)))
    assert "no protected kind: 1" in failure_of(write(tmp_path / "cafes.json", ({"amenity": "cafe"}, POINT)))
    assert "no protected kind: 1" in failure_of(write_pbf(tmp_path / "cafes.osm.pbf", [((1, 1), {"amenity": "cafe"})]))


def test_another_projection_is_refused_by_name(tmp_path):
    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::27700"}}
    path = write(tmp_path / "grid.json", ({}, polygon(530_000, 180_000, 531_000, 181_000)), crs=crs)
    assert "EPSG:27700" in failure_of(path)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("list.json", b"name,lat,lon"),
        ("line.json", b'{"type": "LineString", "coordinates": [[0, 0]]}'),
        ("plain.json.gz", b"{}"),
        ("cut.json.gz", gzip.compress(b"{}", mtime=0)[:-6]),
        ("garbled.json.gz", gzip.compress(b"{}", mtime=0)[:10] + b"\xff" * 20),
        ("page.osm.pbf", b"<html>"),
        ("empty.osm.pbf", b""),
    ],
)
def test_a_file_that_cannot_be_read_is_named(tmp_path, name, content):
    assert "No such file" in failure_of(tmp_path / name)
    (tmp_path / name).write_bytes(content)
    assert "that can be read" in failure_of(tmp_path / name)


def test_the_reader_loads_nothing_of_the_app_server():
    script = "import sys, hereabouts_tools.files.protected_place_files; sys.exit('app' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_a_real_extract_protects_its_hospital_and_not_its_harbour(real_data):
    shapes = read_protected_places(real_data / "places" / "monaco.osm.pbf").shapes
    assert shapely.is_valid(shapes).all()
    assert shapely.dwithin(shapes, shapely.Point(7.4107, 43.7297), 0.0003).any()
    assert not shapely.dwithin(shapes, shapely.Point(7.4250, 43.7350), 0.0003).any()
