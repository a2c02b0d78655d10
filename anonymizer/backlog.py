"""Going through more of one person's fixes than should be in memory at once, in order of time.

Times are sealed, so a first pass opens every batch to count the fixes of each day. The days are then cut into windows,
and each window is gathered from the batches that reach into it. At one fix a second, no window can be large.
"""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from anonymizer import waiting_fixes
from anonymizer.context import Anonymizer
from anonymizer.tables import fix_batches
from hereabouts_core.arrays import Ints, batches
from hereabouts_core.limits import DAY
from hereabouts_core.stays import FIX, Fixes, in_order
from hereabouts_infra.db.queries import among
from hereabouts_infra.runtime.logs import Reportable

LARGE = 200_000
"""With more than this waiting, by `waiting_fixes.size`, a person's fixes are gone through as a backlog."""
_FIXES_A_WINDOW = 100_000


class Changed(Reportable):
    """What was read outside a transaction has since been changed, by its owner or by another releaser."""


class Window(NamedTuple):
    fixes: Fixes
    complete_until: float
    """No later window has a fix that is dated up to this."""


class _Part(NamedTuple):
    """Batches that are opened together."""

    batches: waiting_fixes.Listing
    first_day: int
    last_day: int


class Backlog:
    """It holds no transaction open between its reads."""

    def __init__(self, server: Anonymizer, person: int, listing: waiting_fixes.Listing) -> None:
        self._server = server
        self._person = person
        self._listing = listing
        self._parts: list[_Part] = []
        self._fixes_by_day = Counter[int]()
        for rows in listing.parts():
            days, counts = np.unique(self._load(rows)["time"] // DAY, return_counts=True)
            self._fixes_by_day.update(dict(zip(days.tolist(), counts.tolist(), strict=True)))
            if len(days):
                self._parts.append(_Part(rows, int(days[0]), int(days[-1])))
        self.unreadable = int(listing.fix_counts.sum()) - self._fixes_by_day.total()

    def windows(self) -> Iterator[Window]:
        """There is always a last one, which is complete for ever."""
        days = sorted(self._fixes_by_day)
        if not days:
            yield Window(np.zeros(0, dtype=FIX), math.inf)
            return
        most_distinct_fixes: Ints = np.minimum([self._fixes_by_day[day] for day in days], DAY)
        for rows in batches(most_distinct_fixes, _FIXES_A_WINDOW):
            is_last = rows.stop == len(days)
            complete_until = math.inf if is_last else days[rows.stop] * DAY - 1
            yield Window(self._gather(days[rows.start], days[rows.stop - 1]), complete_until)

    def require_unchanged(self, connection: sa.Connection) -> None:
        self._require_all(connection, self._listing)

    def _gather(self, first_day: int, last_day: int) -> Fixes:
        gathered = np.zeros(0, dtype=FIX)
        for part in self._parts:
            if part.last_day < first_day or part.first_day > last_day:
                continue
            fixes = self._load(part.batches)
            day = fixes["time"] // DAY
            gathered = np.concatenate([gathered, fixes[(first_day <= day) & (day <= last_day)]])
            if len(gathered) > LARGE:
                gathered = in_order(gathered)  # which leaves out the repeats
        return gathered

    def _load(self, listing: waiting_fixes.Listing) -> Fixes:
        with self._server.database.snapshot() as connection:
            self._require_all(connection, listing)
            return waiting_fixes.load_batches(connection, self._server.sealer, listing.ids.tolist())

    def _require_all(self, connection: sa.Connection, listing: waiting_fixes.Listing) -> None:
        is_listed = among(connection, fix_batches.c.id, listing.ids.tolist())
        if waiting_fixes.count(connection, is_listed, fix_batches.c.person == self._person) != listing.fix_counts.sum():
            raise Changed("some of the fixes were deleted while they were being read")
