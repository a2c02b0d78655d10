"""Finding stays in a stream of fixes.

The fixes are read once, in order of time. A visit starts at a fix and goes on while fixes stay near its centre; it is a
stay if it lasts long enough. What happens at a fix depends only on the fixes since its visit began, so a run can stop
at any point and pick up from that tail with the same result.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hereabouts_core.arrays import Bools, Floats, Ints, run_starts
from hereabouts_core.limits import DAY, EARTH_RADIUS_M, MINUTE

FIX = np.dtype([("time", "<i8"), ("lat", "<f8"), ("lon", "<f8"), ("accuracy", "<f4"), ("resumes", "?")])
"""`accuracy` is 0 where unknown. `resumes` marks the centre of a stay that was cut because it had lasted a day."""

Fixes = NDArray[np.void]

_WALKING_SPEED = 1.4
_AIRLINER_SPEED = 300.0
_SPIKE_METRES = 1000.0
_SPIKE_SECONDS = 15 * MINUTE


@dataclass(frozen=True)
class Thresholds:
    radius: float = 100.0
    """Metres. A fix that owns up to a larger error gets that much room."""
    duration: int = 5 * MINUTE
    silence: int = DAY
    """The longest time without a fix that a stay can bridge."""
    nearby: float = 500.0
    """A phone that wakes within this many metres spent the silence in the stay, but for the time to walk there."""
    excursion: int = 2 * MINUTE
    """Fixes that wander off for less than this are drift."""
    longest: int = DAY
    """A stay is cut here and goes on as a new one, so that no fix is kept for ever."""


THRESHOLDS = Thresholds()


@dataclass(frozen=True, repr=False)
class Found:
    arrived: Ints
    left: Ints
    lat: Floats
    lon: Floats
    resumed: Bools
    """Whether it is the rest of a stay that was cut, and so as sensitive as a long one."""
    tail: Fixes
    """The fixes of the visit that is still open."""


class _Visit(NamedTuple):
    last: int
    left: int
    centre: tuple[float, float, float]
    ending: str


def as_fixes(time: ArrayLike, lat: ArrayLike, lon: ArrayLike, accuracy: ArrayLike = 0) -> Fixes:
    fixes = np.zeros(np.size(time), dtype=FIX)
    fixes["time"], fixes["lat"], fixes["lon"], fixes["accuracy"] = time, lat, lon, accuracy
    return fixes


def in_order(fixes: Fixes) -> Fixes:
    """Sort by time and keep one fix a second, the most accurate, whatever order they came in."""
    if np.all(fixes["time"][1:] > fixes["time"][:-1]):
        return fixes
    order = np.lexsort((fixes["lon"], fixes["lat"], fixes["accuracy"], ~fixes["resumes"], fixes["time"]))
    return fixes[order[run_starts(fixes["time"][order])]]


def find_stays(fixes: Fixes, complete_until: float = math.inf, thresholds: Thresholds = THRESHOLDS) -> Found:
    """Find the stays that have ended. No more fixes will come that are dated up to `complete_until`."""
    fixes = in_order(fixes)
    track = _Track(fixes[: np.searchsorted(fixes["time"], complete_until, side="right")], thresholds)
    first, stays = 0, []
    while first < len(track.time):
        visit = track.visit_from(first)
        if visit.ending == "open" and complete_until - track.time[visit.last] <= thresholds.silence:
            break
        if visit.left - track.time[first] >= thresholds.duration:
            stays.append((track.time[first], visit.left, *_degrees(visit.centre), track.resumes[first]))
        first = track.resume_at(visit) if visit.ending == "cut" else visit.last + 1
    arrived, left, lat, lon, resumed = np.array(stays, dtype=float).reshape(-1, 5).T
    tail = fixes[first:].copy()
    if first < len(track.time) and track.resumes[first] and not tail["resumes"][0]:
        tail[0] = (track.time[first], stays[-1][2], stays[-1][3], 0, True)
    return Found(arrived.astype(np.int64), left.astype(np.int64), lat, lon, resumed > 0, tail)


class _Track:
    """Fixes as points in space, in metres, where the antimeridian and the poles are nothing special."""

    def __init__(self, fixes: Fixes, thresholds: Thresholds) -> None:
        self.thresholds = thresholds
        self.time, self.resumes = fixes["time"].copy().data, fixes["resumes"].copy().data
        points = in_space(fixes["lat"], fixes["lon"])
        # Indexing a memoryview gives plain floats, several times faster than indexing an array.
        self.x, self.y, self.z = (cast("memoryview[float]", axis.data) for axis in points)
        self.room = (np.maximum(fixes["accuracy"].astype(float), thresholds.radius) ** 2).data
        # Fixes less than a radius further along the path, and too soon to settle a visit, need no look.
        path = np.cumsum(np.sqrt(sum(np.diff(axis, prepend=axis[:1]) ** 2 for axis in points)))
        soon = np.searchsorted(fixes["time"], fixes["time"] + min(thresholds.duration, thresholds.silence))
        self.sure_until = np.minimum(np.searchsorted(path, path + thresholds.radius * 0.999), soon).data

    def visit_from(self, first: int) -> _Visit:
        time, x, y, z, room, limits = self.time, self.x, self.y, self.z, self.room, self.thresholds
        # Until a visit has lasted, its centre is its first fix; a centre that followed a walker would let them stay.
        cx, cy, cz = x[first], y[first], z[first]
        settled_at, unsure = (
            (time[first], first + 1) if self.resumes[first] else (time[first] + limits.duration, self.sure_until[first])
        )
        sx, sy, sz, count = sum(x[first:unsure]), sum(y[first:unsure]), sum(z[first:unsure]), unsure - first
        last, seen, silence, cut_at = unsure - 1, time[unsure - 1], limits.silence, time[first] + limits.longest
        for at in range(unsure, len(time)):
            now = time[at]
            if now - seen > silence:
                return self._ended(last, (sx / count, sy / count, sz / count), "left")
            dx, dy, dz = x[at] - cx, y[at] - cy, z[at] - cz
            if dx * dx + dy * dy + dz * dz <= room[at]:
                sx, sy, sz, count, last, seen = sx + x[at], sy + y[at], sz + z[at], count + 1, at, now
                if now >= settled_at:
                    cx, cy, cz = sx / count, sy / count, sz / count
                    if now >= cut_at:
                        return _Visit(last, now, (cx, cy, cz), "cut")
            elif at > last + 1:
                if seen < settled_at or now - time[last + 1] >= limits.excursion:
                    return self._ended(last, (sx / count, sy / count, sz / count), "left")
            elif _is_an_outing(math.hypot(dx, dy, dz), now - seen):
                return self._ended(last, (sx / count, sy / count, sz / count), "left")
        return self._ended(last, (sx / count, sy / count, sz / count), "open")

    def _ended(self, last: int, centre: tuple[float, float, float], ending: str) -> _Visit:
        left, after = self.time[last], last + 1
        if after < len(self.time) and self.time[after] - left <= self.thresholds.silence:
            away = math.dist(centre, (self.x[after], self.y[after], self.z[after]))
            if away <= self.thresholds.nearby:
                left = max(left, self.time[after] - int(max(away - self.thresholds.radius, 0) / _WALKING_SPEED))
        return _Visit(last, left, centre, ending)

    def resume_at(self, visit: _Visit) -> int:
        """Put the centre of a cut stay in place of its last fix, to start the rest of it from."""
        at, (lat, lon) = visit.last, _degrees(visit.centre)
        self.x[at], self.y[at], self.z[at] = (float(axis[0]) for axis in in_space(np.array([lat]), np.array([lon])))
        self.resumes[at] = True
        return at


def _is_an_outing(metres: float, seconds: int) -> bool:
    """One stray fix is a spike, unless it is far off and there was time to get there."""
    return metres > _SPIKE_METRES and seconds > max(_SPIKE_SECONDS, metres / _AIRLINER_SPEED)


def in_space(lat: Floats, lon: Floats) -> tuple[Floats, Floats, Floats]:
    """Positions as x, y and z, in metres from the centre of the Earth."""
    north, east = np.radians(lat), np.radians(lon)
    across = EARTH_RADIUS_M * np.cos(north)
    return across * np.cos(east), across * np.sin(east), EARTH_RADIUS_M * np.sin(north)


def _degrees(point: tuple[float, float, float]) -> tuple[float, float]:
    x, y, z = point
    return math.degrees(math.atan2(z, math.hypot(x, y))), math.degrees(math.atan2(y, x))
