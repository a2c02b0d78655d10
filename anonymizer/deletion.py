"""Deleting what a person has sent for a range of time, before it counts towards any crowd.

Only their own device can ask. If the app could, it would learn a stay's time from which cloaks fail to come.
"""

import sqlalchemy as sa

from anonymizer import devices, fixes, outcomes, repeats, waiting
from anonymizer.context import Anonymizer
from anonymizer.sealed_records import RecordStore
from anonymizer.tables import fix_batches, waiting_stays
from hereabouts_infra.db.locks import lock
from hereabouts_infra.http.time_ranges import TimeRange


def delete_range(server: Anonymizer, person: int, asked: TimeRange) -> int:
    """Delete the waiting stays and fixes that reach into this time, and return how many there were."""
    since, until = asked
    now = server.clock()
    with server.database.write() as connection:
        lock(connection, devices.EVERYONE)
        devices.hold(connection, person)
        if past := asked.so_far(now):
            repeats.add_deleted_range(RecordStore(connection, server.sealer, now), person, past)
        ids, stays, _ = waiting.load(connection, server.sealer, waiting_stays.c.person == person)
        inside = (stays["left"] >= since) & (stays["arrived"] < until)
        waiting.delete(connection, ids[inside].tolist())
        outcomes.add_for_people(connection, stays["person"][inside], "dropped", "deleted")
        deleted = int(inside.sum()) + _delete_fixes(server, connection, person, since, until)
    server.database.scrub()
    return deleted


def _delete_fixes(server: Anonymizer, connection: sa.Connection, person: int, since: int, until: int) -> int:
    deleted = 0
    for batch in connection.execute(sa.select(fix_batches).where(fix_batches.c.person == person)).all():
        track = fixes.opened(server, person, batch.sealed)
        inside = (track["time"] >= since) & (track["time"] < until)
        if inside.any():
            connection.execute(fix_batches.delete().where(fix_batches.c.id == batch.id))
            if not inside.all():
                fixes.store(connection, [fixes.sealed(server, person, track[~inside], batch.kind, batch.ready_at)])
            deleted += int(inside.sum())
    return deleted
