"""Finding stays in a stream of fixes.

The fixes are read once, in order of time. A visit starts at a fix and goes on while fixes stay near its centre; it is a
stay if it lasts long enough. What happens at a fix depends only on the fixes since its visit began, so a run can stop
at any point and pick up from that tail with the same result.
"""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hereabouts_core.arrays import Bools, Floats, Ints, run_starts
from hereabouts_core.limits import DAY, EARTH_RADIUS_M, MINUTE

FIX = np.dtype([("time", "<i8"), ("lat", "<f8"), ("lon", "<f8"), ("accuracy", "<f4"), ("resumes", "?")])
"""`accuracy` is 0 where unknown. `resumes` marks the centre of a stay that was cut because it had lasted a day."""

Fixes = NDArray[np.void]

_Point = tuple[float, float, float]
"""x, y and z, in metres from the centre of the Earth."""
_Ending = Literal[
    "left",  # the person went away, or the fixes fell silent for too long
    "cut",  # it has lasted as long as one stay may, and goes on as another
    "open",  # the fixes ran out first
]

# In metres a second.
_WALKING_SPEED = 1.4
_AIRLINER_SPEED = 300.0
# A lone fix that is no further off than this, or comes no later, is taken for an error of the receiver.
_SPIKE_METRES = 1000.0
_SPIKE_SECONDS = 15 * MINUTE
_SAFE_SHARE_OF_RADIUS = 0.999
"""Allows for rounding in the length of a long path."""


@dataclass(frozen=True)
class Thresholds:
    radius: float = 100.0
    """Metres. A fix that owns up to a larger error gets that much room."""
    duration: int = 5 * MINUTE
    """A visit that lasts this long is a stay."""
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
    """One row for each stay, in order of time, and the fixes that are left over."""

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
    """The index of its last fix."""
    left: int
    centre: _Point
    ending: _Ending


class _Stay(NamedTuple):
    arrived: int
    left: int
    lat: float
    lon: float
    resumed: bool


def as_fixes(time: ArrayLike, lat: ArrayLike, lon: ArrayLike, accuracy: ArrayLike = 0) -> Fixes:
    fixes = np.zeros(np.size(time), dtype=FIX)
    fixes["time"] = time
    fixes["lat"] = lat
    fixes["lon"] = lon
    fixes["accuracy"] = accuracy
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
    complete_count = int(np.searchsorted(fixes["time"], complete_until, side="right"))
    track = _Track(fixes[:complete_count], thresholds)
    stays = []
    first = 0
    while first < complete_count:
        visit = track.visit_from(first)
        if visit.ending == "open" and complete_until - track.time[visit.last] <= thresholds.silence:
            break
        arrived = track.time[first]
        if visit.left - arrived >= thresholds.duration:
            lat, lon = _degrees(visit.centre)
            stays.append(_Stay(arrived, visit.left, lat, lon, resumed=bool(track.resumes[first])))
        if visit.ending == "cut":
            track.resume_from(visit)
            first = visit.last
        else:
            first = visit.last + 1

    tail = fixes[first:].copy()
    was_just_cut = first < complete_count and track.resumes[first] and not tail["resumes"][0]
    if was_just_cut:
        # The next run starts from the stay's centre, as this one would have.
        tail["lat"][0] = stays[-1].lat
        tail["lon"][0] = stays[-1].lon
        tail["accuracy"][0] = 0
        tail["resumes"][0] = True
    return Found(
        arrived=np.array([stay.arrived for stay in stays], dtype=np.int64),
        left=np.array([stay.left for stay in stays], dtype=np.int64),
        lat=np.array([stay.lat for stay in stays], dtype=np.float64),
        lon=np.array([stay.lon for stay in stays], dtype=np.float64),
        resumed=np.array([stay.resumed for stay in stays], dtype=bool),
        tail=tail,
    )


class _Track:
    """Fixes as points in space, in metres, where the antimeridian and the poles are nothing special."""

    def __init__(self, fixes: Fixes, thresholds: Thresholds) -> None:
        self.thresholds = thresholds
        x, y, z = in_space(fixes["lat"], fixes["lon"])
        radius = np.maximum(fixes["accuracy"].astype(float), thresholds.radius)
        # Indexing a memoryview gives plain numbers, several times faster than indexing an array.
        self.time = fixes["time"].copy().data
        self.resumes = fixes["resumes"].copy().data
        self.x = cast("memoryview[float]", x.data)
        self.y = cast("memoryview[float]", y.data)
        self.z = cast("memoryview[float]", z.data)
        self.radius_squared = (radius**2).data
        self.first_to_check = _first_to_check(fixes["time"], (x, y, z), thresholds).data

    def visit_from(self, first: int) -> _Visit:
        """The visit that begins at this fix. Its loop runs for nearly every fix, so it works on local numbers only."""
        time = self.time
        x = self.x
        y = self.y
        z = self.z
        radius_squared = self.radius_squared
        silence = self.thresholds.silence
        cut_at = time[first] + self.thresholds.longest
        if self.resumes[first]:
            settled_at = time[first]
            first_to_check = first + 1
        else:
            settled_at = time[first] + self.thresholds.duration
            first_to_check = self.first_to_check[first]

        # Until a visit has lasted, its centre is its first fix; a centre that followed a walker would let them stay.
        centre_x = x[first]
        centre_y = y[first]
        centre_z = z[first]
        # Of the fixes that belong to the visit so far.
        sum_x = sum(x[first:first_to_check])
        sum_y = sum(y[first:first_to_check])
        sum_z = sum(z[first:first_to_check])
        count = first_to_check - first
        last = first_to_check - 1
        last_time = time[last]

        ending: _Ending = "left"
        for fix in range(first_to_check, len(time)):
            now = time[fix]
            if now - last_time > silence:
                break
            dx = x[fix] - centre_x
            dy = y[fix] - centre_y
            dz = z[fix] - centre_z
            if dx * dx + dy * dy + dz * dz <= radius_squared[fix]:
                sum_x += x[fix]
                sum_y += y[fix]
                sum_z += z[fix]
                count += 1
                last = fix
                last_time = now
                if now >= settled_at:
                    centre_x = sum_x / count
                    centre_y = sum_y / count
                    centre_z = sum_z / count
                    if now >= cut_at:
                        return _Visit(last, now, (centre_x, centre_y, centre_z), "cut")
            elif fix == last + 1:
                # The first fix outside.
                if _is_an_outing(math.hypot(dx, dy, dz), now - last_time):
                    break
            elif last_time < settled_at or now - time[last + 1] >= self.thresholds.excursion:
                # Several fixes outside. Only a settled visit outlasts them, and only if they are brief.
                break
        else:
            ending = "open"
        centre = (sum_x / count, sum_y / count, sum_z / count)
        return _Visit(last, self._time_of_leaving(last, centre), centre, ending)

    def _time_of_leaving(self, last: int, centre: _Point) -> int:
        """At the last fix or, if the next one is nearby, just in time to walk there."""
        last_time = self.time[last]
        following = last + 1
        if following == len(self.time) or self.time[following] - last_time > self.thresholds.silence:
            return last_time
        metres_away = math.dist(centre, (self.x[following], self.y[following], self.z[following]))
        if metres_away > self.thresholds.nearby:
            return last_time
        seconds_walking = int(max(metres_away - self.thresholds.radius, 0) / _WALKING_SPEED)
        return max(last_time, self.time[following] - seconds_walking)

    def resume_from(self, visit: _Visit) -> None:
        """Put the centre of a cut stay in place of its last fix, to start the rest of it from."""
        # By way of degrees, as in a stored tail, so that a run which picks up from there has the very same numbers.
        lat, lon = _degrees(visit.centre)
        x, y, z = in_space(np.array([lat]), np.array([lon]))
        self.x[visit.last] = float(x[0])
        self.y[visit.last] = float(y[0])
        self.z[visit.last] = float(z[0])
        self.resumes[visit.last] = True


def _first_to_check(time: Ints, axes: tuple[Floats, Floats, Floats], thresholds: Thresholds) -> Ints:
    """For each fix, the first later one that might not belong to a visit which begins there. This only saves time.

    Those before it are less than a radius further along the path, and come too soon to settle the visit.
    """
    step_lengths = np.sqrt(sum(np.diff(axis, prepend=axis[:1]) ** 2 for axis in axes))
    along_the_path = np.cumsum(step_lengths)
    first_too_far = np.searchsorted(along_the_path, along_the_path + thresholds.radius * _SAFE_SHARE_OF_RADIUS)
    first_too_late = np.searchsorted(time, time + min(thresholds.duration, thresholds.silence))
    first_to_check: Ints = np.minimum(first_too_far, first_too_late)
    return first_to_check


def _is_an_outing(metres: float, seconds: int) -> bool:
    """One stray fix is a spike, unless it is far off and there was time to get there."""
    return metres > _SPIKE_METRES and seconds > max(_SPIKE_SECONDS, metres / _AIRLINER_SPEED)


def in_space(lat: Floats, lon: Floats) -> tuple[Floats, Floats, Floats]:
    """Positions as x, y and z, in metres from the centre of the Earth."""
    north = np.radians(lat)
    east = np.radians(lon)
    from_the_axis = EARTH_RADIUS_M * np.cos(north)
    return from_the_axis * np.cos(east), from_the_axis * np.sin(east), EARTH_RADIUS_M * np.sin(north)


def _degrees(point: _Point) -> tuple[float, float]:
    x, y, z = point
    lat = math.degrees(math.atan2(z, math.hypot(x, y)))
    lon = math.degrees(math.atan2(y, x))
    return lat, lon
