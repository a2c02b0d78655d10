"""Small reads that nearly every request makes, compiled once and run straight on the driver.

SQLAlchemy's pool, events and result objects cost ten times what such a read does. Values come back as the driver gives
them, so on SQLite a boolean is a number and JSON is text.
"""

from collections import deque
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

Rows = sa.Select[*tuple[Any, ...]]


class one_of(FunctionElement[bool]):
    """`one_of(column, sa.bindparam(name))`: the column is among the integers of a list that the lookup is given."""

    inherit_cache = True


@compiles(one_of)
def _one_of(element: one_of, compiler: Any, **options: Any) -> str:
    column, values = (compiler.process(each, **options) for each in element.clauses)
    if compiler.dialect.name == "postgresql":
        return f"{column} = ANY({values}::bigint[])"
    return f"{column} IN (SELECT value FROM json_each({values}))"


class Lookups:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine, self._is_sqlite = engine, engine.dialect.name == "sqlite"
        self._dialect = sqlite.dialect(paramstyle="named") if self._is_sqlite else postgresql.psycopg.dialect()  # type: ignore[no-untyped-call]
        self._compiled: dict[Rows, tuple[str, dict[str, Any]]] = {}
        self._idle = deque[tuple[Any, Any]]()

    def __call__(self, query: Rows, **values: Any) -> list[Any]:
        """The committed rows of a query that is a module's constant."""
        if query not in self._compiled:
            compiled = query.compile(dialect=self._dialect)
            self._compiled[query] = str(compiled), dict(compiled.params)
        text, constants = self._compiled[query]
        for name, value in values.items():
            if type(value) is list:
                listed = to_json(value).decode()
                values[name] = listed if self._is_sqlite else f"{{{listed[1:-1]}}}"
        try:
            connection, cursor = self._take()
            try:
                rows: list[Any] = cursor.execute(text, constants | values).fetchall()
            finally:
                self._idle.append((connection, cursor))
        except self._engine.dialect.loaded_dbapi.OperationalError as error:
            # If the database has restarted, the other connections are as dead as this one.
            self.close()
            self._engine.dispose()
            raise sa.exc.OperationalError(None, None, error) from error
        return rows

    def _take(self) -> tuple[Any, Any]:
        try:
            return self._idle.pop()
        except IndexError:
            pooled = self._engine.raw_connection()
            pooled.detach()
            return pooled, pooled.cursor()

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[0].dbapi_connection.close()
