"""Small reads that nearly every request makes, compiled once and run straight on the driver.

SQLAlchemy's pool, events and result objects cost ten times what such a read does. Values come back as the driver gives
them, so on SQLite a boolean is a number and JSON is text.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import sqlalchemy as sa
from greenlet import getcurrent, greenlet
from pydantic_core import to_json
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from hereabouts_infra.db.statements import array_text

if TYPE_CHECKING:
    from hereabouts_infra.db.pipeline import Pipeline

Rows = sa.Select[*tuple[Any, ...]]
Result = TypeVar("Result")


class one_of(FunctionElement[bool]):
    """`one_of(column, sa.bindparam(name))`: the column is among the integers of a list that the lookup is given."""

    inherit_cache = True


@compiles(one_of)
def _one_of(element: one_of, compiler: Any, **options: Any) -> str:
    column, values = (compiler.process(each, **options) for each in element.clauses)
    if compiler.dialect.name == "postgresql":
        return f"{column} = ANY({values}::bigint[])"
    return f"{column} IN (SELECT value FROM json_each({values}))"


class _Compiled(NamedTuple):
    text: str
    constants: dict[str, Any]
    numbered_text: str
    order: list[str]


class _Pausing(greenlet):
    """Work that is set aside at each lookup, until its rows have come."""


class Lookups:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine, self._is_sqlite = engine, engine.dialect.name == "sqlite"
        self._compiled: dict[Rows, _Compiled] = {}
        self._idle = deque[tuple[Any, Any]]()
        self._pipeline: Pipeline | None = None

    async def sharing_round_trips(self, work: Callable[[], Result]) -> Result:
        """Run plain code on the event loop. While one of its lookups is with PostgreSQL, the loop serves others.

        `work` must hold no lock across a lookup.
        """
        if self._is_sqlite:
            return work()
        done: asyncio.Future[Result] = asyncio.get_running_loop().create_future()

        def run() -> None:
            try:
                done.set_result(work())
            except Exception as error:
                if not done.cancelled():
                    done.set_exception(error)

        _Pausing(run).switch()
        return await done

    def __call__(self, query: Rows, **values: Any) -> list[Any]:
        """The committed rows of a query that is a module's constant. Do not change them: they may be shared."""
        compiled = self._compiled.get(query) or self._compile(query)
        for name, value in values.items():
            if type(value) is list:
                values[name] = to_json(value).decode() if self._is_sqlite else array_text(value)
        values = compiled.constants | values
        try:
            rows = self._together(compiled, values) if type(getcurrent()) is _Pausing else None
            return self._alone(compiled, values) if rows is None else rows
        except self._engine.dialect.loaded_dbapi.OperationalError as error:
            # If the database has restarted, the other connections are as dead as this one.
            self._close_idle()
            self._engine.dispose()
            raise sa.exc.OperationalError(None, None, error) from error

    def _compile(self, query: Rows) -> _Compiled:
        kind: Any = sqlite.dialect if self._is_sqlite else postgresql.psycopg.dialect
        styles = "named" if self._is_sqlite else "pyformat", "numeric_dollar"
        named, numbered = (query.compile(dialect=kind(paramstyle=style)) for style in styles)
        self._compiled[query] = _Compiled(str(named), dict(named.params), str(numbered), numbered.positiontup or [])
        return self._compiled[query]

    def _together(self, query: _Compiled, values: dict[str, Any]) -> list[Any] | None:
        if self._pipeline is None or self._pipeline.is_broken:
            from hereabouts_infra.db.pipeline import Pipeline  # it loads psycopg, which SQLite does without

            self._pipeline = Pipeline(self._connect())
        work, texts = getcurrent(), tuple([str(values[each]).encode() for each in query.order])
        self._pipeline.ask((query.numbered_text, texts), work.switch)
        assert work.parent is not None
        rows: list[Any] | None = work.parent.switch()
        return rows

    def _alone(self, query: _Compiled, values: dict[str, Any]) -> list[Any]:
        try:
            connection, cursor = self._idle.pop()
        except IndexError:
            cursor = (connection := self._connect()).cursor()
        try:
            rows: list[Any] = cursor.execute(query.text, values).fetchall()
            return rows
        finally:
            self._idle.append((connection, cursor))

    def _connect(self) -> Any:
        pooled = self._engine.raw_connection()
        pooled.detach()
        return pooled.dbapi_connection

    def _close_idle(self) -> None:
        while self._idle:
            self._idle.pop()[0].close()

    def close(self) -> None:
        self._close_idle()
        if self._pipeline:
            self._pipeline.close()
