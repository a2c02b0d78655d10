"""`hereabouts cloak`: the anonymizer's admission and climb, on a file."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from anonymizer.admission import Verdict, judge_each, judge_together, refusals
from anonymizer.cloaking import Cloaks, Stays, climb_by_area, starting_zoom
from hereabouts_core import tiles
from hereabouts_core.arrays import Ints, parts
from hereabouts_core.columns import Hints
from hereabouts_core.ladder import LADDER
from hereabouts_core.limits import LATEST_TIME, LONGEST_STAY
from hereabouts_infra.parallel import Runner, on_cores
from hereabouts_tools.formats import Checkins, Visits, read_checkins, write_visits

_ROWS_A_PART = 100_000


@dataclass(frozen=True)
class Counts:
    checkins: int
    released: int
    repeated: int
    refused: Counter[str]
    rows_written: int

    @property
    def no_crowd(self) -> int:
        return self.checkins - self.released - self.repeated - self.refused.total()

    def facts(self) -> dict[str, object]:
        return {**vars(self), "no_crowd": self.no_crowd}

    def sentence(self) -> str:
        rest = {"found no crowd": self.no_crowd, "repeated another row": self.repeated}
        rest |= {f"refused ({reason.replace('_', ' ')})": count for reason, count in self.refused.items()}
        others = "".join(f"; {count:,} {what}" for what, count in rest.items() if count)
        return f"Released {self.released:,} of {self.checkins:,} check-ins as {self.rows_written:,} visits{others}."


def admit(checkins: Checkins) -> tuple[Stays, Ints]:
    """The stays that take part, and a verdict on each check-in."""
    person, arrived, left = checkins.person, checkins.arrived, checkins.left
    verdicts, tile = np.empty((2, len(person)), dtype=np.int64)

    def judge(rows: Ints) -> None:
        lat, lon = checkins.lat[rows], checkins.lon[rows]
        verdicts[rows] = alone = judge_each(arrived[rows], left[rows], lat, lon, LATEST_TIME - LONGEST_STAY)
        tile[rows] = tiles.locate(lat, lon)
        rows = rows[alone == Verdict.ADMITTED]
        held = np.zeros(len(rows), dtype=bool)
        verdicts[rows] = judge_together(person[rows], arrived[rows], left[rows], tile[rows], held)

    # By person, and before the split by area: someone's stays in two areas must not overlap either.
    list(on_cores(judge, parts(person, _ROWS_A_PART)))
    rows = np.flatnonzero(verdicts == Verdict.ADMITTED)
    zoom = starting_zoom(arrived[rows], left[rows])
    return Stays(person[rows], arrived[rows], left[rows], tile[rows], checkins.k[rows], zoom), verdicts


def as_visits(checkins: Checkins, stays: Stays, cloaks: Cloaks) -> Visits:
    return Visits(checkins.ids, stays.person[cloaks.stay], cloaks.tile, cloaks.start, cloaks.end)


def cloak_file(source: Path, out: Path, k: int, hints: Hints, run: Runner = on_cores) -> Counts:
    checkins = read_checkins(source, hints, k)
    stays, verdicts = admit(checkins)
    cloaks = climb_by_area(stays, LADDER, run)
    written = write_visits(as_visits(checkins, stays, cloaks), out)
    repeated = int((verdicts == Verdict.REPEATED).sum())
    return Counts(len(verdicts), len(cloaks.stay), repeated, refusals(verdicts), written)
