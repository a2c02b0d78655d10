"""An event's co-hosts, and handing it to another organizer. The caller has locked the event."""

from dataclasses import replace

import sqlalchemy as sa

from app import facts
from app.events import lifecycle, seats, store
from app.events.hosting import guest_removal
from app.events.store import EventRow
from app.events.tables import cohosts, events
from app.friends import block_rule
from hereabouts_infra.http.errors import Conflict

MOST_COHOSTS = 20
"""Of one event."""


def cohosts_of(event: EventRow) -> sa.Select[int]:
    return sa.select(cohosts.c.member).where(cohosts.c.event == event.number)


def cohosted_by(member: int) -> sa.ColumnElement[bool]:
    """A condition on events."""
    return events.c.number.in_(sa.select(cohosts.c.event).where(cohosts.c.member == member))


def is_cohost(connection: sa.Connection, event: EventRow, member: int) -> bool:
    return connection.scalar(cohosts_of(event).where(cohosts.c.member == member)) is not None


def add(connection: sa.Connection, event: EventRow, member: int) -> bool:
    """Return whether they are new. A co-host takes no seat, unless they accept or join as anyone does."""
    present = connection.scalars(cohosts_of(event)).all()
    if member in present:
        return False
    if len(present) >= MOST_COHOSTS:
        raise Conflict(f"user_id: an event is limited to {MOST_COHOSTS} co-hosts")
    connection.execute(cohosts.insert().values(event=event.number, member=member))
    is_quiet = event.is_unopened_occurrence
    facts.declare(
        connection, facts.EventChanged("event.changed", event.id, event.organizer, cohosts=[member], is_quiet=is_quiet)
    )
    return True


def remove(connection: sa.Connection, event: EventRow, member: int) -> None:
    if connection.execute(cohosts.delete().filter_by(event=event.number, member=member)).rowcount:
        facts.declare(connection, facts.CohostRemoved(event.id, member))


def keep_apart(connection: sa.Connection, one: int, other: int) -> None:
    """After a block is stored, neither is a co-host of the other's events, past ones included."""
    for organizer, cohost in ((one, other), (other, one)):
        organized = sa.select(events.c.number).where(events.c.organizer == organizer)
        connection.execute(cohosts.delete().where(cohosts.c.member == cohost, cohosts.c.event.in_(organized)))


def hand_over(connection: sa.Connection, event: EventRow, successor: int, now: int, *, stays_as_cohost: bool) -> None:
    """Make `successor` the organizer, who takes no seat. Guests and co-hosts who have a block with them go."""
    former = event.organizer
    event = replace(event, organizer=successor, version=event.version + 1)
    # An idempotency key is its organizer's own, and the successor may have used the same one.
    store.update(connection, event, organizer=successor, version=event.version, idempotency_key=None, request_hash=None)
    if stays_as_cohost:
        connection.execute(cohosts.insert().values(event=event.number, member=former))
    cannot_stay = (cohosts.c.member == successor) | ~block_rule.no_block_between(cohosts.c.member, successor)
    connection.execute(cohosts.delete().where(cohosts.c.event == event.number, cannot_stay))
    guest_removal.end_invitation(connection, event, successor, "cancelled", now)
    seats.settle(connection, event, now)
    lifecycle.tell(connection, event, "event.changed", seats.LIVE)
    facts.declare(connection, facts.EventHandedOver(event.id, successor, stays_as_cohost))
