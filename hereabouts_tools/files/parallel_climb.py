"""The anonymizer's climb, split into parts that run on several cores or on a cluster."""

from functools import partial

import numpy as np

from anonymizer.cloaking import Cloaks, Stays, climb
from hereabouts_core import grid, tiles
from hereabouts_core.arrays import parts
from hereabouts_core.ladder import Ladder
from hereabouts_infra.runtime.parallel import Runner, on_cores

_STAYS_A_PART = 100_000
_AREA_STRIDE = 7919
"""Any large prime would do: it spreads neighbouring areas and weeks over the parts."""


def climb_by_area(stays: Stays, ladder: Ladder, run: Runner = on_cores) -> Cloaks:
    """The same cloaks as `climb` gives, worked out in parts. No cloak holds stays of two areas or two weeks."""
    area = tiles.area_of(stays.tile)
    week = grid.week_of(stays.tile, stays.arrived)
    rows_by_part = parts(area * _AREA_STRIDE + week, _STAYS_A_PART)
    by_part = list(run(partial(climb, ladder=ladder), (stays.take(rows) for rows in rows_by_part)))
    return Cloaks(
        stay=np.concatenate([rows[cloaks.stay] for rows, cloaks in zip(rows_by_part, by_part, strict=True)]),
        tile=np.concatenate([cloaks.tile for cloaks in by_part]),
        start=np.concatenate([cloaks.start for cloaks in by_part]),
        end=np.concatenate([cloaks.end for cloaks in by_part]),
    )
