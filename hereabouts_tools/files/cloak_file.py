"""`hereabouts cloak`: the anonymizer's admission and climb, on a file."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from anonymizer.admission import Verdict, judge_each, judge_together, refusals
from anonymizer.cloaking import Cloaks, Stays
from anonymizer.own_places import ExactStays, recognise
from client_sdk.tables import Hints
from hereabouts_core import tiles
from hereabouts_core.arrays import Bools, Ints, parts
from hereabouts_core.ladder import LADDER
from hereabouts_core.limits import LATEST_TIME, LONGEST_STAY
from hereabouts_infra.runtime.parallel import Runner, on_cores
from hereabouts_tools.files.formats import Checkins, Visits, read_checkins, write_visits
from hereabouts_tools.files.parallel_climb import climb_by_area

_ROWS_A_PART = 100_000  # the work that one core takes at a time


@dataclass(frozen=True)
class Counts:
    """What became of the check-ins."""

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
        outcomes = {"found no crowd": self.no_crowd, "repeated another row": self.repeated}
        for reason, count in self.refused.items():
            outcomes[f"refused ({reason.replace('_', ' ')})"] = count
        others = "".join(f"; {count:,} {outcome}" for outcome, count in outcomes.items() if count)
        return f"Released {self.released:,} of {self.checkins:,} check-ins as {self.rows_written:,} visits{others}."


def admit(checkins: Checkins) -> tuple[Stays, Ints]:
    """The stays that take part, with own places protected, and a verdict on each check-in."""
    person = checkins.person
    arrived = checkins.arrived
    left = checkins.left
    lat = checkins.lat
    lon = checkins.lon
    verdicts = np.empty(len(person), dtype=np.int64)
    tile = np.empty_like(verdicts)
    zoom = np.empty_like(verdicts)
    home_zoom = np.empty_like(verdicts)

    def judge(rows: Ints) -> None:
        """Fill in the arrays above for these rows, which are all the rows of some people."""
        verdicts[rows] = judge_each(arrived[rows], left[rows], lat[rows], lon[rows], LATEST_TIME - LONGEST_STAY)
        rows = rows[verdicts[rows] == Verdict.ADMITTED]
        already_admitted = np.zeros(len(rows), dtype=bool)
        verdicts[rows] = judge_together(
            person[rows], arrived[rows], left[rows], tiles.locate(lat[rows], lon[rows]), already_admitted
        )
        rows = rows[verdicts[rows] == Verdict.ADMITTED]
        sensitive = np.zeros(len(rows), dtype=bool)
        recognised = recognise(ExactStays(person[rows], arrived[rows], left[rows], lat[rows], lon[rows], sensitive))
        tile[rows] = recognised.tile
        zoom[rows] = recognised.finest_zoom
        home_zoom[rows] = recognised.home_zoom

    # By person, and before the split by area: someone's stays in two areas must not overlap either.
    list(on_cores(judge, parts(person, _ROWS_A_PART)))
    rows = np.flatnonzero(verdicts == Verdict.ADMITTED)
    stays = Stays(
        person=person[rows],
        arrived=arrived[rows],
        left=left[rows],
        tile=tile[rows],
        k=checkins.k[rows],
        finest_zoom=zoom[rows],
        home_zoom=home_zoom[rows],
    )
    return stays, verdicts


def _with_protected_places(checkins: Checkins, stays: Stays, admitted: Bools, files: Sequence[Path]) -> Stays:
    # Shapely and the readers take a while to load, and most runs do without them.
    from anonymizer import protected_places
    from hereabouts_tools.files.protected_place_files import read_protected_places

    outlines = protected_places.with_margins([shape for file in files for shape in read_protected_places(file).shapes])
    zoom = protected_places.starting_zoom(outlines, checkins.lat[admitted], checkins.lon[admitted])
    return replace(stays, finest_zoom=np.minimum(stays.finest_zoom, zoom))


def as_visits(checkins: Checkins, stays: Stays, cloaks: Cloaks) -> Visits:
    return Visits(checkins.ids, stays.person[cloaks.stay], cloaks.tile, cloaks.start, cloaks.end)


def cloak_file(
    source: Path, out: Path, k: int, hints: Hints, run: Runner = on_cores, protected_files: Sequence[Path] = ()
) -> Counts:
    checkins = read_checkins(source, hints, k)
    stays, verdicts = admit(checkins)
    if protected_files:
        stays = _with_protected_places(checkins, stays, verdicts == Verdict.ADMITTED, protected_files)
    cloaks = climb_by_area(stays, LADDER, run)
    written = write_visits(as_visits(checkins, stays, cloaks), out)
    return Counts(
        checkins=len(verdicts),
        released=len(cloaks.stay),
        repeated=int(np.count_nonzero(verdicts == Verdict.REPEATED)),
        refused=refusals(verdicts),
        rows_written=written,
    )
