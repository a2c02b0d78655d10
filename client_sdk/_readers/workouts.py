"""Summing up a workout as its points go by."""

import math
from collections.abc import Iterator

from client_sdk._records import Point, Workout
from hereabouts_core.areas import metres_between

_LABEL_WORDS = {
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

# Rules of thumb for a workout with no label, in metres a second: 7, 17 and 43 km/h.
_TOP_SPEEDS = {"hiking": 1.9, "running": 4.7, "cycling": 12.0}
_SHORTEST_GUESSED_M = 500

_SLOWEST_MOVING_SPEED = 0.3  # in metres a second; anything slower is a pause
_CLIMB_NOISE_M = 5  # a smaller change of height may be the sensor's
_STRIDE_SECONDS = 10  # summing every fix would count the GPS's scatter as distance


def activity_named(label: str) -> str | None:
    """The default schema's activity for a device's or an app's name of a sport."""
    label = label.strip().lower()
    if "motor" in label:
        return None
    if label in _STRAVA_CODES:
        return _STRAVA_CODES[label]
    for activity, words in _LABEL_WORDS.items():
        if any(word in label for word in words):
            return activity
    return None


def _activity_by_speed(distance_m: float, moving_seconds: float) -> str | None:
    if distance_m > _SHORTEST_GUESSED_M:
        for activity, top_speed in _TOP_SPEEDS.items():
            if distance_m < top_speed * moving_seconds:
                return activity
    return None


class WorkoutBuilder:
    """A reader calls `add` for each time in the file, and sets `label` and `stated_distance_m` if it finds them."""

    def __init__(self) -> None:
        self.label: str | None = None
        self.stated_distance_m = 0.0
        self._start = math.inf
        self._end = -math.inf
        self._distance_m = 0.0
        self._moving_seconds = 0.0
        self._climb_m = 0.0
        self._height: float | None = None
        self._first: Point | None = None
        self._stride_start: Point | None = None

    def add(self, time: float, point: Point | None = None, height: float | None = None) -> None:
        if time < self._start:
            self._start = time
        if time > self._end:
            self._end = time
        if height is not None:
            self._add_height(height)
        # A receiver writes 0, 0 when it has no position.
        if point is not None and (point.lat != 0 or point.lon != 0):
            self._add_point(point)

    def finish(self) -> Iterator[Workout]:
        """The workout, if any time was recorded. With no label, its speed names it."""
        if self._start > self._end:
            return
        distance_m = self.stated_distance_m or self._distance_m
        moving_seconds = self._moving_seconds or self._end - self._start
        activity = activity_named(self.label) if self.label else _activity_by_speed(distance_m, moving_seconds)
        yield Workout(
            activity=activity,
            start=self._start,
            end=self._end,
            moving_seconds=moving_seconds,
            distance_m=distance_m,
            climb_m=self._climb_m,
            first=self._first,
        )

    def _add_height(self, height: float) -> None:
        if self._height is None:
            self._height = height
        elif abs(height - self._height) >= _CLIMB_NOISE_M:
            self._climb_m += max(height - self._height, 0)
            self._height = height

    def _add_point(self, point: Point) -> None:
        start = self._stride_start
        if start is None:
            self._first = point
            self._stride_start = point
            return
        seconds = point.time - start.time
        if seconds >= _STRIDE_SECONDS:
            metres = metres_between((start.lat, start.lon), (point.lat, point.lon))
            if metres >= _SLOWEST_MOVING_SPEED * seconds:
                self._distance_m += metres
                self._moving_seconds += seconds
            self._stride_start = point
