"""Clocks, and the table that every timing goes into."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

Result = TypeVar("Result")

REPEATS = 5
FEW_REPEATS = 3  # for slow work
CEILING_REPEATS = 15  # for work so quick that a few runs would be mostly noise
PATIENCE_SECONDS = 600  # a timeout that no timed request should meet


@dataclass(frozen=True)
class Report:
    """Prints Markdown rows as they are measured. Each sets our work beside a peer's, or beside a ceiling."""

    setting: str

    @staticmethod
    def head() -> None:
        print("| work | setting | ours | beside | its figure | ratio | note |\n|---|---|---|---|---|---|---|")

    def time(self, work: str, seconds: float, beside: str, peer_seconds: float, note: str = "") -> None:
        ratio = f"{seconds / peer_seconds:.2f}× the time"
        self._row(work, duration(seconds), beside, duration(peer_seconds), ratio, note)

    def rate(self, work: str, per_second: float, beside: str, peer_per_second: float, note: str = "") -> None:
        ratio = f"{per_second / peer_per_second:.0%}"
        self._row(work, f"{per_second:,.0f}/s", beside, f"{peer_per_second:,.0f}/s", ratio, note)

    def _row(self, work: str, *cells: str) -> None:
        print("|", " | ".join([work, self.setting, *cells]), "|", flush=True)


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{1000 * seconds:.2f} ms"


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    """The result of one run, and its time."""
    began = time.perf_counter()
    result = work()
    return result, time.perf_counter() - began


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median time of some runs."""
    return statistics.median(timed(work)[1] for _ in range(repeats))


class Run(NamedTuple):
    seconds: float
    megabytes: int
    """The peak of memory."""


# A child inherits its parent's peak of memory, so a small process starts it.
_STARTER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)
"""


def python(*arguments: str | Path, env: Mapping[str, str] | None = None) -> Run:
    """Run a fresh interpreter to its end. `env` adds to this process's environment."""
    environment = dict(os.environ)
    environment.update(env or {})
    done = subprocess.run([sys.executable, "-c", _STARTER, *arguments], capture_output=True, text=True, env=environment)
    if done.returncode:
        raise RuntimeError(done.stderr)
    taken, megabytes = done.stdout.split()
    return Run(float(taken), int(megabytes))


COMMANDS_RUN: set[str] = set()
"""The first word, and the first two, of each `hereabouts` command so far. One of them is the command's name."""


def command(*arguments: str | Path, env: Mapping[str, str] | None = None) -> Run:
    words = [str(argument) for argument in arguments]
    COMMANDS_RUN.add(words[0])
    COMMANDS_RUN.add(" ".join(words[:2]))
    return python("-m", "hereabouts_tools", *arguments, env=env)
