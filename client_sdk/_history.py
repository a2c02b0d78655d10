"""A person's history, boiled down on the device to stays and workouts. The tracks between them are not kept."""

import math
import os
from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from client_sdk._errors import ReadError
from client_sdk._readers import read_files
from client_sdk._records import Point, Record, Workout
from client_sdk.tables import Hints
from hereabouts_core.areas import metres_between
from hereabouts_core.devices import Fix, Stay
from hereabouts_core.limits import EARLIEST_TIME, MAX_LATITUDE, WORST_ACCURACY_M
from hereabouts_core.wire import to_time

_POINTS_AT_ONCE = 100_000
_NEAR_AN_END_M = 500


@dataclass
class History:
    stays: list[Stay] = field(default_factory=list, repr=False)
    workouts: list[Workout] = field(default_factory=list, repr=False)


def read_points(
    path: str | os.PathLike[str], *, day_first: bool | None = None, timezone: str | None = None
) -> Iterator[Point]:
    """Stream every timed point in a file, folder or zip, unfiltered. The options are for CSV files that need them."""
    for records in read_files(path, Hints(None, day_first, timezone)):
        yield from (record for record in records if isinstance(record, Point))


def read_history(
    *paths: str | os.PathLike[str],
    day_first: bool | None = None,
    timezone: str | None = None,
    on_error: Callable[[ReadError], None] | None = None,
) -> History:
    """Read files, folders or zips. With `on_error`, a damaged file among others is reported there and passed over."""
    history = History()
    for path in paths:
        for records in read_files(path, Hints(None, day_first, timezone), on_error):
            _add_file(history, records)
    # One workout is often exported twice, as FIT and as GPX.
    history.workouts = list(
        {round(each.start / 60): each for each in sorted(history.workouts, key=lambda w: w.start)}.values()
    )
    return history


def _add_file(history: History, records: Iterable[Record]) -> None:
    track, stated = Track(), []
    for record in records:
        if isinstance(record, Point):
            track.add(record)
        elif isinstance(record, Stay):
            stated.append(record)
        else:
            history.workouts.append(record)
            if record.first:
                history.stays += track.stays_and_ends()
                track = Track()
    # Where a file states its visits, its points lie between them.
    history.stays += stated or track.stays()[0]


def start_of_tail(tail: bytes) -> int:
    """The time of the first fix in a tail that `Track.stays` returned, in seconds since 1970."""
    import numpy as np

    from hereabouts_core.stays import FIX

    return int(np.frombuffer(tail, dtype=FIX)["time"].min())


class Track:
    """Usable points, packed tightly."""

    def __init__(self, fixes: Iterable[Fix] = ()) -> None:
        self._numbers = array("d")
        for fix in fixes:
            self.add(Point(fix.time.timestamp(), fix.lat, fix.lon, fix.accuracy))

    def add(self, point: Point) -> None:
        time, lat, lon, accuracy = point
        on_the_map = (lat or lon) and abs(lat) <= MAX_LATITUDE and abs(lon) <= 180
        if on_the_map and time >= EARLIEST_TIME and (accuracy or 0) <= WORST_ACCURACY_M:
            self._numbers.extend((time, lat, lon, accuracy or 0))

    def stays(self, tail: bytes = b"", *, is_complete: bool = True) -> tuple[list[Stay], bytes]:
        """Find the stays as the anonymizer would, going on from an earlier tail. Also return the new tail."""
        import numpy as np

        from hereabouts_core.stays import FIX, as_fixes, find_stays

        table, open_fixes, stays = np.frombuffer(self._numbers).reshape(-1, 4), np.frombuffer(tail, dtype=FIX), []
        order = np.argsort(table[:, 0], kind="stable")
        # A slice at a time, since finding stays takes several times the memory of the points.
        for first in range(0, len(order) or 1, _POINTS_AT_ONCE):
            last = first + _POINTS_AT_ONCE
            fixes = np.concatenate([open_fixes, as_fixes(*table[order[first:last]].T)])
            at_the_end = math.inf if is_complete else int(fixes["time"].max(initial=0))
            found = find_stays(fixes, int(table[order[last], 0]) - 1 if last < len(order) else at_the_end)
            columns = (each.tolist() for each in (found.arrived, found.left, found.lat, found.lon, found.resumed))
            for arrived, left, lat, lon, resumed in zip(*columns, strict=True):
                stays.append(Stay(arrived=to_time(arrived), left=to_time(left), lat=lat, lon=lon, sensitive=resumed))
            open_fixes = found.tail
        return stays, open_fixes.tobytes()

    def stays_and_ends(self) -> list[Stay]:
        """A workout's stops and its two ends. The ends, and stops near them, are often home."""
        if not self._numbers:
            return []
        times = self._numbers[::4]
        ends = [self._numbers[4 * times.index(time) :][:3] for time in sorted({min(times), max(times)})]
        stays = self.stays()[0]
        for number, stay in enumerate(stays):
            if any(metres_between((stay.lat, stay.lon), (lat, lon)) < _NEAR_AN_END_M for _, lat, lon in ends):
                stays[number] = stay.model_copy(update={"sensitive": True})
        moments = [Stay(arrived=to_time(int(time)), lat=lat, lon=lon, sensitive=True) for time, lat, lon in ends]
        return stays + [
            end for end in moments if not any(s.arrived <= end.arrived <= (s.left or s.arrived) for s in stays)
        ]
