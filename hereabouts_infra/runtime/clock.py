"""The time, as far as it can be trusted. It is passed in, so that a test can wait fourteen days at once.

The machine's wall clock can jump. `SteadyClock` counts on from the time that it trusts, with a clock that cannot, and
believes a jump only once it has lasted. A process that starts has nothing to count on from but the last time that its
database saw, and cannot tell a fast clock from a downtime. So it serves by the later of the two, since a time that is
stored too late can be put right. What cannot be undone goes by `at_least`, or waits while the clock `is_in_doubt`.
"""

import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from hereabouts_core.limits import MINUTE

Clock = Callable[[], int]
"""Returns the seconds since 1970."""

LARGEST_DRIFT = 10
"""A change of the wall clock by up to this many seconds is believed at once. It is less than a job's lease."""
SECONDS_TO_BELIEVE = 5 * MINUTE
"""How long a jump must last. NTP, at its usual poll of 64 seconds, has had several turns to take it back."""
LONGEST_RESTART = 15 * MINUTE
"""A start this soon after the last time that the database saw raises no doubt."""
FAR_AHEAD = MINUTE
"""A stored time that is this much later than it could be was written by a fast clock. Replicas differ by less."""
_WATCH_SECONDS = 1

# Linux's monotonic clock stops while the machine sleeps, and its boot clock does not. macOS's monotonic one runs on.
_STEADY_CLOCK_ID = getattr(time, "CLOCK_BOOTTIME", getattr(time, "CLOCK_MONOTONIC", None))


def system_clock() -> int:
    return int(time.time())


def _steady_seconds() -> float:
    return time.monotonic() if _STEADY_CLOCK_ID is None else time.clock_gettime(_STEADY_CLOCK_ID)


class _Reading(NamedTuple):
    wall: int
    trusted: int
    is_starting: bool
    """`trusted` comes from the database, so it lacks the time for which the service was down."""


class SteadyClock:
    def __init__(self, wall: Callable[[], float] = time.time, steady: Callable[[], float] = _steady_seconds) -> None:
        self._wall = wall
        self._steady = steady
        self._lock = threading.Lock()
        # An offset is a time less the steady clock. The wall clock's stays the same until it jumps.
        self._trusted_offset = wall() - steady()
        self._wall_offset = self._trusted_offset
        self._jumped_at = steady()
        self._is_starting = False

    def __call__(self) -> int:
        """The time to serve by, and to store."""
        reading = self._read()
        return max(reading.wall, reading.trusted) if reading.is_starting else reading.trusted

    def at_least(self) -> int:
        """The time by which to expire or spend something."""
        return self._read().trusted

    def at_most(self) -> int:
        """The time by which to take uploads. If a jump ahead is real, they must not be refused or expire early."""
        reading = self._read()
        return max(reading.wall, reading.trusted)

    def is_in_doubt(self) -> bool:
        """Whether the process started far from the database's last time, and does not yet know which is right."""
        return self._read().is_starting

    def step_seconds(self) -> int:
        """How far the wall clock is from the trusted time, in either direction."""
        reading = self._read()
        return abs(reading.wall - reading.trusted)

    def resume_from(self, last_seen: int | None) -> None:
        """Trust the last time that the database saw, if it saw any, above the wall clock."""
        if last_seen is not None:
            with self._lock:
                self._jumped_at = self._steady()
                self._trusted_offset = last_seen - self._jumped_at
                self._is_starting = True

    def watch(self) -> None:
        """Read the clock for ever. Unread, it could neither time a jump nor tell two short ones from a long one."""
        while True:
            self._read()
            threading.Event().wait(_WATCH_SECONDS)

    def _read(self) -> _Reading:
        with self._lock:
            wall = self._wall()
            steady = self._steady()
            offset = wall - steady
            if abs(offset - self._wall_offset) > LARGEST_DRIFT:
                self._jumped_at = steady
            self._wall_offset = offset

            most_ahead = LONGEST_RESTART if self._is_starting else LARGEST_DRIFT
            is_near = -LARGEST_DRIFT <= offset - self._trusted_offset <= most_ahead
            has_lasted = steady - self._jumped_at >= SECONDS_TO_BELIEVE
            if is_near or has_lasted:
                self._trusted_offset = offset
                self._is_starting = False
                return _Reading(int(wall), int(wall), is_starting=False)
            return _Reading(int(wall), int(steady + self._trusted_offset), self._is_starting)


def as_steady(clock: Clock | None) -> SteadyClock:
    """With none, the machine's clock. A plain function is its own steady clock, so it is always believed."""
    if clock is None:
        return SteadyClock()
    return clock if isinstance(clock, SteadyClock) else SteadyClock(clock, clock)
