"""What each server's routes and jobs start from."""

import sqlalchemy as sa

from hereabouts_infra.clock import Clock
from hereabouts_infra.database import Database
from hereabouts_infra.jobs import jobs
from hereabouts_infra.keys import KeyRing, keys
from hereabouts_infra.rate_limits import rate_counts
from hereabouts_infra.settings import ServerSettings


class Server:
    def __init__(self, settings: ServerSettings, clock: Clock) -> None:
        self.clock, self.database = clock, Database(settings.database_url.get_secret_value())
        self.keys = KeyRing(self.database)

    def close(self) -> None:
        self.database.close()


def add_shared_tables(metadata: sa.MetaData) -> None:
    for table in (jobs, keys, rate_counts):
        table.to_metadata(metadata)
