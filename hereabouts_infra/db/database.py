"""One way to read and write, on SQLite and on PostgreSQL."""

import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from hereabouts_infra.db.queries import Query, Row
from hereabouts_infra.setup_error import SetupError

Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
"""A 64-bit primary key that the database numbers."""

THREADS = 12
"""How many requests work on the database at once."""

_CONNECT_SECONDS = 3
_SQLITE_BUSY_SECONDS = 30
_SQLITE_PRAGMAS = (
    "journal_mode=WAL",  # readers do not wait for the writer
    "synchronous=FULL",  # what is acknowledged survives a power cut
    "foreign_keys=ON",  # erasure relies on their cascades
    "secure_delete=ON",  # deleted rows are zeroed
    "temp_store=MEMORY",  # nothing spills into temporary files
    "cache_size=-32768",  # 32 MiB
)


def new_metadata() -> sa.MetaData:
    """Every constraint gets a name, which a migration on SQLite needs in order to alter it."""
    return sa.MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )


class Database:
    def __init__(self, url: str) -> None:
        self.engine = _connect(url)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        # SQLite's own waiting is a sleep and a retry, so writers of one process queue here instead.
        self._one_writer: AbstractContextManager[object] = threading.Lock() if self.is_sqlite else nullcontext()
        self.around_writes: Callable[[sa.Connection], AbstractContextManager[object]] = nullcontext
        """Entered at the start of each write transaction, and left just before its commit."""

    def read(self) -> sa.Connection:
        """A connection on which each statement sees what is committed."""
        return self.engine.connect()

    def rows(self, query: Query, **parameters: Any) -> Sequence[Row]:
        """The committed rows of one query."""
        with self.read() as connection:
            return connection.execute(query, parameters).all()

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """A connection on which all statements see the same moment."""
        with self._transaction("BEGIN" if self.is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ") as connection:
            yield connection

    @contextmanager
    def write(self, *, alone: bool = False) -> Iterator[sa.Connection]:
        """A durable transaction. On SQLite it is the only writer; on PostgreSQL take a `lock` where that matters.

        One that writes `alone` waits for all others and holds them off. It is for erasures, so that no other
        transaction has to allow for rows that vanish under it.
        """
        if self.is_sqlite:
            begin = "BEGIN IMMEDIATE"
        elif alone:
            begin = "BEGIN; SELECT pg_advisory_xact_lock(0)"
        else:
            begin = "BEGIN; SELECT pg_advisory_xact_lock_shared(0)"
        with self._one_writer, self._transaction(begin) as connection, self.around_writes(connection):
            yield connection

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sa.Connection]:
        with self.engine.connect() as connection, connection.begin():
            connection.exec_driver_sql(begin)
            yield connection

    def scrub(self) -> None:
        """Clear deleted rows from SQLite's write-ahead log. `secure_delete` has zeroed them in the pages."""
        if self.is_sqlite:
            with self._one_writer, self.read() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all()

    def vacuum(self, emptied: Sequence[sa.Table]) -> None:
        """Let go of the pages of tables that have been emptied."""
        names = "" if self.is_sqlite else ", ".join(table.name for table in emptied)
        with self._one_writer, self.read() as connection:
            connection.exec_driver_sql(f"VACUUM {names}")
        self.scrub()

    def analyse(self) -> None:
        """Bring PostgreSQL's statistics up to date after a bulk change. With stale ones it scans whole tables."""
        if not self.is_sqlite:
            with self.read() as connection:
                connection.exec_driver_sql("ANALYZE (SKIP_LOCKED)")

    def close(self) -> None:
        self.engine.dispose()


def sqlite_file(address: str) -> Path | None:
    url = _parse(address)
    return Path(url.database) if url.get_backend_name() == "sqlite" and url.database else None


def _parse(address: str) -> sa.URL:
    try:
        return sa.make_url(address)
    except (sa.exc.ArgumentError, ValueError):
        raise SetupError("the database URL should start with sqlite:/// or postgresql://") from None


def _connect(address: str) -> sa.Engine:
    url = _parse(address)
    # The drivers run in autocommit, so a lone read costs one round trip, and `Database` says BEGIN itself.
    options: dict[str, Any] = {"hide_parameters": True, "pool_size": THREADS, "max_overflow": THREADS}
    if url.get_backend_name() in ("postgres", "postgresql"):
        # Nothing is prepared, since behind PgBouncer the next statement may go to another connection.
        arguments = {"connect_timeout": _CONNECT_SECONDS, "autocommit": True, "prepare_threshold": None}
        return sa.create_engine(url.set(drivername="postgresql+psycopg"), connect_args=arguments, **options)
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise SetupError("the database should be an SQLite file (sqlite:///path) or PostgreSQL (postgresql://...)")
    engine = sa.create_engine(url, connect_args={"timeout": _SQLITE_BUSY_SECONDS, "isolation_level": None}, **options)
    sa.event.listen(engine, "connect", _prepare_sqlite)
    return engine


def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    for pragma in _SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
