"""Summing up a workout as its points go by."""

import math
from collections.abc import Iterator

from client_sdk._records import Point, Workout
from hereabouts_core.areas import metres_between

_WORDS = {
    "running": ("run", "jog", "treadmill"),
    "cycling": ("cycl", "bik", "ride"),
    "hiking": ("hik", "trek", "mountaineering"),
    "swimming": ("swim",),
    "climbing": ("climb", "boulder"),
    "fitness": ("fitness", "training", "strength", "cardio", "yoga", "pilates", "hiit", "elliptical", "workout"),
    "team_sports": ("soccer", "football", "basketball", "volleyball", "hockey", "rugby", "handball", "cricket"),
    "racket_sports": ("tennis", "badminton", "squash", "padel", "pickleball", "racket"),
}
_STRAVA_CODES = {"1": "cycling", "4": "hiking", "9": "running", "16": "swimming"}
_FASTEST = ((1.9, "hiking"), (4.7, "running"), (12.0, "cycling"))
_SLOWEST_MOVE = 0.3
_CLIMB_NOISE_M = 5
_STRIDE_SECONDS = 10


def activity_named(label: str) -> str | None:
    label = label.strip().lower()
    if "motor" in label:
        return None
    return _STRAVA_CODES.get(label) or next(
        (name for name, words in _WORDS.items() if any(w in label for w in words)), None
    )


class Tally:
    def __init__(self) -> None:
        self.label: str | None = None
        self.stated_distance = 0.0
        self._start, self._end = math.inf, -math.inf
        self._distance = self._moving = self._climb = 0.0
        self._first: Point | None = None
        self._last: Point | None = None
        self._height: float | None = None

    def add(self, time: float, point: Point | None = None, height: float | None = None) -> None:
        self._start, self._end = min(self._start, time), max(self._end, time)
        if height is not None and (self._height is None or abs(height - self._height) >= _CLIMB_NOISE_M):
            self._climb += 0 if self._height is None else max(height - self._height, 0)
            self._height = height
        if point is None or not (point.lat or point.lon):
            return
        if self._last is None:
            self._first = self._last = point
        # Strides of a few seconds, since summing every fix would count the GPS's scatter as distance.
        elif (taken := point.time - self._last.time) >= _STRIDE_SECONDS:
            if (metres := metres_between(self._last[1:3], point[1:3])) >= _SLOWEST_MOVE * taken:
                self._distance, self._moving = self._distance + metres, self._moving + taken
            self._last = point

    def finish(self) -> Iterator[Workout]:
        """The workout, if any time was recorded. With no label, its speed names it."""
        if self._start <= self._end:
            distance, moving = self.stated_distance or self._distance, self._moving or self._end - self._start
            by_speed = next((name for limit, name in _FASTEST if distance > 500 and distance < limit * moving), None)
            activity = activity_named(self.label) if self.label else by_speed
            yield Workout(activity, self._start, self._end, moving, distance, self._climb, self._first)
