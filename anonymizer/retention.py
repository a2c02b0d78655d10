"""Retention of what outlasts a stay. The stays themselves are dropped by the release, which alone opens them all."""

import sqlalchemy as sa

from anonymizer import people, recognition, repeats, set_aside
from anonymizer.context import Anonymizer
from anonymizer.sealed_records import RecordStore
from anonymizer.tables import sealed_records, tickets

_KINDS = {
    kind.name: kind
    for kind in (
        repeats.FINGERPRINTS,
        repeats.READ_RANGES,
        repeats.DELETED_RANGES,
        repeats.FORMER_HASHING_KEYS,
        *recognition.MEMORY_KINDS,
    )
}
_ROWS_A_TRANSACTION = 500  # each owner takes one of PostgreSQL's few thousand locks


def expire(server: Anonymizer) -> None:
    now = server.clock()
    while _expire_some_records(server, now):
        pass
    with server.database.write() as connection:
        connection.execute(tickets.delete().where(tickets.c.expires_at <= now))
        set_aside.expire(connection, now)
    server.database.scrub()


def _expire_some_records(server: Anonymizer, now: int) -> bool:
    """Loading leaves the expired entries out, so writing back what was loaded is enough."""
    due = sa.select(*sealed_records.c["person", "kind"]).where(sealed_records.c.expires_at <= now)
    with server.database.write() as connection:
        rows = connection.execute(due.limit(_ROWS_A_TRANSACTION)).all()
        people.lock_all(connection, sorted({row.person for row in rows}))
        records = RecordStore(connection, server.sealer, now)
        for name in {row.kind for row in rows}:
            owners = [row.person for row in rows if row.kind == name]
            unexpired = records.load(_KINDS[name], owners)
            records.replace(_KINDS[name], owners, unexpired)
    return bool(rows)
