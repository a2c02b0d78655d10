"""Keeping two runs of the tie job, on different workers, from undoing each other's work.

Each run takes a number before it reads anything. Only the run with the highest number may change published lists or
clear the backlog: it has read all that an earlier run had yet to clear, and more recently.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from app import counters
from hereabouts_infra.db.database import Database
from hereabouts_infra.db.locks import lock

_RUNS = "tie_runs"  # the name of a counter, and of the lock that keeps it still


class Superseded(Exception):
    """A later run has started, and will do this one's work."""


class Run:
    def __init__(self, database: Database) -> None:
        self.database = database
        with database.write() as connection:
            lock(connection, _RUNS)
            self._number = counters.advance(connection, _RUNS)

    @contextmanager
    def write(self, *, alone: bool = False) -> Iterator[sa.Connection]:
        """A transaction during which this run is the latest. Raises `Superseded` if it is not."""
        with self.database.write(alone=alone) as connection:
            lock(connection, _RUNS)
            if counters.value(connection, _RUNS) != self._number:
                raise Superseded
            yield connection
