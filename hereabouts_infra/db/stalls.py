"""How long a process waits for its database, and what it calls a wait that ends badly."""

import sqlite3
import time
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal

import psycopg
import sqlalchemy as sa

from hereabouts_infra.db.silence import WentSilent

Cause = Literal["lock", "silence", "disk", "other"]


@dataclass(frozen=True)
class Patience:
    lock_seconds: float
    """For each lock, SQLite's one write lock included."""
    idle_seconds: float = 0
    """PostgreSQL ends a write transaction that sends nothing for this long, as when its process froze. 0 for never."""


FOR_COMMANDS = Patience(lock_seconds=600)
REQUEST_LOCK_SECONDS = 4
JOB_LOCK_SECONDS = 30


request_began: ContextVar[float | None] = ContextVar("request_began", default=None)
"""By the monotonic clock. The threads that work for a request inherit it."""
_ANSWER_SECONDS = 10
_SECONDS_TO_REFUSE = 1.5
_SHORTEST_WAIT = 0.5


def within_the_request(lock_seconds: float) -> float:
    """Shorten a wait, so that the waits of one request do not add up to ten seconds.

    A request that has passed them is doing long work, such as the operator's release, and has nothing to gain by it.
    """
    began = request_began.get()
    if began is None:
        return lock_seconds
    seconds_left = began + _ANSWER_SECONDS - time.monotonic()
    if seconds_left < 0:
        return lock_seconds
    return min(lock_seconds, max(round(seconds_left - _SECONDS_TO_REFUSE, 1), _SHORTEST_WAIT))


class WritesRefused(Exception):
    """This process may write nothing at all."""


class Stalled(sa.exc.TimeoutError):
    def __init__(self, cause: Cause) -> None:
        super().__init__(f"the database is stalled ({cause})")
        self.cause = cause


_SQLITE_CAUSES: dict[int, Cause] = {
    sqlite3.SQLITE_BUSY: "lock",
    sqlite3.SQLITE_FULL: "disk",
    sqlite3.SQLITE_IOERR: "disk",
    sqlite3.SQLITE_READONLY: "disk",
}
_SQLITE_PRIMARY_CODE = 0xFF
"""The bits above these refine it."""


def cause_of(error: BaseException) -> Cause | None:
    """Why the database failed. None for any other error, such as a faulty statement."""
    if isinstance(error, Stalled):
        return error.cause
    from_driver = error.orig if isinstance(error, sa.exc.DBAPIError) else error
    match from_driver:
        case WentSilent() | psycopg.errors.ConnectionTimeout():
            return "silence"
        case psycopg.errors.LockNotAvailable():
            return "lock"
        case psycopg.errors.DiskFull() | psycopg.errors.IoError() | psycopg.errors.ReadOnlySqlTransaction():
            return "disk"
        case sqlite3.OperationalError():
            code = getattr(from_driver, "sqlite_errorcode", 0)  # an error of the driver's own has none
            return _SQLITE_CAUSES.get(code & _SQLITE_PRIMARY_CODE, "other")
        case psycopg.OperationalError() | psycopg.InterfaceError() | sa.exc.TimeoutError():
            return "other"
        case psycopg.errors.IdleInTransactionSessionTimeout():
            return "other"
    return None


def concerns_everyone(error: BaseException) -> bool:
    """Whether the database is not available, so that no other item would fare any better."""
    return isinstance(error, WritesRefused) or cause_of(error) is not None
