"""What a member's calendar holds."""

from dataclasses import replace

import sqlalchemy as sa

from app.events import access, seats, sight, store
from app.events.calendars.calendar import Entry
from app.events.store import EventRow
from app.events.tables import cohosts, events, invitations
from hereabouts_core.limits import DAY

KEPT_AFTER_THE_END = 30 * DAY
MOST_ENTRIES = 500
"""Those nearest to the present are taken."""


def of_event(connection: sa.Connection, event: EventRow, reader: int | None, now: int) -> Entry:
    """For a member who may see the event, or with None for the backend."""
    if reader is None:
        return _entry(event, "CONFIRMED")
    readers_sight = connection.execute(sa.select(sight.of(reader)).where(events.c.number == event.number)).scalar_one()
    status = "CANCELLED" if readers_sight == sight.Sight.NO_VENUE else "CONFIRMED"
    return _entry(sight.as_seen(event, readers_sight, now), status)


def of_member(connection: sa.Connection, member: int, now: int) -> list[Entry]:
    """The events that they organize or co-host, and those where they have or had a seat or wait for one.

    An unanswered invitation may be one that their device hides, so it is left out even once it is cancelled.
    """
    nearest = (
        store.EVENTS.add_columns(sight.of(member))
        .where(events.c.ends_at > now - KEPT_AFTER_THE_END)
        .order_by(sa.func.abs(events.c.starts_at - now))
        .limit(MOST_ENTRIES)
    )
    has_accepted = invitations.c.status.in_(seats.WILLING) | (
        invitations.c.status.in_(("withdrawn", "cancelled", store.REMOVED)) & invitations.c.turn.is_not(None)
    )
    answered = (
        nearest.add_columns(invitations.c.status)
        .join_from(events, invitations)
        .where(invitations.c.member == member, has_accepted, store.NOT_ACROSS_A_BLOCK)
    )
    entries = {}
    for *columns, their_sight, reply in connection.execute(answered):
        event = sight.as_seen(EventRow(*columns), their_sight, now)
        entries[event.id] = _entry(event, _status_of_a_reply(event, reply, now))

    organized = sa.select(events.c.number).where(events.c.organizer == member).correlate(None)
    cohosted = sa.select(cohosts.c.event).where(cohosts.c.member == member)
    hosted = nearest.where(events.c.number.in_(sa.union(organized, cohosted)), access.is_hosted_by(member))
    for *columns, their_sight in connection.execute(hosted):
        event = sight.as_seen(EventRow(*columns), their_sight, now)
        entries[event.id] = _entry(event, "CONFIRMED")
    return sorted(entries.values(), key=lambda entry: abs(entry.event.starts_at - now))[:MOST_ENTRIES]


def _status_of_a_reply(event: EventRow, reply: str, now: int) -> str:
    if reply == "accepted":
        return "CONFIRMED"
    return "TENTATIVE" if seats.still_stands(event, reply, now) else "CANCELLED"


def _entry(event: EventRow, status: str) -> Entry:
    if event.is_cancelled:
        return Entry(replace(event, details=None), "CANCELLED")
    return Entry(event, status)
