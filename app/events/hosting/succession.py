"""What becomes of events whose organizer goes: they pass to another host, or stay as stubs."""

import sqlalchemy as sa

from app.communities import membership_rule
from app.communities.tables import memberships
from app.events import lifecycle, seats, store
from app.events.hosting import cohosting, guest_removal
from app.events.store import EventRow
from app.events.tables import events, invitations, named_invitees, series
from app.friends import block_rule
from hereabouts_core.limits import DAY

_CANCELLED_STUB_DAYS = 30
"""After the event would have ended. The feed, which names it, lasts as long."""

_STUB: dict[str, object] = {
    "organizer": None,
    "idempotency_key": None,
    "request_hash": None,
    "title": "Untitled event",
    "description": None,
    "details": None,
    "repeat": None,
    "lat": 0,
    "lon": 0,
    "timezone": "UTC",
    "requirements": {},
    "only_if_free": False,
    "within_reach": False,
    "within_km": None,
    "community": None,
    "audience": "named",
}
"""In place of all that tells who the organizer was, where, or what they wrote."""


def pass_on_or_cancel(connection: sa.Connection, organizer: int, now: int, *which: sa.ColumnElement[bool]) -> None:
    """For their events that meet the conditions and have not ended. One that is under way is not cancelled.

    The caller writes alone or has taken `lock_to_change_blocks`. Either keeps a series from growing meanwhile.
    """
    unfinished = sa.select(events.c.number).where(
        events.c.organizer == organizer, events.c.ends_at > now, ~events.c.is_cancelled, *which
    )
    for number in connection.scalars(unfinished.order_by(events.c.number)).all():
        event = store.lock(connection, number)
        successor = _successor(connection, event)
        if successor is not None:
            cohosting.hand_over(connection, event, successor, now, stays_as_cohost=False)
        elif event.starts_at > now:
            lifecycle.cancel(connection, event, now)


def _successor(connection: sa.Connection, event: EventRow) -> int | None:
    """A co-host, or else a host of the community. Of several, the one whose blocks cost the fewest guests a place."""
    candidates = connection.scalars(cohosting.cohosts_of(event)).all()
    # An event for named people only is its organizer's own affair.
    if not candidates and event.community and event.audience != "named":
        hosts = membership_rule.members_of(event.community).where(
            memberships.c.is_host,
            memberships.c.member != event.organizer,
            memberships.c.member.not_in(guest_removal.removed_from(event)),
            block_rule.no_block_between(memberships.c.member, event.organizer),
        )
        candidates = connection.scalars(hosts).all()
    guests = sa.select(invitations.c.member).filter_by(event=event.number)
    coming = set(connection.scalars(guests.where(invitations.c.status.in_(seats.COMING))))
    blocked_with = block_rule.blocks_by_member(connection, candidates)
    return min(candidates, key=lambda member: (len(blocked_with[member] & coming), member), default=None)


def leave_stubs(connection: sa.Connection, organizer: int) -> None:
    """Before an erasure, strip the events that are still theirs. Guests keep their invitations."""
    # Their blocks go with them, and what those hid must not come back into view.
    organized = sa.select(events.c.number).where(events.c.organizer == organizer)
    was_hidden = ~block_rule.no_block_between(invitations.c.member, organizer)
    connection.execute(invitations.delete().where(invitations.c.event.in_(organized), was_hidden))
    connection.execute(named_invitees.delete().where(named_invitees.c.event.in_(organized)))
    theirs = events.update().where(events.c.organizer == organizer)
    connection.execute(theirs.values(**_STUB, version=events.c.version + 1))


def expire_stubs(connection: sa.Connection, now: int, days_if_held: int) -> None:
    """The stub of an event that took place is its guests' record, and so is kept for longer."""
    is_old = events.c.ends_at < now - days_if_held * DAY
    is_old_and_cancelled = events.c.is_cancelled & (events.c.ends_at < now - _CANCELLED_STUB_DAYS * DAY)
    connection.execute(events.delete().where(events.c.organizer.is_(None), is_old | is_old_and_cancelled))
    connection.execute(series.delete().where(~sa.exists().where(events.c.series_id == series.c.id)))
