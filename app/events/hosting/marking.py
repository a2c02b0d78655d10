"""Who came to our own events: the hosts' marks, and the `attendance` job, which fills in the rest."""

from functools import partial

import sqlalchemy as sa

from app.attendance import store as records
from app.attendance.store import Record
from app.attendance.tables import attendance
from app.communities import membership_rule
from app.context import App
from app.events import due_events, store
from app.events.recurring import regulars
from app.events.store import EventRow
from app.events.tables import events, invitations
from app.friends import block_rule
from app.friends import store as friends
from app.users import quotas
from app.users.tables import users
from hereabouts_core.limits import HOUR
from hereabouts_infra.db.queries import Query
from hereabouts_infra.http.errors import Conflict, Invalid, NotFound

MARKS_OPEN_BEFORE = HOUR
_AFTER_EVERY_INVITATION = 2**52
"""Added to a member's number, it sorts those with no seat after the numbers of invitations."""


def mark(connection: sa.Connection, event: EventRow, host: int | None, user_id: str, came: bool, now: int) -> None:
    """`host` is whose token it is, or None for the backend. The caller has locked the event."""
    if event.is_cancelled:
        raise Conflict("event_id: it has been cancelled")
    if now < event.starts_at - MARKS_OPEN_BEFORE:
        raise Conflict("event_id: attendance can be marked from an hour before the start")
    is_expected = users.c.member.in_(_seated(event)) | (users.c.member == event.organizer)
    query = sa.select(users.c.member, is_expected.label("is_expected")).where(users.c.id == user_id)
    query = query.where(block_rule.no_block_between(users.c.member, event.organizer))
    if host is not None:
        query = query.where(is_expected | _may_walk_in(event, host), block_rule.no_block_between(users.c.member, host))
    person = connection.execute(query).first()
    if person is None:
        # The same refusal whether they do not exist, are a stranger, or have a block.
        raise NotFound("user_id: no such guest, friend of the host or member of the event's community")
    if not came and not person.is_expected:
        raise Invalid(("came", "only someone with a seat can be absent; to take a walk-in back, delete the mark"))
    is_theirs = records.of_our_event(event.id) & (attendance.c.member == person.member)
    if connection.scalar(sa.select(attendance.c.came).where(is_theirs)) == came:
        return
    records.save(connection, [Record(event.id, person.member, event.starts_at, came)], now)
    if not person.is_expected:
        regulars.note_someone_took_part(connection, event)
    if host is not None:
        quotas.spend(connection, host, quotas.ATTENDANCE_MARKS, now)


def _may_walk_in(event: EventRow, host: int) -> sa.ColumnElement[bool]:
    """A condition on users. Attendance is evidence of a tie, so a host must not be able to claim a stranger's."""
    is_known = (users.c.member == host) | users.c.member.in_(friends.friends_of(host))
    if event.community is None:
        return is_known
    # An organizer who has left the community must not learn who is in it.
    host_is_a_member = membership_rule.is_member(host, event.community)
    return is_known | (host_is_a_member & membership_rule.is_member(users.c.member, event.community))


def _seated(event: EventRow) -> sa.Select[int]:
    return sa.select(invitations.c.member).filter_by(event=event.number, status="accepted")


def attendees(connection: sa.Connection, event: EventRow, now: int) -> Query:
    """A query on users for `user_id` and `place`, by which to sort. Until the end, a seat with no mark counts."""
    seat = sa.select(invitations.c.number).filter_by(event=event.number, status="accepted")
    seat_number = seat.where(invitations.c.member == users.c.member).scalar_subquery()
    place = sa.func.coalesce(seat_number, users.c.member + _AFTER_EVERY_INVITATION)
    query = sa.select(users.c.id.label("user_id"), place.label("place"))
    if now < event.starts_at:
        return query.where(users.c.member.in_(_seated(event)))
    marked = sa.select(attendance.c.member).where(records.of_our_event(event.id))
    came = marked.where(attendance.c.came, attendance.c.member != event.organizer)
    if connection.scalar(sa.select(events.c.is_attendance_recorded).filter_by(number=event.number)):
        return query.where(users.c.member.in_(came))
    unmarked = _seated(event).where(
        invitations.c.member.not_in(marked), ~records.has_deleted(invitations.c.member, event.id)
    )
    return query.where(users.c.member.in_(sa.union(came, unmarked)))


def record_finished(server: App) -> dict[str, int]:
    """The organizer, and everyone with a seat, came unless a host has said otherwise."""
    now = server.clock()
    is_due = (events.c.is_attendance_recorded == sa.false()) & (events.c.ends_at <= now)
    return {"events": due_events.for_each(server, is_due, events.c.ends_at, partial(_record, now=now))}


def _record(connection: sa.Connection, event: EventRow, now: int) -> None:
    if not event.is_cancelled:
        expected = {event.organizer, *connection.scalars(_seated(event))} - {store.NOBODY}
        records.save(connection, [Record(event.id, member, event.starts_at) for member in expected], now, replace=False)
    store.update(connection, event, is_attendance_recorded=True)
