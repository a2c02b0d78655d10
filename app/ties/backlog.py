"""Whose visits, friendships or consent have changed since their ties were worked out."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from app.ties.tables import backlog
from hereabouts_core.arrays import Ints, batches
from hereabouts_infra.db.database import Database
from hereabouts_infra.db.inserts import insert_columns, updating
from hereabouts_infra.db.queries import fetch_columns

_SETTLE = backlog.delete().where(
    backlog.c.member == sa.bindparam("who"), backlog.c.change_count == sa.bindparam("seen")
)


class Backlog(NamedTuple):
    member: Ints
    changes: Ints


def add(connection: sa.Connection, members: Iterable[int]) -> None:
    again = updating(added=("change_count",))
    insert_columns(connection, backlog, {"member": sorted(set(members)), "change_count": 1}, again)


def read(connection: sa.Connection) -> Backlog:
    return Backlog(*fetch_columns(connection, sa.select(backlog).order_by(backlog.c.member)))


def settle(database: Database, seen: Backlog) -> None:
    """Anyone who has changed again meanwhile stays."""
    for batch in batches(np.ones(len(seen.member)), 5000):
        rows = zip(seen.member[batch].tolist(), seen.changes[batch].tolist(), strict=True)
        with database.write() as connection:
            connection.execute(_SETTLE, [{"who": member, "seen": changes} for member, changes in rows])
