"""Who came to the same events. An event is its id, whether its records are ours or imported."""

from collections.abc import Collection

import sqlalchemy as sa

from app.attendance.tables import attendance
from hereabouts_infra.db.queries import among


def counts(record: sa.FromClause) -> sa.ColumnElement[bool]:
    """They came, and it is not an import's copy of one of our events: nobody is at two that start together."""
    ours = attendance.alias()
    has_one_of_ours = sa.exists().where(
        ours.c.at == record.c.at, ours.c.is_imported == sa.false(), ours.c.member == record.c.member
    )
    # Always true. The key begins with this column, so naming its values lets an event's id be looked up.
    is_of_either_kind = record.c.is_imported.in_([sa.false(), sa.true()])
    return is_of_either_kind & record.c.came & (~record.c.is_imported | ~has_one_of_ours.correlate_except(ours))


def events_together(member: sa.ColumnElement[int]) -> sa.Select[int, int]:
    """Each member who came to an event with this one, and how many such events there are."""
    own = attendance.alias()
    own_events = sa.select(own.c.event_id).where(own.c.member == member, counts(own))
    query = sa.select(attendance.c.member, sa.func.count(attendance.c.event_id.distinct()))
    return query.where(attendance.c.event_id.in_(own_events), counts(attendance)).group_by(attendance.c.member)


def events_of(connection: sa.Connection, members: Collection[int]) -> sa.Select[str]:
    record = attendance.alias()
    return sa.select(record.c.event_id).where(among(connection, record.c.member, members), counts(record))


def sizes(events: sa.ColumnElement[bool]) -> sa.Subquery:
    """The `event_id` and `size` of the events whose records meet a condition."""
    size = sa.func.count(attendance.c.member.distinct()).label("size")
    return sa.select(attendance.c.event_id, size).where(events, counts(attendance)).group_by("event_id").subquery()


def attendees(connection: sa.Connection, events: sa.ColumnElement[bool], largest: int) -> list[int]:
    """Everyone who came to one of those events, leaving out any event of more than `largest` people."""
    sized = sizes(events)
    small = sa.select(sized.c.event_id).where(sized.c.size <= largest)
    record = attendance.alias()
    query = sa.select(record.c.member).where(record.c.event_id.in_(small), counts(record))
    return list(connection.scalars(query.distinct()))
