"""A process whose wall clock the test sets, through libfaketime.

Under libfaketime 0.9.10, Python's `time.sleep` fails with EINVAL. The servers wait with `threading.Event`, which works.
"""

from pathlib import Path

import pytest

from tests.processes import Process

CACHE_SECONDS = 1
"""How long libfaketime goes without reading its file again."""


class ProcessWithFakedClock(Process):
    def __init__(self, line, env, log):
        library = min(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), default=None)
        if not library:
            pytest.skip("libfaketime is not installed")
        self._clock_file = log.with_suffix(".clock")
        self.set_clock(days_ahead=0)
        faking = {
            "LD_PRELOAD": str(library),
            "FAKETIME_TIMESTAMP_FILE": str(self._clock_file),
            "FAKETIME_CACHE_DURATION": str(CACHE_SECONDS),
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",  # with it, threads spin while they wait for the GIL
            "NO_FAKE_STAT": "1",
        }
        super().__init__(line, env | faking, log)

    def set_clock(self, days_ahead):
        draft = self._clock_file.with_suffix(".draft")
        draft.write_text(f"{days_ahead:+}d")
        draft.replace(self._clock_file)

    def close(self):
        """Killed, libfaketime leaves its shared memory behind."""
        super().close()
        for name in ("faketime_shm", "sem.faketime_sem"):
            Path(f"/dev/shm/{name}_{self.running.pid}").unlink(missing_ok=True)
