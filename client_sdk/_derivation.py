"""A profile from a history (Tong §3.2), worked out on the device."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta, tzinfo
from statistics import median
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import ValidationError

from client_sdk._errors import ProfileError
from client_sdk._history import History
from client_sdk._profile import Profile
from client_sdk._records import Workout
from hereabouts_core.areas import TRAVEL_KM, Position, metres_between, travel_band
from hereabouts_core.default_schema import LEVELS
from hereabouts_core.limits import DAY, HOUR, WEEK
from hereabouts_core.matching import free_time_of
from hereabouts_core.wire import explain

# Rules of thumb: the km that 100 m of climb is worth, then the km/h and the km at which intermediate and
# advanced begin.
_STANDARDS = {
    "running": (1.0, (9.5, 12.0), (7.0, 14.0)),
    "cycling": (2.0, (22.0, 29.0), (35.0, 80.0)),
    "hiking": (1.0, (4.2, 5.5), (11.0, 22.0)),
    "swimming": (0.0, (2.0, 3.0), (1.0, 2.5)),
}
_HOURS_A_WEEK = (1.5, 4.0)
_RECENT = 365 * DAY
_AT_HOME_M = 500
_LONGEST_OUTING = 4 * HOUR


def derive_profile(history: History, *, timezone: str | None = None, **typed_in: Any) -> Profile:
    """Work out a profile from a history's last year. Any field of `Profile` that is typed in takes precedence.

    `timezone` is a name such as `Europe/Berlin`. Left out, it is the device's.
    """
    try:
        zone = ZoneInfo(timezone) if timezone else None
    except (LookupError, ValueError, OSError):
        raise ProfileError("timezone: should be a name such as Europe/Berlin") from None
    spans = [(s.arrived.timestamp(), (s.left or s.arrived).timestamp(), (s.lat, s.lon)) for s in history.stays]
    since = max([*(each.end for each in history.workouts), *(left for _, left, _ in spans)], default=0) - _RECENT
    workouts, spans = [w for w in history.workouts if w.end >= since], [span for span in spans if span[1] >= since]

    home = typed_in.get("home") or _home(spans, workouts, zone)
    away = [span for span in spans if home and metres_between(span[2], home) > _AT_HOME_M]
    outings = [arrived for arrived, left, _ in away if HOUR / 2 <= left - arrived <= _LONGEST_OUTING]
    derived = {
        "activities": _activities(workouts) or None,
        "free_times": _free_times([*(each.start for each in workouts), *outings], zone) or None,
        "home": home,
        "travel_km": _travel_km([metres_between(position, home) / 1000 for _, _, position in away if home]),
    }
    try:
        return Profile.model_validate(derived | typed_in)
    except ValidationError as error:
        raise ProfileError(explain(error)) from None


def _activities(workouts: Sequence[Workout]) -> dict[str, str]:
    by_activity = defaultdict(list)
    for workout in workouts:
        if workout.activity:
            by_activity[workout.activity].append(workout)
    return {name: _level(name, done) for name, done in sorted(by_activity.items(), key=lambda item: -len(item[1]))}


def _level(activity: str, done: Sequence[Workout]) -> str:
    """The mean of the levels by pace and by distance, rounded down. Without distances, by hours a week."""
    measured = [each for each in done if each.distance_m > 0 and each.moving_seconds > 0]
    if activity in _STANDARDS and measured:
        worth, speeds, distances = _STANDARDS[activity]
        km = [each.distance_m / 1000 + worth * each.climb_m / 100 for each in measured]
        speed = median(length / (each.moving_seconds / HOUR) for length, each in zip(km, measured, strict=True))
        long_one = sorted(km)[len(km) * 3 // 4]
        return LEVELS[(sum(speed >= each for each in speeds) + sum(long_one >= each for each in distances)) // 2]
    weeks = max((done[-1].end - done[0].start) / WEEK, 4)
    return LEVELS[sum(sum(each.moving_seconds for each in done) / HOUR / weeks >= each for each in _HOURS_A_WEEK)]


def _free_times(starts: Sequence[float], zone: tzinfo | None) -> list[str]:
    """The slots used in at least a quarter as many weeks as the most usual one, that one first."""
    local = [datetime.fromtimestamp(start, zone) for start in starts]
    weeks = Counter(slot for slot, _ in {(free_time_of(time), time.isocalendar()[:2]) for time in local})
    return sorted(
        (slot for slot in weeks if 4 * weeks[slot] >= max(weeks.values())), key=lambda slot: (-weeks[slot], slot)
    )


def _home(
    spans: Sequence[tuple[float, float, Position]], workouts: Sequence[Workout], zone: tzinfo | None
) -> Position | None:
    """Where most nights are spent or, with none on record, where most workouts start, or else where most stays are."""
    nights = [position for arrived, left, position in spans if _spans_the_night(arrived, left, zone)]
    positions = nights or [each.first[1:3] for each in workouts if each.first] or [span[2] for span in spans]
    usual = Counter((round(lat, 2), round(lon, 2)) for lat, lon in positions).most_common(1)
    return next((each for each in positions if (round(each[0], 2), round(each[1], 2)) == usual[0][0]), None)


def _spans_the_night(arrived: float, left: float, zone: tzinfo | None) -> bool:
    first, last = (datetime.fromtimestamp(time, zone) - timedelta(hours=3) for time in (arrived, left))
    return first.date() != last.date()


def _travel_km(distances: Sequence[float]) -> int:
    """The band that holds nine in ten outings. Journeys beyond the widest band are holidays, not habits."""
    usual = sorted(each for each in distances if each <= TRAVEL_KM[-1])
    return travel_band(usual[len(usual) * 9 // 10]) if usual else TRAVEL_KM[1]
