"""Retention: nothing outlives its time, in the tables or on the disk."""

import sqlalchemy as sa

from anonymizer import tallies
from anonymizer.context import Anonymizer
from anonymizer.devices import EVERYONE
from anonymizer.tables import fix_batches, marks, spans, stays, tickets
from hereabouts_infra.statements import among, fetch_columns, lock

_ROWS_A_TRANSACTION = 20_000


def expire(server: Anonymizer) -> dict[str, int]:
    now, dropped = server.clock(), 0
    while count := _drop_some(server, now):
        dropped += count
    with server.database.write() as connection:
        for table in (marks, spans, tickets):
            connection.execute(table.delete().where(table.c.expires_at <= now))
    server.database.scrub()
    return {"dropped": dropped}


def compact(server: Anonymizer) -> None:
    """Rewrite the tables that have held positions, so that no copy of a deleted row lingers in their files."""
    server.database.rewrite([stays, fix_batches])


def _drop_some(server: Anonymizer, now: int) -> int:
    with server.database.write() as connection:
        query = sa.select(stays.c.id, stays.c.person).where(stays.c.expires_at <= now).limit(_ROWS_A_TRANSACTION)
        if connection.execute(query.limit(1)).first() is None:
            return 0
        lock(connection, EVERYONE)
        ids, person = fetch_columns(connection, query)
        connection.execute(stays.delete().where(among(connection, stays.c.id, ids.tolist())))
        tallies.add_for_people(connection, person, "dropped", "no_crowd")
    return len(ids)
