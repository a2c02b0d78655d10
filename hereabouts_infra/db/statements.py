"""Statements that SQLite and PostgreSQL spell differently: locks, upserts, and many values as one parameter."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from pydantic_core import to_json
from sqlalchemy.dialects import postgresql, sqlite


def _lock_key(name: str, number: int) -> int:
    return (zlib.crc32(name.encode()) >> 9) << 40 | number


def lock(connection: sa.Connection, name: str, number: int = 0, *, shared: bool = False) -> None:
    """Hold a named lock until the transaction ends. A writer on SQLite already excludes all others."""
    if connection.dialect.name == "postgresql":
        function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
        connection.exec_driver_sql(f"SELECT {function}(%s::bigint)", (_lock_key(name, number),))


def lock_all(connection: sa.Connection, name: str, numbers: Sequence[int]) -> None:
    """Take the locks in order, so that two takers cannot deadlock."""
    if connection.dialect.name == "postgresql":
        query = "SELECT pg_advisory_xact_lock(%s::bigint | n) FROM unnest(%s::bigint[]) AS n"
        connection.exec_driver_sql(query, (_lock_key(name, 0), sorted(numbers)))


def try_locks(connection: sa.Connection, name: str, numbers: Sequence[int]) -> list[int]:
    """Take those of the locks that nobody holds, and return their numbers."""
    if connection.dialect.name != "postgresql":
        return list(numbers)
    query = "SELECT n FROM unnest(%s::bigint[]) AS n WHERE pg_try_advisory_xact_lock(%s::bigint | n)"
    return list(connection.exec_driver_sql(query, (list(numbers), _lock_key(name, 0))).scalars())


def insert(connection: sa.Connection, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that takes ON CONFLICT clauses."""
    return postgresql.insert(table) if connection.dialect.name == "postgresql" else sqlite.insert(table)


def upsert(connection: sa.Connection, table: sa.Table, **values: Any) -> None:
    statement = insert(connection, table).values(values)
    connection.execute(statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=values))


def insert_columns(connection: sa.Connection, table: sa.Table, columns: Mapping[str, Any], conflict: str = "") -> None:
    """Insert many rows. A column is a list, an array or, after the first, one value for all rows.

    `conflict` is an ON CONFLICT clause's tail, such as `DO NOTHING`.
    """
    if not (rows := len(next(iter(columns.values())))):
        return
    lists = (column.tolist() if isinstance(column, np.ndarray) else column for column in columns.values())
    values = [column if isinstance(column, list) else [column] * rows for column in lists]
    head = f"INSERT INTO {table.name} ({', '.join(map(connection.dialect.identifier_preparer.quote, columns))})"
    tail = f"ON CONFLICT {conflict}" if conflict else ""
    if connection.dialect.name == "postgresql":
        types = [table.c[name].type for name in columns]
        sent = [array_text(v) if isinstance(t, sa.Integer) else v for t, v in zip(types, values, strict=True)]
        arrays = ", ".join(
            f"{'%s' if isinstance(each, sa.Integer) else '%b'}::{each.compile(connection.dialect)}[]" for each in types
        )
        connection.exec_driver_sql(f"{head} SELECT * FROM unnest({arrays}) {tail}", tuple(sent))
    else:
        marks = ", ".join("?" * len(columns))
        connection.exec_driver_sql(f"{head} VALUES ({marks}) {tail}", list(zip(*values, strict=True)))


def array_text(integers: Sequence[int | None]) -> str:
    """A PostgreSQL array. The driver would write a list of integers ten times slower."""
    return f"{{{to_json(integers).decode()[1:-1]}}}"


def _integers(values: Sequence[int]) -> sa.ColumnElement[Any]:
    # With no type of its own, or PostgreSQL would parse the text again for every row.
    return sa.cast(sa.literal(array_text(values), sa.types.NullType()), postgresql.ARRAY(sa.BigInteger))


def among(connection: sa.Connection, column: sa.ColumnElement[Any], values: Iterable[Any]) -> sa.ColumnElement[bool]:
    """`column IN values`, sent as one parameter, since both databases limit the number of parameters."""
    if connection.dialect.name == "postgresql":
        if isinstance(column.type, sa.Integer):
            return column == sa.any_(_integers(list(values)))
        return column == sa.any_(sa.literal(list(values), postgresql.ARRAY(column.type)))
    each = sa.func.json_each(sa.literal(list(values), sa.JSON)).table_valued("value")
    return column.in_(sa.select(each.c.value))


def as_table(connection: sa.Connection, **columns: NDArray[np.int64]) -> sa.FromClause:
    """Columns of integers, to join with."""
    if connection.dialect.name == "postgresql":
        arrays = (_integers(each.tolist()) for each in columns.values())
        return sa.func.unnest(*arrays).table_valued(*columns).render_derived()
    rows = sa.func.json_each(sa.literal(np.transpose([*columns.values()]).tolist(), sa.JSON)).table_valued("value")
    cells = (sa.func.json_extract(rows.c.value, f"$[{at}]").label(name) for at, name in enumerate(columns))
    return sa.select(*cells).cte().prefix_with("MATERIALIZED")


def fetch_columns(connection: sa.Connection, query: sa.Select[*tuple[Any, ...]]) -> NDArray[np.int64]:
    """Run a query of integer columns, and return one array for each column."""
    with connection.execute(query) as result:
        assert result.cursor is not None
        rows = chain.from_iterable(iter(lambda: result.cursor.fetchmany(10_000), []))
        flat = np.fromiter(chain.from_iterable(rows), dtype=np.int64)
    return np.ascontiguousarray(flat.reshape(-1, len(query.selected_columns)).T)
