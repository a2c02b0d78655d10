"""The `reminders` job: before an event starts, tell its hosts and those with seats.

An event notes the start of which it has reminded them. So one that is moved is due again, and no edit has to say so.
"""

import sqlalchemy as sa

from app import facts
from app.context import App
from app.events import due_events, store
from app.events.store import EventRow
from app.events.tables import cohosts, events, invitations
from app.friends import block_rule
from hereabouts_core.hosting import MOST_REMINDER_HOURS
from hereabouts_core.limits import HOUR


def send_due(server: App) -> dict[str, int]:
    now = server.clock()
    is_due = sa.and_(
        events.c.starts_at.between(now + 1, now + MOST_REMINDER_HOURS * HOUR),  # a range of the index
        events.c.starts_at - events.c.remind_hours_before * HOUR <= now,
        events.c.reminded_of_start != events.c.starts_at,
        events.c.opens_at <= now,
        ~events.c.is_cancelled,
    )
    return {"events": due_events.for_each(server, is_due, events.c.starts_at, _remind)}


def _remind(connection: sa.Connection, event: EventRow) -> None:
    seats = store.INVITATIONS.where(
        invitations.c.event == event.number, invitations.c.status == "accepted", store.NOT_ACROSS_A_BLOCK
    )
    guests = [facts.Guest(row.member, row.id) for row in connection.execute(seats)]
    helpers = sa.select(cohosts.c.member).where(
        cohosts.c.event == event.number, block_rule.no_block_between(cohosts.c.member, event.organizer)
    )
    hosts = {event.organizer, *connection.scalars(helpers)} - {store.NOBODY}
    hosts_without_seats = hosts - {guest.member for guest in guests}
    store.update(connection, event, reminded_of_start=event.starts_at)
    facts.declare(connection, facts.ReminderDue(event.id, sorted(hosts_without_seats), guests))
