"""Playing rounds side by side, and stopping at the first failure in any thread."""

import random
import threading
import time

_MOST_ROUNDS_AT_ONCE = 5
_LOOKAHEAD = 12
"""How many waiting rounds are considered. None is overtaken for ever, since those that cannot start fill the places."""
_PAUSE_BETWEEN_STARTS = (0.1, 0.6)


class Background:
    """Its threads are daemons, so that a failure ends the test without waiting for the others to time out."""

    def __init__(self):
        self._failures = []

    def start(self, work, *arguments):
        thread = threading.Thread(target=self._run, args=(work, arguments), daemon=True)
        thread.start()
        return thread

    def raise_first_failure(self):
        if self._failures:
            raise self._failures[0]

    def _run(self, work, arguments):
        try:
            work(*arguments)
        except BaseException as failure:
            self._failures.append(failure)


def play(run, rounds, background):
    waiting = list(rounds)
    underway = {}
    began = time.monotonic()
    while waiting or underway:
        time.sleep(random.uniform(*_PAUSE_BETWEEN_STARTS))
        underway = {thread: each for thread, each in underway.items() if thread.is_alive()}
        background.raise_first_failure()
        claimed = {claim for each in underway.values() for claim in each.claims}
        free = [each for each in waiting[:_LOOKAHEAD] if each.claims.isdisjoint(claimed)]
        if free and len(underway) < _MOST_ROUNDS_AT_ONCE:
            waiting.remove(free[0])
            print(f"{time.monotonic() - began:6.1f} s: {free[0]}")
            underway[background.start(free[0].inject, run)] = free[0]
