"""Clocks, and the table that every timing goes into."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


@dataclass(frozen=True)
class Report:
    """Prints Markdown rows as they are measured."""

    setting: str

    @staticmethod
    def head() -> None:
        print("| work | setting | ours | beside | its figure | ratio | note |\n|---|---|---|---|---|---|---|")

    def time(self, work: str, seconds: float, beside: str, theirs: float, note: str = "") -> None:
        self._row(work, duration(seconds), beside, duration(theirs), f"{seconds / theirs:.2f}× the time", note)

    def rate(self, work: str, per_second: float, beside: str, theirs: float, note: str = "") -> None:
        self._row(work, f"{per_second:,.0f}/s", beside, f"{theirs:,.0f}/s", f"{per_second / theirs:.0%}", note)

    def _row(self, work: str, *cells: str) -> None:
        print("|", " | ".join([work, self.setting, *cells]), "|", flush=True)


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{1000 * seconds:.2f} ms"


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median time of some runs."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


class Run(NamedTuple):
    seconds: float
    megabytes: int


# A child inherits its parent's peak of memory, so a small process starts it.
_STARTER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10)
"""


def python(*arguments: str | Path, env: Mapping[str, str] | None = None) -> Run:
    """Run a fresh interpreter to its end."""
    line = [sys.executable, "-c", _STARTER, *arguments]
    done = subprocess.run(line, capture_output=True, text=True, env={**os.environ, **(env or {})})
    if done.returncode:
        raise RuntimeError(done.stderr)
    taken, megabytes = done.stdout.split()
    return Run(float(taken), int(megabytes))


COMMANDS_RUN: set[str] = set()
"""The first word, and the first two, of each `hereabouts` command so far."""


def command(*arguments: str | Path, env: Mapping[str, str] | None = None) -> Run:
    COMMANDS_RUN.update(" ".join(map(str, arguments[:length])) for length in (1, 2))
    return python("-m", "hereabouts_tools", *arguments, env=env)
