"""This process's copy of the friend graph and the reports, brought up to date before each use."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import sqlalchemy as sa
from scipy import sparse

from app import counters, graphs
from app.context import App
from app.graphs import Matrix
from app.profiles import store as profiles
from app.profiles.reports import Reports
from app.users.tables import friendships, users
from hereabouts_core.arrays import Bools, Ints
from hereabouts_infra.database import among, fetch_columns


class Roster:
    """Everything is indexed by member number."""

    def __init__(self, server: App) -> None:
        self._database, self._in_use, self._revision = server.database, threading.Lock(), 0
        self.exists: Bools = np.zeros(1, dtype=bool)
        self.friends: Matrix = sparse.csr_array(np.zeros((1, 1), dtype=np.float32))
        self.reports = Reports(server.kept(profiles.Schemas).get, size=1)

    @contextmanager
    def current(self) -> Iterator["Roster"]:
        with self._in_use:
            with self._database.snapshot() as connection:
                revision = counters.value(connection, "revision")
                if revision != self._revision:
                    query = sa.select(counters.touched.c.member).where(counters.touched.c.revision > self._revision)
                    self._reload(connection, fetch_columns(connection, query)[0])
                    self._revision = revision
            yield self

    def _reload(self, connection: sa.Connection, changed: Ints) -> None:
        size, listed = max(len(self.exists), int(changed.max(initial=0)) + 1), changed.tolist()
        self.exists = np.pad(self.exists, (0, size - len(self.exists)))
        self.exists[changed] = False
        present = sa.select(users.c.member).where(among(connection, users.c.member, listed))
        self.exists[fetch_columns(connection, present)[0]] = True

        member, friend = fetch_columns(
            connection, sa.select(friendships).where(among(connection, friendships.c.member, listed))
        )
        self.friends = graphs.with_rows_replaced(self.friends, changed, graphs.incidence(member, friend, (size, size)))

        self.reports.grow(size)
        self.reports.clear(changed)
        profiles.load(connection, self.reports, listed)
