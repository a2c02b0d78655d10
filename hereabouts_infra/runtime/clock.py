"""Time is passed in, so that a test can wait fourteen days at once."""

import time
from collections.abc import Callable

Clock = Callable[[], int]
"""Returns the seconds since 1970."""


def system_clock() -> int:
    return int(time.time())
