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
from hereabouts_core.arrays import Bools, Ints
from hereabouts_infra.db.queries import among, fetch_columns

LIKELY_TIE = 0.25
"""From this probability upward, a tie counts as an edge in choosing invitees."""

_STATS_COLUMNS = ("week", "invited_that_week", "thousandths_shown", "accepted")


class MemberCache:
    """Everything is indexed by member number. Use it only inside `current()`."""

    def __init__(self, server: App) -> None:
        self._database = server.database
        self._schemas = server.instance_of(profiles.Schemas)
        self._lock = threading.Lock()
        # How far the copy has caught up.
        self._revision = 0
        self._erasures = 0
        self._ties_version = (0, 0)

        # It starts with the one number that no member has, 0.
        self.exists: Bools = np.zeros(1, dtype=bool)
        self.usual_tile: Ints = np.zeros(1, dtype=np.int64)
        """0 for a member who has none."""
        self.invitation_stats: dict[str, Ints] = {name: np.zeros(1, dtype=np.int64) for name in _STATS_COLUMNS}
        self.friends: Matrix = sparse.csr_array(np.zeros((1, 1), dtype=np.float32))
        self._likely_ties = self.friends
        self.acquaintances = self.friends
        """Friendships, and likely ties at their probability."""
        self.reports = Reports(self._schemas.get)
        self.reports.grow(1)
        self.population = self._population()

    @contextmanager
    def current(self) -> Iterator["MemberCache"]:
        """Catch up with the database, and keep other threads out until the caller is done."""
        with self._lock:
            with self._database.snapshot() as connection:
                self._catch_up(connection)
            yield self

    def _catch_up(self, connection: sa.Connection) -> None:
        members_changed = self._catch_up_on_members(connection)
        ties_changed = self._catch_up_on_ties(connection)
        if members_changed or ties_changed:
            self.acquaintances = self.friends
            if self._likely_ties.nnz:
                likely_ties = graphs.resized(self._likely_ties, len(self.exists))
                self.acquaintances = Matrix(self.friends.maximum(likely_ties))

    def _catch_up_on_members(self, connection: sa.Connection) -> bool:
        """Return whether any member was loaded again."""
        revision = counters.value(connection, counters.REVISION)
        if revision == self._revision:
            return False
        changed = np.append(revisions.members_changed_after(connection, self._revision), self._erased(connection))
        if len(changed):
            self._grow(int(changed.max()) + 1)
            self._reload_users(connection, changed)
            self._reload_friends(connection, changed)
            self._reload_reports(connection, changed)
        self._reload_invitation_stats(connection)
        self._revision = revision
        return len(changed) > 0

    def _catch_up_on_ties(self, connection: sa.Connection) -> bool:
        """Return whether the ties were loaded again."""
        generation = ties.current(connection)
        if generation is None:
            return False
        version = (generation.id, generation.refreshed_members)
        if version == self._ties_version:
            return False
        self._likely_ties = ties.likely(connection, generation, LIKELY_TIE)
        self._ties_version = version
        return True

    def _erased(self, connection: sa.Connection) -> Ints:
        """An erased member leaves no revision behind, so they are found by looking at who is left."""
        erasures = counters.value(connection, counters.ERASURES)
        if erasures == self._erasures:
            return np.zeros(0, dtype=np.int64)
        self._erasures = erasures
        (remaining,) = fetch_columns(connection, sa.select(users.c.member))
        return np.setdiff1d(np.flatnonzero(self.exists), remaining)

    def _grow(self, size: int) -> None:
        if size <= len(self.exists):
            return
        padding = (0, size - len(self.exists))
        self.exists = np.pad(self.exists, padding)
        self.usual_tile = np.pad(self.usual_tile, padding)
        self.invitation_stats = {name: np.pad(column, padding) for name, column in self.invitation_stats.items()}
        self.reports.grow(size)

    def _reload_users(self, connection: sa.Connection, changed: Ints) -> None:
        query = sa.select(users.c.member, sa.func.coalesce(users.c.usual_tile, 0))
        member, tile = fetch_columns(connection, query.where(among(connection, users.c.member, changed.tolist())))
        self.exists[changed] = False
        self.exists[member] = True
        self.usual_tile[changed] = 0
        self.usual_tile[member] = tile

    def _reload_friends(self, connection: sa.Connection, changed: Ints) -> None:
        query = sa.select(friendships).where(among(connection, friendships.c.member, changed.tolist()))
        member, friend = fetch_columns(connection, query)
        size = len(self.exists)
        self.friends = graphs.with_rows_replaced(self.friends, changed, graphs.incidence(member, friend, (size, size)))

    def _reload_reports(self, connection: sa.Connection, changed: Ints) -> None:
        self.reports.clear(changed)
        profiles.load(connection, self.reports, changed.tolist())
        self.population = self._population()

    def _reload_invitation_stats(self, connection: sa.Connection) -> None:
        query = sa.select(invitation_stats.c.member, *invitation_stats.c[_STATS_COLUMNS])
        member, *columns = fetch_columns(connection, query.where(invitation_stats.c.revision > self._revision))
        for name, column in zip(_STATS_COLUMNS, columns, strict=True):
            self.invitation_stats[name][member] = column

    def _population(self) -> Population:
        return Population(StandIns(self._schemas.current, self.reports), self.reports.rows, np.ones(self.reports.size))
