"""Whose visits, friendships, attendance or consent have changed since their ties were worked out."""

from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from app.ties.runs import Run
from app.ties.tables import backlog
from hereabouts_core.arrays import Ints
from hereabouts_infra.db.inserts import insert_columns, updating
from hereabouts_infra.db.queries import among, fetch_columns

_ROWS_PER_TRANSACTION = 5000  # so that other writers never wait long
_CLEAR = backlog.delete().where(backlog.c.member == sa.bindparam("who"), backlog.c.change_count == sa.bindparam("seen"))


class Backlog(NamedTuple):
    members: Ints
    change_counts: Ints


def add(connection: sa.Connection, members: Collection[int]) -> None:
    columns = {"member": sorted(members), "change_count": 1}
    insert_columns(connection, backlog, columns, updating(added=("change_count",)))


def read(connection: sa.Connection) -> Backlog:
    query = sa.select(backlog.c.member, backlog.c.change_count).order_by(backlog.c.member)
    members, change_counts = fetch_columns(connection, query)
    return Backlog(members, change_counts)


def among_waiting(connection: sa.Connection, members: Collection[int]) -> list[int]:
    return list(connection.scalars(sa.select(backlog.c.member).where(among(connection, backlog.c.member, members))))


def clear(run: Run, seen: Backlog) -> None:
    """Take out those whom the run has dealt with. Anyone who has changed again meanwhile stays."""
    for first in range(0, len(seen.members), _ROWS_PER_TRANSACTION):
        batch = slice(first, first + _ROWS_PER_TRANSACTION)
        rows = zip(seen.members[batch].tolist(), seen.change_counts[batch].tolist(), strict=True)
        with run.write() as connection:
            connection.execute(_CLEAR, [{"who": member, "seen": change_count} for member, change_count in rows])
