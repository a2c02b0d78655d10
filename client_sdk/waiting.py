"""How long to wait for a server, for the SDK and the `hereabouts` commands alike. A server may lie, or never finish."""

import math
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from datetime import UTC
from typing import TypeVar

Result = TypeVar("Result")

LONGEST_RETRY_AFTER_SECONDS = 3600
"""A longer `Retry-After` counts as this long, so that one wrong header cannot cut a device off for good."""

_STATUSES_WITH_RETRY_AFTER = (429, 503)


class RetryAfter:
    """The time before which one server has asked not to be called. Threads may share it."""

    def __init__(self) -> None:
        self.status = 0
        """Of the answer that asked."""
        self._until = -math.inf
        self._lock = threading.Lock()

    def note(self, status: int, headers: Mapping[str, str]) -> float | None:
        """Take note of an answer. Return the seconds that it asks for, if it does."""
        if status not in _STATUSES_WITH_RETRY_AFTER:
            return None
        seconds = _seconds_asked(headers)
        if seconds is None:
            return None
        seconds = min(max(seconds, 0), LONGEST_RETRY_AFTER_SECONDS)
        with self._lock:
            self.status = status
            self._until = max(self._until, time.monotonic() + seconds)
        return seconds

    def seconds_left(self) -> float:
        return max(self._until - time.monotonic(), 0)

    def wait(self, most_seconds: float) -> float | None:
        """Sleep until the server may be called, and return for how long. None if that takes over `most_seconds`."""
        waited = 0.0
        while seconds := self.seconds_left():  # another thread may be asked for more meanwhile
            if waited + seconds > most_seconds:
                return None
            time.sleep(seconds)
            waited += seconds
        return waited


def _seconds_asked(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "").strip()
    if value.isdecimal():
        return float(value)
    until = _http_date(value)
    if until is None:
        return None
    # By the server's own clock where it tells it, since a device's may be far off.
    now = _http_date(headers.get("date", "")) or time.time()
    return until - now


def _http_date(text: str) -> float | None:
    from email.utils import parsedate_to_datetime  # slow to import, and seldom needed

    try:
        date = parsedate_to_datetime(text)
        return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None


def finish_within(seconds: float, exchange: Callable[[], Result]) -> Result:
    """Return what `exchange` returns, or raise `TimeoutError` and leave it behind.

    httpx limits only the silence between two bytes, and cannot be interrupted while headers drip in. So the exchange
    runs in a thread, which does not keep the program from exiting.
    """
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(exchange())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome.result(seconds)
