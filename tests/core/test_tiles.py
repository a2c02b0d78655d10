import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hereabouts_core import grid, ladder, tiles
from hereabouts_core.limits import DAY, HOUR, MAX_LATITUDE, WEEK
from tests.world import CAFE, NOON, rfc3339

latitudes, longitudes = st.floats(-MAX_LATITUDE, MAX_LATITUDE), st.floats(-180, 180)


def test_tiles_are_numbered_as_on_any_web_map():
    assert [int(each[0]) for each in tiles.unpack(tiles.locate([52.5163], [13.3777]))] == [17, 70406, 42987]


@given(latitudes, longitudes, st.integers(8, 17))
def test_a_position_lies_in_its_tile_at_every_zoom(lat, lon, zoom):
    finest = tiles.locate([lat], [lon])
    tile = tiles.ancestor(finest, zoom)
    south, west, north, east = tiles.bounds(tile)
    assert south - 1e-9 <= lat <= north + 1e-9
    assert west - 1e-9 <= lon <= east + 1e-9
    assert tiles.pack(*tiles.unpack(tile)) == tile
    first, last = tiles.finest_range(tile)
    assert first <= finest <= last


@given(latitudes, longitudes, st.integers(NOON, NOON + WEEK), st.integers(0, 2 * DAY))
def test_windows_cover_the_stay_and_nest(lat, lon, arrived, length):
    origin, inner = grid.origin(tiles.locate([lat], [lon])), (arrived, arrived + length)
    for rung in sorted(ladder.LADDER, key=lambda rung: rung.step):
        start, end = grid.window(origin, np.array([arrived]), np.array([arrived + length]), rung.step)
        assert start <= inner[0] <= inner[1] <= end
        assert start % HOUR == end % HOUR == 0
        inner = start, end


@pytest.mark.parametrize(
    ("place", "begins"), [(CAFE, "2026-06-01T04:00:00Z"), ((35.68, 139.77), "2026-05-31T19:00:00Z")]
)
def test_a_week_starts_early_on_monday_local_time(place, begins):
    start, _ = grid.window(grid.origin(tiles.locate(*place)), NOON, NOON, WEEK)
    assert rfc3339(int(start)) == begins


@pytest.mark.parametrize(
    "rungs", [[], [(18, HOUR)], [(7, HOUR)], [(17, 60)], [(17, 2 * WEEK)], [(17, DAY), (16, 84 * HOUR)]]
)
def test_an_unsafe_ladder_is_refused(rungs):
    with pytest.raises(ValueError, match=r"ladder|step"):
        ladder.check([ladder.Rung(*rung) for rung in rungs])
