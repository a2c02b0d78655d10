"""Whether this replica's database can be read and written."""

import time

import sqlalchemy as sa

from hereabouts_infra.db import stalls
from hereabouts_infra.db.database import Database
from hereabouts_infra.db.inserts import upsert
from hereabouts_infra.http.errors import Unavailable
from hereabouts_infra.runtime.tables import rate_counts

_SECONDS_BETWEEN_TRIAL_WRITES = 1
"""Anyone may ask, and a write waits for the disk."""
_TRIAL_LOCK_SECONDS = 0.1
_UNREADY_AFTER_A_FULL_DISK = 5
"""In seconds. A small trial write may fit where a caller's did not."""


class Readiness:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._next_trial_at = 0.0
        self._refusal: str | None = None
        """Why this process may not write, though the database could be written to."""

    def require(self) -> None:
        with self._database.read() as connection:
            connection.exec_driver_sql("SELECT * FROM alembic_version").all()
        is_writable = self.is_writable()
        if self._refusal is not None:
            raise Unavailable(self._refusal)
        if not is_writable:
            raise Unavailable("the database cannot be written to; its disk may be full")

    def is_writable(self) -> bool:
        if time.monotonic() >= self._next_trial_at:
            self._next_trial_at = time.monotonic() + _SECONDS_BETWEEN_TRIAL_WRITES
            self._try_writing()
        return not self._database.has_failed("disk", within=_UNREADY_AFTER_A_FULL_DISK)

    def _try_writing(self) -> None:
        """A held lock is no reason to take a replica away from its readers."""
        try:
            with self._database.write(lock_seconds=_TRIAL_LOCK_SECONDS) as connection:
                # Two changes, since SQLite does not write a page that has stayed the same.
                upsert(connection, rate_counts, minute=0, caller="readiness", count=0)
                connection.execute(rate_counts.delete().where(rate_counts.c.minute == 0))
            self._refusal = None
        except stalls.WritesRefused as refusal:
            self._refusal = str(refusal)
        except sa.exc.SQLAlchemyError as error:
            if stalls.cause_of(error) not in ("lock", "disk"):
                raise
