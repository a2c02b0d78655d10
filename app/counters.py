"""The app's table metadata, and named counters whose values follow the order of commits."""

from collections.abc import Iterable

import sqlalchemy as sa

from hereabouts_infra.db.database import Database, new_metadata
from hereabouts_infra.db.inserts import insert, insert_columns, updating

metadata = new_metadata()

counters = sa.Table(
    "counters",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.BigInteger, nullable=False),
)

# Lets each process bring its copy of the friend graph and the reports up to date by reading only what changed.
touched = sa.Table(
    "touched",
    metadata,
    sa.Column("member", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("revision", sa.BigInteger, nullable=False, index=True),
)

_VALUE = sa.select(counters.c.value).where(counters.c.name == sa.bindparam("name"))


def advance(connection: sa.Connection, name: str, by: int = 1) -> int:
    """Add to a counter and return its new value.

    The row stays locked until the commit, so a reader who has seen one value can never miss a lower one. A sequence
    does not promise that.
    """
    statement = insert(connection, counters).values(name=name, value=by)
    added = statement.on_conflict_do_update(index_elements=["name"], set_={"value": counters.c.value + by})
    return int(connection.execute(added.returning(counters.c.value)).scalar_one())


def value(connection: sa.Connection, name: str) -> int:
    return connection.scalar(_VALUE, {"name": name}) or 0


def latest(database: Database, name: str) -> int:
    return sum(each for (each,) in database.rows(_VALUE, name=name))


def touch(connection: sa.Connection, members: Iterable[int]) -> None:
    """Note that these members' friendships, reports or standing have changed. Call it last in a transaction."""
    if unique := sorted(set(members)):
        columns = {"member": unique, "revision": advance(connection, "revision")}
        insert_columns(connection, touched, columns, updating("revision"))


def note_erasure(connection: sa.Connection, member: int) -> None:
    """Tell the copies that somebody has gone, without keeping even the number of who."""
    connection.execute(touched.delete().where(touched.c.member == member))
    advance(connection, "revision")
    advance(connection, "erasures")
