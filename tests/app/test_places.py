import json
import os

import numpy as np
import pytest
from shapely import box

from app.places.tree import PlaceTree
from hereabouts_core import tiles
from hereabouts_core.limits import HOUR
from hereabouts_tools.files.place_files import read_places, read_tree
from hereabouts_tools.terminal import Failure
from tests.world import CAFE, NOON, command, stay


def write(path, *features, **members):
    listed = [{"type": "Feature", "properties": properties, "geometry": geometry} for properties, geometry in features]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": listed, **members}))
    return path


def polygon(*corners):
    return box(*corners).__geo_interface__


def path_at(tree, lat, lon, zoom=17):
    return tree.path(tree.region(tiles.locate([lat], [lon], zoom))[0])


def test_overlapping_layers_are_nested_by_what_holds_most_of_a_place():
    shapes = {
        "land": box(0, 0, 9, 9),
        "west": box(0, 0, 2, 4),
        "east": box(2, 0, 4, 4),
        "both": box(1.5, 1, 2.4, 2.5),
        "pier": box(-0.04, 1, 0.06, 1.1),
    }
    tree = PlaceTree.of(list(shapes), list(shapes.values()))
    assert [tree.path(place) for place in (3, 4)] == [["land", "both"], ["land", "west", "pier"]]


def test_a_cloak_belongs_to_the_deepest_place_that_covers_all_its_sample_points():
    tree = PlaceTree.of(["city", "park"], [box(-1, 51, 1, 52), box(-0.13, 51.505, -0.115, 51.52)])
    assert [path_at(tree, *CAFE, zoom) for zoom in (17, 12, 8)] == [["city", "park"], ["city"], []]


def test_bad_shapes_are_repaired_and_names_are_found(tmp_path):
    bow_tie = {"type": "Polygon", "coordinates": [[[0, 0], [2, 2], [2, 0], [0, 2], [0, 0]]]}
    features = [({"ward": 5}, bow_tie), (None, polygon(0, 0, 1, 1))]
    read = read_places(
        write(tmp_path / "wards.geojson", *features, ({}, None), ({}, {"type": "Point", "coordinates": [0, 0]}))
    )
    assert ([name for name, _ in read.places], read.repaired, read.skipped) == (["Ward 5", "wards 2"], 1, 2)
    assert read.places[0][1].area == 2
    parks = [({"OWNER_NAME": "City", "PARK_NAME": name}, bow_tie) for name in ("Bow", "Tie")]
    assert [name for name, _ in read_places(write(tmp_path / "parks.json", *parks)).places] == ["Bow", "Tie"]


def test_another_projection_is_refused_by_name_but_a_stale_label_is_not(tmp_path):
    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::27700"}}
    with pytest.raises(Failure, match="EPSG:27700"):
        read_places(write(tmp_path / "grid.json", ({}, polygon(530_000, 180_000, 531_000, 181_000)), crs=crs))
    assert len(read_places(write(tmp_path / "grid.json", ({}, polygon(0, 51, 1, 52)), crs=crs)).places) == 1


@pytest.mark.parametrize("content", ["", "[]", '{"type": "Polygon"}', '{"type": "Topology"}', "[" * 10**5])
def test_a_file_that_is_not_geojson_is_named(tmp_path, content):
    (tmp_path / "odd.json").write_text(content)
    with pytest.raises(Failure, match=r"^odd\.json: "):
        read_places(tmp_path / "odd.json")


def test_a_running_server_names_visits_once_places_are_loaded(world, tmp_path):
    people = world.people(3)
    for person in people:
        person.upload(stay(NOON - HOUR))
    world.release()
    assert people[0].visits()[0]["place"] == []
    env = os.environ | {"HEREABOUTS_APP_DATABASE_URL": world.urls["app"]}
    command(
        "places",
        "load",
        write(tmp_path / "parks.geojson", ({"name": "Green"}, polygon(-0.2, 51.5, -0.1, 51.6))),
        env=env,
    )
    command(
        "places",
        "load",
        tmp_path / "parks.geojson",
        write(tmp_path / "lands.geojson", ({"NAME": "Land"}, polygon(-5, 50, 2, 55))),
        env=env,
    )
    assert people[0].visits()[0]["place"] == ["Land", "Green"]
    (land,) = people[0].app.items("places")
    assert (land["children"], people[0].app.items("places", parent=land["id"])[0]["path"]) == (1, ["Land", "Green"])


def test_real_layers_name_real_spots(real_data):
    files = sorted((real_data / "places").iterdir())
    tree = read_tree([each for each in files if "tsinghua" not in each.name])
    assert path_at(tree, 40.7812, -73.9665)[-2:] == ["Manhattan", "Central Park"]
    zilker = path_at(tree, 30.2669, -97.7729)
    assert zilker[:3] == ["United States of America", "Texas", "Austin"]
    assert "Zilker" in zilker[-1]
    assert "Vaduz" in path_at(tree, 47.1410, 9.5215)
    assert np.all(tree.parent != np.arange(len(tree.parent)))
    with pytest.raises(Failure, match="EPSG:32649"):
        read_places(next(each for each in files if "tsinghua" in each.name))
