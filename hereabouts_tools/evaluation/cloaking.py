"""The crowd rule beside the classic cloaking methods, each at its best setting."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from anonymizer.cloaking import Stays, climb
from hereabouts_core import tiles
from hereabouts_core.ladder import LADDER, Ladder, rungs
from hereabouts_core.limits import AREA_ZOOM, DAY, FINEST_ZOOM, HOUR, WEEK
from hereabouts_tools.evaluation import cloaking_peers, replay
from hereabouts_tools.evaluation.cloaking_peers import Boxes
from hereabouts_tools.evaluation.datasets import Dataset

_WINDOWS = {
    "1 hour": HOUR,
    "4 hours": 4 * HOUR,
    "8 hours": 8 * HOUR,
    "1 day": DAY,
    "half a week": WEEK // 2,
    "1 week": WEEK,  # the longest that our ladder may use
}
_RELEASE_MARGIN = 0.05
"""A baseline may release this much less of the check-ins than we do, and still count as releasing as much."""

Row = dict[str, Any]


class _Figures(NamedTuple):
    released: float
    under_k: float
    median_km2_hours: float


def _interval_cloak(stays: Stays, ladder: Ladder) -> Boxes:
    return Boxes.of(cloaking_peers.interval_cloak(stays, ladder))


_BASELINES: dict[str, dict[str, Callable[[Stays], Boxes]]] = {
    "Interval Cloak": {
        **{
            name: partial(_interval_cloak, ladder=rungs(step, FINEST_ZOOM, AREA_ZOOM))
            for name, step in _WINDOWS.items()
        },
        "our ladder": partial(_interval_cloak, ladder=LADDER),
    },
    "Hilbert Cloak": {name: partial(cloaking_peers.hilbert_cloak, step=step) for name, step in _WINDOWS.items()},
    "Hilbert Cloak by stay": {
        name: partial(cloaking_peers.hilbert_cloak_by_stay, step=step) for name, step in _WINDOWS.items()
    },
}


def evaluate(data: Dataset, k: int, seeds: range) -> dict[str, list[Row]]:
    """With one k for all, and with mixed k as the mean over a draw for each seed."""
    one_k, one_k_settings = _compare(data, k, seeds[:1])
    mixed_k, mixed_k_settings = _compare(data, None, seeds)
    return {
        "one_k": one_k,
        "mixed_k": mixed_k,
        "one_k_at_every_setting": one_k_settings,
        "mixed_k_at_every_setting": mixed_k_settings,
    }


def best_setting(rows: Sequence[Row], our_share: float) -> Row:
    """The smallest cloaks among the settings that release about as much as we do, or else the most released."""
    enough = min(our_share - _RELEASE_MARGIN, max(row["released"] for row in rows))
    return min((row for row in rows if row["released"] >= enough), key=lambda row: row["median_km2_hours"])


def _compare(data: Dataset, k: int | None, seeds: range) -> tuple[list[Row], list[Row]]:
    """Our rows with each baseline's best, and the baselines' rows at every setting."""
    protected = [data.stays(seed, k) for seed in seeds]
    unprotected = [data.unprotected_stays(seed, k) for seed in seeds]
    exact = data.exact_stays()

    def row(method: str, setting: str, draws: list[Stays], cloak: Callable[[Stays], Boxes]) -> Row:
        figures = [_measure(stays, cloak(stays), sent=len(data.checkins.k)) for stays in draws]
        means = dict(zip(_Figures._fields, np.mean(figures, axis=0).tolist(), strict=True))
        return {"method": method, "setting": setting, **means}

    scheduled = row("Hereabouts", "day by day", protected, lambda stays: Boxes.of(replay.day_by_day(exact, stays.k)))
    headline = [
        scheduled,
        row("Hereabouts", "a whole history at once", protected, _crowd_rule),
        row("the crowd rule alone", "no own places", unprotected, _crowd_rule),
    ]
    every_setting = []
    for method, settings in _BASELINES.items():
        rows = [row(method, setting, unprotected, cloak) for setting, cloak in settings.items()]
        headline.append(best_setting(rows, scheduled["released"]))
        every_setting += rows
    return headline, every_setting


def _crowd_rule(stays: Stays) -> Boxes:
    return Boxes.of(climb(stays, LADDER))


def _measure(stays: Stays, boxes: Boxes, sent: int) -> _Figures:
    if not len(boxes.stay):
        return _Figures(released=0.0, under_k=0.0, median_km2_hours=0.0)
    north_west = tiles.bounds(boxes.north_west)
    south_east = tiles.bounds(boxes.south_east)
    bounds = tiles.Bounds(south=south_east.south, west=north_west.west, north=north_west.north, east=south_east.east)
    km2_hours = tiles.square_km(bounds) * (boxes.end - boxes.start) / HOUR
    owner = stays.person[boxes.stay]
    crowd = cloaking_peers.people_sharing(owner, boxes.north_west, boxes.south_east, boxes.start, boxes.end)
    return _Figures(
        released=len(boxes.stay) / sent,
        under_k=float(np.mean(crowd < stays.k[boxes.stay])),
        median_km2_hours=float(np.median(km2_hours)),
    )
