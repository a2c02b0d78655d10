"""For how many people the cloaks show a home, judged from their true check-ins.

It finds homes its own way, and not with the anonymizer's function, so that it can catch that function's misses.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from anonymizer import spots
from app import graphs
from app.ties.scoring.evidence import Evidence
from hereabouts_core import tiles
from hereabouts_core.limits import DAY, FINEST_ZOOM, HOUR, SENSITIVE_ZOOM
from hereabouts_tools.files.formats import Checkins
from hereabouts_tools.terminal import Failure

AT_HOME_M = 100  # the radius of a stay
FEWEST_NIGHTS = 3  # one or two could be a trip

_NIGHT_BEGINS = 23 * HOUR  # in solar time
_NIGHT_LENGTH = 6 * HOUR
_HOME_ZOOM = 18  # nights are counted in tiles of at most 150 m
_SMALL_ZOOMS = range(SENSITIVE_ZOOM + 1, FINEST_ZOOM + 1)


@dataclass(frozen=True)
class HomeAudit:
    people_with_a_home: int
    """Those with check-ins at one spot on three nights or more. Their home is the spot with the most."""
    home_in_a_small_tile: int
    """Those who have a visit of zoom 15 or finer whose tile and window hold a stay of theirs at home."""
    home_in_their_top_small_tile: int
    """Those of them for whom that tile is the most frequent among their small ones."""


def audit_homes(checkins: Checkins, numbers: Mapping[str, int], evidence: Evidence) -> HomeAudit:
    """`numbers` gives each user's row in the evidence."""
    person_of_owner = np.array([numbers.get(user_id, -1) for user_id in checkins.ids], dtype=np.int64)
    person = person_of_owner[checkins.person]
    if evidence.visits.nnz and not (person >= 0).any():
        raise Failure("the check-ins and the visits have no user_id in common")
    stays = pl.DataFrame(
        {
            "owner": checkins.person,  # their number in the check-ins
            "person": person,  # their number in the evidence, or -1
            "arrived": checkins.arrived,
            "left": checkins.left,
            "lat": checkins.lat,
            "lon": checkins.lon,
        }
    )
    homes = _homes(stays)
    small_visits = _small_visits(evidence)
    showing = _visits_with_a_stay(small_visits, _at_home(stays, homes)).select("person", "tile").unique()
    top_tiles = (
        small_visits.group_by("person", "tile").len().filter(pl.col("len") == pl.col("len").max().over("person"))
    )
    return HomeAudit(
        people_with_a_home=len(homes),
        home_in_a_small_tile=showing["person"].n_unique(),
        home_in_their_top_small_tile=showing.join(top_tiles, on=["person", "tile"])["person"].n_unique(),
    )


def _homes(stays: pl.DataFrame) -> pl.DataFrame:
    """Each owner's `home_lat` and `home_lon`. Of spots with as many nights, the one where they stayed longest."""
    solar_offset = (pl.col("lon") * DAY / 360).cast(pl.Int64)
    since_night_began = pl.col("arrived") + solar_offset - _NIGHT_BEGINS
    length = pl.col("left") - pl.col("arrived")
    begins_at_night = since_night_began % DAY < _NIGHT_LENGTH
    lasts_into_the_night = since_night_began % DAY + length >= DAY
    nights = stays.filter(begins_at_night | lasts_into_the_night).with_columns(
        night=(since_night_began + length) // DAY
    )
    nights = nights.with_columns(spot=tiles.locate(nights["lat"].to_numpy(), nights["lon"].to_numpy(), _HOME_ZOOM))
    by_spot = nights.group_by("owner", "spot").agg(
        nights=pl.col("night").n_unique(),
        seconds=length.sum(),
        home_lat=pl.col("lat").median(),
        home_lon=pl.col("lon").median(),
    )
    best_first = by_spot.filter(pl.col("nights") >= FEWEST_NIGHTS).sort("nights", "seconds", "spot", descending=True)
    return best_first.unique("owner", keep="first").select("owner", "home_lat", "home_lon")


def _at_home(stays: pl.DataFrame, homes: pl.DataFrame) -> pl.DataFrame:
    stays = stays.join(homes, on="owner")
    here = spots.points(stays["lat"].to_numpy(), stays["lon"].to_numpy())
    home = spots.points(stays["home_lat"].to_numpy(), stays["home_lon"].to_numpy())
    return stays.filter(spots.within(AT_HOME_M, here, home))


def _small_visits(evidence: Evidence) -> pl.DataFrame:
    cloak = evidence.visits.indices
    visits = pl.DataFrame(
        {
            "person": graphs.row_numbers(evidence.visits),
            "tile": evidence.tile[cloak],
            "start": evidence.start[cloak],
            "end": evidence.end[cloak],
        }
    )
    return visits.filter(tiles.zoom_of(evidence.tile)[cloak] > SENSITIVE_ZOOM)


def _visits_with_a_stay(visits: pl.DataFrame, stays: pl.DataFrame) -> pl.DataFrame:
    """The visits whose tile and window hold one of their owner's stays."""
    finest = tiles.locate(stays["lat"].to_numpy(), stays["lon"].to_numpy())
    in_each_tile = pl.concat(stays.with_columns(tile=tiles.ancestor(finest, zoom)) for zoom in _SMALL_ZOOMS)
    # One person's stays do not overlap, so if any lies within a window, the first to begin in it does.
    with_first_stay = visits.sort("start").join_asof(
        in_each_tile.sort("arrived"),
        left_on="start",
        right_on="arrived",
        by=["person", "tile"],
        strategy="forward",
        check_sortedness=False,
    )
    return with_first_stay.filter(pl.col("arrived") < pl.col("end"), pl.col("left") <= pl.col("end"))
