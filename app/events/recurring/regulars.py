"""Who is asked first: the regulars of a series, and for a copy the guests of its original.

To *take part* in an event is to have a seat at it, or to be marked as having come. Only what hosts can see counts
here, so a conditional reply without a seat changes nothing.
"""

from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

import sqlalchemy as sa

from app.attendance.tables import attendance, deleted_attendance
from app.communities import membership_rule
from app.events import store
from app.events.store import EventRow
from app.events.tables import events, invitations
from app.friends import block_rule
from app.users.tables import users
from hereabouts_core.limits import WEEK
from hereabouts_infra.db.queries import Row, among
from hereabouts_infra.runtime.tokens import digest

RECENT_TIME = 8 * WEEK
"""Longer than a holiday or a small injury."""
RECENT_OCCURRENCES = 4
"""So many are recent however long ago they were, for a series that is monthly or has had a break."""
MOST_OCCURRENCES_READ = 200


class AskedFirst(NamedTuple):
    members: Set[int] = frozenset()
    is_capped: bool = False
    """Whether the weekly cap and the organizer's share apply to them."""


NOBODY_FIRST = AskedFirst()


def choose(
    opens_at: int, starts: Sequence[int], last_took_part: Mapping[int, int], last_waitlisted: Mapping[int, int]
) -> set[int]:
    """The regulars for an occurrence that opens at this time, from the occurrences before it.

    `starts` are those of the ones that were not cancelled. The mappings give, for each member, the start of the latest
    of which that is true. A place on the waitlist makes nobody a regular, but keeps one from lapsing.
    """
    last_held = sorted(start for start in starts if start <= opens_at)[-RECENT_OCCURRENCES:]
    recent_from = min([opens_at - RECENT_TIME, *last_held])
    return {
        member
        for member, took_part_at in last_took_part.items()
        if max(took_part_at, last_waitlisted.get(member, 0)) >= recent_from
    }


def of_occurrence(connection: sa.Connection, event: EventRow) -> set[int]:
    """Those who may come to it. An event that is in no series, or is for named people only, has none."""
    if event.series_id is None or event.audience == "named":
        return set()
    query = sa.select(*events.c["number", "id", "starts_at", "is_cancelled"]).where(
        events.c.series_id == event.series_id, events.c.starts_at < event.starts_at
    )
    earlier = connection.execute(query.order_by(events.c.starts_at.desc()).limit(MOST_OCCURRENCES_READ)).all()
    starts = [each.starts_at for each in earlier if not each.is_cancelled]
    last_waitlisted = _last_with_status(connection, earlier, "waitlisted")
    chosen = choose(event.opens_at, starts, _last_took_part(connection, earlier), last_waitlisted)
    return set(connection.scalars(may_come(event).where(among(connection, users.c.member, chosen))))


def for_a_copy(connection: sa.Connection, original: EventRow, copy: EventRow, *, by_a_user: bool) -> AskedFirst:
    """A user must not be able to flood former guests with copies, or to try other requirements on them."""
    if copy.audience == "named" or (by_a_user and copy.requirements != original.requirements):
        return NOBODY_FIRST
    took_part = _last_took_part(connection, [original])
    members = connection.scalars(may_come(copy).where(among(connection, users.c.member, took_part)))
    return AskedFirst(set(members), is_capped=by_a_user)


def may_come(event: EventRow) -> sa.Select[int]:
    """Everyone whom no block with the organizer, no removal and no community keeps from being a guest."""
    removed = sa.select(invitations.c.member).filter_by(event=event.number, status=store.REMOVED)
    query = sa.select(users.c.member).where(
        users.c.member != event.organizer,
        users.c.member.not_in(removed),
        block_rule.no_block_between(users.c.member, event.organizer),
    )
    if event.community:
        return query.where(users.c.member.in_(membership_rule.members_of(event.community)))
    return query


def note_someone_took_part(connection: sa.Connection, event: EventRow) -> None:
    """The `regulars` job then asks them to the later occurrences that are open. The caller has locked the event."""
    if event.series_id is not None:
        store.update(connection, event, has_new_regulars=True)


def _last_took_part(connection: sa.Connection, held: Sequence[Row | EventRow]) -> dict[int, int]:
    """It does not count where a host has removed them, or where they have deleted their record of it."""
    hashes = {each.number: digest(each.id) for each in held}
    if not hashes:
        return {}
    has_deleted = sa.exists().where(
        deleted_attendance.c.member == invitations.c.member,
        deleted_attendance.c.event_hash == sa.case(hashes, value=invitations.c.event),
    )
    latest = _last_with_status(connection, held, "accepted", ~has_deleted)
    is_its_record = (attendance.c.is_imported == sa.false()) & (attendance.c.event_id == events.c.id)
    came = (
        sa.select(attendance.c.member, sa.func.max(events.c.starts_at))
        .join_from(events, attendance, is_its_record)
        .where(among(connection, events.c.number, hashes), attendance.c.came)
        .where(~store.has_status(attendance.c.member, store.REMOVED))
        .group_by(attendance.c.member)
    )
    for member, starts_at in connection.execute(came):
        latest[member] = max(starts_at, latest.get(member, 0))
    return latest


def _last_with_status(
    connection: sa.Connection, held: Sequence[Row | EventRow], status: str, *where: sa.ColumnElement[bool]
) -> dict[int, int]:
    query = (
        sa.select(invitations.c.member, sa.func.max(events.c.starts_at))
        .join_from(events, invitations)
        .where(among(connection, events.c.number, [each.number for each in held]))
        .where(invitations.c.status == status, *where)
        .group_by(invitations.c.member)
    )
    return dict(connection.execute(query).all())
