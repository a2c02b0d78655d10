"""Records of who came. What a person has deleted is never written again, by a host, a job or an import."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from app import facts
from app.attendance.tables import attendance, deleted_attendance
from hereabouts_core.limits import DAY
from hereabouts_core.social import AttendanceRecord
from hereabouts_core.wire import Page, to_time
from hereabouts_infra.db.inserts import insert_columns, keep_existing, updating, upsert
from hereabouts_infra.db.locks import lock
from hereabouts_infra.db.queries import among
from hereabouts_infra.http.pages import PageRequest
from hereabouts_infra.runtime.tokens import digest

_LOCK = "attendance"
"""Whatever adds records shares it, and a person's deletion holds it alone."""


class Record(NamedTuple):
    event_id: str
    member: int
    at: int
    came: bool = True


def of_our_event(event_id: str) -> sa.ColumnElement[bool]:
    return (attendance.c.is_imported == sa.false()) & (attendance.c.event_id == event_id)


def has_deleted(member: sa.ColumnElement[int], event_id: str) -> sa.Exists:
    return sa.exists().where(deleted_attendance.c.member == member, deleted_attendance.c.event_hash == digest(event_id))


def save(
    connection: sa.Connection, records: Iterable[Record], now: int, *, is_imported: bool = False, replace: bool = True
) -> None:
    """Of several records for one event and member, the last counts. One that is replaced keeps its age."""
    lock(connection, _LOCK, shared=True)
    distinct = {(record.event_id, record.member): record for record in records}
    # Sorted, so that two writers take their rows in the same order.
    kept = sorted(_not_deleted(connection, list(distinct.values())))
    if not kept:
        return
    columns = {
        "event_id": [record.event_id for record in kept],
        "member": [record.member for record in kept],
        "at": [record.at for record in kept],
        "came": [record.came for record in kept],
        "is_imported": is_imported,
        "received_day": now // DAY,
    }
    insert_columns(connection, attendance, columns, updating("at", "came") if replace else keep_existing)
    members = {record.member for record in kept}
    event_ids = {record.event_id for record in kept}
    is_taken_back = not all(record.came for record in kept)
    facts.declare(connection, facts.AttendanceChanged(members, event_ids, is_taken_back))


def _not_deleted(connection: sa.Connection, records: Sequence[Record]) -> list[Record]:
    are_theirs = among(connection, deleted_attendance.c.member, {record.member for record in records})
    deleted = {
        (row.member, row.event_hash) for row in connection.execute(deleted_attendance.select().where(are_theirs))
    }
    return [record for record in records if (record.member, digest(record.event_id)) not in deleted]


def unmark(connection: sa.Connection, event_id: str, member: int) -> None:
    _remove(connection, of_our_event(event_id), attendance.c.member == member)


def unmark_all(connection: sa.Connection, event_id: str) -> None:
    """Marks that were made for an event which is then moved or cancelled tell of no meeting."""
    _remove(connection, of_our_event(event_id))


def delete_for_good(connection: sa.Connection, member: int, event_hash: str) -> int:
    """A person's own deletion; return how many records went. The event is named by its hash, as in the journal."""
    lock(connection, _LOCK)
    is_theirs = attendance.c.member == member
    their_events = connection.scalars(sa.select(attendance.c.event_id).where(is_theirs))
    matching = [event_id for event_id in their_events if digest(event_id) == event_hash]
    upsert(connection, deleted_attendance, member=member, event_hash=event_hash)
    facts.declare(connection, facts.AttendanceDeleted(member, event_hash))
    return _remove(connection, is_theirs, attendance.c.event_id.in_(matching))


def expire(connection: sa.Connection, members: range, oldest_day_kept: int) -> int:
    """Delete these members' records whose event and arrival were both before a day."""
    is_old = (attendance.c.received_day < oldest_day_kept) & (attendance.c.at < oldest_day_kept * DAY)
    count = _remove(connection, attendance.c.member.between(members[0], members[-1]), is_old)
    if count:
        facts.declare(connection, facts.AttendanceExpired())
    return count


def _remove(connection: sa.Connection, *where: sa.ColumnElement[bool]) -> int:
    rows = connection.execute(attendance.delete().where(*where).returning(*attendance.c["member", "event_id"])).all()
    if rows:
        members = {row.member for row in rows}
        event_ids = {row.event_id for row in rows}
        facts.declare(connection, facts.AttendanceChanged(members, event_ids, is_taken_back=True))
    return len(rows)


def page(connection: sa.Connection, member: int, paging: PageRequest) -> Page[AttendanceRecord]:
    """A person's records, newest first."""
    place_among_simultaneous = sa.func.row_number().over(
        partition_by=attendance.c.at, order_by=[attendance.c.is_imported, attendance.c.event_id]
    )
    theirs = sa.select(attendance, place_among_simultaneous.label("place")).filter_by(member=member).subquery()
    rows, cursor = paging.fetch(connection, sa.select(theirs), theirs.c.at, theirs.c.place, newest=True)
    items = [
        AttendanceRecord(event_id=row.event_id, time=to_time(row.at), came=row.came, imported=row.is_imported)
        for row in rows
    ]
    return Page(items=items, next=cursor)


def deleted_hashes(connection: sa.Connection, member: int) -> list[str]:
    return list(connection.scalars(sa.select(deleted_attendance.c.event_hash).filter_by(member=member)))
