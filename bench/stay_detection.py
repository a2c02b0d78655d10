"""Stay detection beside trackintel, for speed and agreement.

python bench/stay_detection.py GEOLIFE.csv.gz
"""

import sys
import time
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import trackintel
from geopandas import GeoDataFrame, points_from_xy

from hereabouts_core.limits import MINUTE
from hereabouts_core.stays import THRESHOLDS, as_fixes, find_stays


def best_of(runs, work):
    times = []
    for _ in range(runs):
        began, result = time.perf_counter(), work()
        times.append(time.perf_counter() - began)
    return min(times), result


def seconds(column):
    return column.dt.as_unit("s").astype("int64").to_numpy()


def covered(starts, ends, origin, length):
    change = np.zeros(length + 1, dtype=np.int8)
    np.add.at(change, starts - origin, 1)
    np.add.at(change, ends - origin, -1)
    return np.cumsum(change) > 0


def main(path):
    table = pd.read_csv(path).rename(columns={"uid": "user_id", "lng": "lon"})
    table["tracked_at"] = pd.to_datetime(table["datetime"], utc=True)
    table["time"] = seconds(table["tracked_at"])
    theirs_in = trackintel.Positionfixes(GeoDataFrame(table, geometry=points_from_xy(table.lon, table.lat), crs=4326))
    tracks = {
        user: (rows.time.to_numpy(), rows.lat.to_numpy(), rows.lon.to_numpy())
        for user, rows in table.groupby("user_id")
    }
    origin, length = table.time.min(), table.time.max() - table.time.min() + 1
    # trackintel has no limit on how far off a phone may wake, and no allowance for drift.
    alike = replace(THRESHOLDS, nearby=np.inf, excursion=0)
    for name, ours in {
        "like settings, 15 min silence": replace(alike, silence=15 * MINUTE),
        "like settings, 24 h silence": alike,
        "our defaults, 24 h silence": THRESHOLDS,
    }.items():
        settings = {
            "dist_threshold": 100,
            "time_threshold": 5,
            "gap_threshold": ours.silence / 60,
            "include_last": True,
        }
        their_time, (_, theirs) = best_of(2, lambda settings=settings: theirs_in.generate_staypoints(**settings))
        our_time, found = best_of(
            5, lambda ours=ours: {u: find_stays(as_fixes(*t), thresholds=ours) for u, t in tracks.items()}
        )
        print(f"{name}: {len(table) / our_time:,.0f} fixes/s, {their_time / our_time:.1f}x trackintel's speed")
        # trackintel throws away a stay that ends in a silence, however long it had lasted.
        for label, keep_those in (("all stays", True), ("without ours that end in a silence", False)):
            both = either = 0
            for user, rows in theirs.groupby("user_id"):
                times, mine = tracks[user][0], found[user]
                before_silence = times[:-1][np.diff(times) > ours.silence]
                kept = keep_those | ~np.isin(mine.left, before_silence)
                a = covered(seconds(rows.started_at), seconds(rows.finished_at), origin, length)
                b = covered(mine.arrived[kept], mine.left[kept], origin, length)
                both, either = both + (a & b).sum(), either + (a | b).sum()
            print(f"  {label}: both assign {both / either:.1%} of the time that either does")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(sys.argv[1])
