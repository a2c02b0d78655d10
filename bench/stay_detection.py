"""Stay detection beside trackintel, for speed and agreement: `python -m bench.stay_detection GEOLIFE.csv.gz`."""

import sys
import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import trackintel
from geopandas import GeoDataFrame, points_from_xy

from bench.timing import seconds
from hereabouts_core.arrays import Bools, Ints
from hereabouts_core.limits import MINUTE
from hereabouts_core.stays import THRESHOLDS, Fixes, Found, Thresholds, as_fixes, find_stays

# trackintel has no limit on how far off a phone may wake, and no allowance for drift.
_ALIKE = replace(THRESHOLDS, nearby=np.inf, excursion=0)
_SETTINGS = {
    "like settings, 15 min silence": replace(_ALIKE, silence=15 * MINUTE),
    "like settings, 24 h silence": _ALIKE,
    "our defaults, 24 h silence": THRESHOLDS,
}


def main(path: str) -> None:
    table = pd.read_csv(path).rename(columns={"uid": "user_id", "lng": "lon"})
    table["tracked_at"] = pd.to_datetime(table["datetime"], utc=True)
    positions = trackintel.Positionfixes(GeoDataFrame(table, geometry=points_from_xy(table.lon, table.lat), crs=4326))
    tracks = {user: as_fixes(_epoch(rows.tracked_at), rows.lat, rows.lon) for user, rows in table.groupby("user_id")}
    for name, limits in _SETTINGS.items():
        options = {"dist_threshold": 100, "time_threshold": 5, "gap_threshold": limits.silence / 60}
        theirs = partial(positions.generate_staypoints, **options, include_last=True)
        ours = partial(_find, tracks, limits)
        our_time, their_time = seconds(ours, 5), seconds(theirs, 3)
        print(f"{name}: {len(table) / our_time:,.0f} fixes/s, {their_time / our_time:.1f}x trackintel's speed")
        # trackintel throws away a stay that ends in a silence, however long it had lasted.
        for label, silence in (("all stays", np.inf), ("without ours that end in a silence", limits.silence)):
            share = _agreement(tracks, ours(), theirs()[1], silence)
            print(f"  {label}: both assign {share:.1%} of the time that either does")


def _find(tracks: dict[object, Fixes], limits: Thresholds) -> dict[object, Found]:
    return {user: find_stays(track, thresholds=limits) for user, track in tracks.items()}


def _agreement(tracks: dict[object, Fixes], found: dict[object, Found], theirs: pd.DataFrame, silence: float) -> float:
    both = either = 0
    for user, rows in theirs.groupby("user_id"):
        times, mine = tracks[user]["time"], found[user]
        kept = ~np.isin(mine.left, times[:-1][np.diff(times) > silence])
        a = _covered(_epoch(rows.started_at), _epoch(rows.finished_at), times)
        b = _covered(mine.arrived[kept], mine.left[kept], times)
        both, either = both + (a & b).sum(), either + (a | b).sum()
    return both / either


def _covered(starts: Ints, ends: Ints, times: Ints) -> Bools:
    change = np.zeros(np.ptp(times) + 2, dtype=np.int8)
    np.add.at(change, starts - times.min(), 1)
    np.add.at(change, ends - times.min(), -1)
    return np.cumsum(change) > 0


def _epoch(column: pd.Series) -> Ints:
    return column.dt.as_unit("s").astype("int64").to_numpy()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(sys.argv[1])
