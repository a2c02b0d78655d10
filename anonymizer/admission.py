"""Which stays may take part in a crowd at all: one real person can only be in one place at a time."""

from collections import Counter
from enum import IntEnum

import numpy as np

from hereabouts_core.arrays import Bools, Floats, Ints, rank_in_run, run_starts
from hereabouts_core.limits import DAY, EARLIEST_TIME, LONGEST_STAY, MAX_LATITUDE, STAYS_PER_DAY, WORST_ACCURACY_M


class Verdict(IntEnum):
    ADMITTED = 0
    REPEATED = 1
    NO_POSITION = 2
    POLAR = 3
    CLOCK_RESET = 4
    IN_THE_FUTURE = 5
    LEFT_BEFORE_ARRIVING = 6
    TOO_LONG = 7
    OVERLAPS = 8
    TOO_MANY_THAT_DAY = 9
    INACCURATE = 10
    DELETED = 11


REASONS = {
    Verdict.NO_POSITION: "lat, lon: both are zero, which is what a receiver with no position reports",
    Verdict.POLAR: "lat: too near a pole, where Web Mercator has no tiles",
    Verdict.CLOCK_RESET: "{time}: before 1981, so the clock was not set",
    Verdict.IN_THE_FUTURE: "{time}: in the future",
    Verdict.LEFT_BEFORE_ARRIVING: "left: before arrived",
    Verdict.TOO_LONG: f"left: more than {LONGEST_STAY // DAY} days after arrived",
    Verdict.OVERLAPS: "{time}: overlaps another of this person's stays",
    Verdict.TOO_MANY_THAT_DAY: f"{{time}}: this person already has {STAYS_PER_DAY} stays that day",
    Verdict.INACCURATE: f"accuracy: worse than {WORST_ACCURACY_M} m",
    Verdict.DELETED: "{time}: reaches into a time that this person has deleted",
}


def refusals(verdicts: Ints) -> Counter[str]:
    return Counter(Verdict(each).name.lower() for each in verdicts[verdicts > Verdict.REPEATED].tolist())


def judge_each(arrived: Ints, left: Ints, lat: Floats, lon: Floats, latest: int, accuracy: Floats | float = 0) -> Ints:
    """Give each stay a verdict on its own. A fix is judged as a stay of no length."""
    faults = {
        Verdict.NO_POSITION: (lat == 0) & (lon == 0),
        Verdict.POLAR: np.abs(lat) > MAX_LATITUDE,
        Verdict.CLOCK_RESET: arrived < EARLIEST_TIME,
        Verdict.LEFT_BEFORE_ARRIVING: left < arrived,
        Verdict.IN_THE_FUTURE: left > latest,
        Verdict.TOO_LONG: left - arrived > LONGEST_STAY,
        Verdict.INACCURATE: np.greater(accuracy, WORST_ACCURACY_M),
    }
    verdicts = np.zeros(len(arrived), dtype=np.int64)
    for verdict, applies in reversed(faults.items()):
        verdicts[applies] = verdict.value
    return verdicts


def judge_together(person: Ints, arrived: Ints, left: Ints, place: Ints, held: Bools) -> Ints:
    """Give each stay a verdict beside its owner's others. The order of the rows makes no difference.

    Stays that are `held` were admitted earlier and keep their place. Among new ones the earlier wins, then the longer.
    `place` is any number that is equal for two stays at the same place.
    """
    begins, ends = person << 32 | arrived, person << 32 | left
    order = np.argsort(begins)
    tied = ~run_starts(begins[order])
    tied[:-1] |= tied[1:]
    rows = order[tied]
    order[tied] = rows[np.lexsort((~held[rows], place[rows], -ends[rows], begins[rows]))]

    distinct = run_starts(begins[order], ends[order], place[order])
    rows = order[distinct]
    verdicts = np.where(_overlapping(begins[rows], ends[rows], held[rows]), Verdict.OVERLAPS, Verdict.ADMITTED)
    kept = np.flatnonzero(verdicts == Verdict.ADMITTED)
    day = person[rows[kept]] << 32 | arrived[rows[kept]] // DAY
    verdicts[kept[_past_the_limit(day, held[rows[kept]])]] = Verdict.TOO_MANY_THAT_DAY

    # A copy shares the fate of its original, but is not admitted a second time.
    shared = verdicts[np.cumsum(distinct) - 1]
    result = np.empty(len(order), dtype=np.int64)
    result[order] = np.where(~distinct & (shared == Verdict.ADMITTED), Verdict.REPEATED, shared)
    return result


def _overlapping(begins: Ints, ends: Ints, held: Bools) -> Bools:
    """Two stays overlap if they begin together or one begins inside the other. One may begin as the other ends."""
    ends = np.maximum(ends, begins + 1)
    refused = np.zeros(len(begins), dtype=bool)
    if held.any():
        first_unfinished = np.searchsorted(ends[held], begins, side="right")
        refused = ~held & (first_unfinished < np.searchsorted(begins[held], ends))
    rows = np.flatnonzero(~held & ~refused)
    # Only runs of stays that touch one another need a look one by one.
    suspect = np.zeros(len(rows), dtype=bool)
    suspect[1:] = begins[rows[1:]] < np.maximum.accumulate(ends[rows])[:-1]
    suspect[:-1] |= suspect[1:]
    busy_until = 0
    for row in rows[suspect].tolist():
        if begins[row] < busy_until:
            refused[row] = True
        else:
            busy_until = ends[row]
    return refused


def _past_the_limit(day: Ints, held: Bools) -> Bools:
    order = np.argsort(2 * day + ~held, kind="stable")
    past = np.empty(len(day), dtype=bool)
    past[order] = rank_in_run(run_starts(day[order])) >= STAYS_PER_DAY
    return past & ~held
