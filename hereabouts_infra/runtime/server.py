"""What each server's routes and jobs start from."""

import threading
from collections.abc import Callable
from typing import Any, Self, TypeVar

import sqlalchemy as sa

from hereabouts_infra.db.database import Database
from hereabouts_infra.http.rate_limits import rate_counts
from hereabouts_infra.runtime.clock import Clock
from hereabouts_infra.runtime.jobs import jobs
from hereabouts_infra.runtime.journal import Journal, journal_entries, journal_files
from hereabouts_infra.runtime.keys import KeyRing, keys
from hereabouts_infra.runtime.settings import ServerSettings

Kept = TypeVar("Kept")


class Server:
    def __init__(self, party: str, settings: ServerSettings, clock: Clock) -> None:
        database_url = settings.database_url.get_secret_value()
        self.clock = clock
        self.database = Database(database_url)
        self.journal = Journal(party, database_url, settings.journal_folder)
        self.keys = KeyRing(self.database)
        self._kept: dict[object, Any] = {}
        self._making = threading.RLock()

    def kept(self, kind: Callable[[Self], Kept]) -> Kept:
        """This process's one instance of a feature's state, made on first use."""
        if kind not in self._kept:
            with self._making:
                if kind not in self._kept:
                    self._kept[kind] = kind(self)
        made: Kept = self._kept[kind]
        return made

    def close(self) -> None:
        self.database.close()


def add_shared_tables(metadata: sa.MetaData) -> None:
    for table in (jobs, keys, rate_counts, journal_entries, journal_files):
        table.to_metadata(metadata)
