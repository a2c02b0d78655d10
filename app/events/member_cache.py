"""This process's copy of all that choosing invitees needs, brought up to date before each use."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import sqlalchemy as sa
from scipy import sparse

from app import counters, graphs, revisions
from app.context import App
from app.events.tables import invitation_stats
from app.friends.tables import friendships
from app.graphs import Matrix
from app.profiles import store as profiles
from app.profiles.reports import Reports
from app.stats.estimation import Population, StandIns
from app.ties import store as ties
from app.users.tables import users
from hereabouts_core.arrays import Ints
from hereabouts_infra.db.queries import among, fetch_columns

LIKELY_TIE = 0.25

_STANDING = ("week", "invited_that_week", "thousandths_shown", "accepted")


class MemberCache:
    """Everything is indexed by member number."""

    def __init__(self, server: App) -> None:
        self._database, self._schemas, self._in_use = server.database, server.kept(profiles.Schemas), threading.Lock()
        self._revision = self._erasures = 0
        self._ties = 0, 0
        self._columns = np.zeros((2 + len(_STANDING), 1), dtype=np.int64)
        self._likely: Matrix = sparse.csr_array(np.zeros((1, 1), dtype=np.float32))
        self.friends = self.acquaintances = self._likely
        """Declared friendships; and those with likely ties added as soft edges."""
        self.reports = Reports(self._schemas.get)
        self.reports.grow(1)
        self.population = self._population()

    @property
    def exists(self) -> Ints:
        return np.asarray(self._columns[0])

    @property
    def usual_tile(self) -> Ints:
        return np.asarray(self._columns[1])

    def standing(self, name: str) -> Ints:
        return np.asarray(self._columns[2 + _STANDING.index(name)])

    @contextmanager
    def current(self) -> Iterator["MemberCache"]:
        with self._in_use:
            with self._database.snapshot() as connection:
                self._catch_up(connection)
            yield self

    def _catch_up(self, connection: sa.Connection) -> None:
        revision, generation, graph = (
            counters.value(connection, counters.REVISION),
            ties.current(connection),
            self.friends,
        )
        if revision != self._revision:
            changed = np.append(revisions.members_changed_after(connection, self._revision), self._erased(connection))
            if len(changed):
                self._reload(connection, changed)
            query = sa.select(*invitation_stats.c["member", *_STANDING]).where(
                invitation_stats.c.revision > self._revision
            )
            member, *columns = fetch_columns(connection, query)
            self._columns[2:, member], self._revision = columns, revision
        if generation and (version := (generation.id, generation.refreshed_members)) != self._ties:
            self._likely, self._ties = ties.likely(connection, generation, LIKELY_TIE), version
        elif graph is self.friends:
            return
        self.acquaintances = self.friends
        if self._likely.nnz:
            self.acquaintances = Matrix(self.friends.maximum(graphs.resized(self._likely, len(self.exists))))

    def _erased(self, connection: sa.Connection) -> Ints:
        before, self._erasures = self._erasures, counters.value(connection, counters.ERASURES)
        if before == self._erasures:
            return np.zeros(0, dtype=np.int64)
        return np.setdiff1d(np.flatnonzero(self.exists), fetch_columns(connection, sa.select(users.c.member))[0])

    def _reload(self, connection: sa.Connection, changed: Ints) -> None:
        size, listed = max(len(self.exists), int(changed.max()) + 1), changed.tolist()
        self._columns = np.pad(self._columns, ((0, 0), (0, size - len(self.exists))))
        self._columns[:2, changed] = 0
        present = sa.select(users.c.member, sa.func.coalesce(users.c.usual_tile, 0))
        member, tile = fetch_columns(connection, present.where(among(connection, users.c.member, listed)))
        self._columns[0, member], self._columns[1, member] = 1, tile

        member, friend = fetch_columns(
            connection, sa.select(friendships).where(among(connection, friendships.c.member, listed))
        )
        self.friends = graphs.with_rows_replaced(self.friends, changed, graphs.incidence(member, friend, (size, size)))

        self.reports.grow(size)
        self.reports.clear(changed)
        profiles.load(connection, self.reports, listed)
        self.population = self._population()

    def _population(self) -> Population:
        return Population(StandIns(self._schemas.current, self.reports), self.reports.rows, np.ones(self.reports.size))
