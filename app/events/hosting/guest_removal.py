"""Keeping someone out of an event until a host lets them back. The caller has locked the event.

The invitation's row holds this, so whatever passes over people who have an invitation passes over them too.
"""

import uuid

import sqlalchemy as sa

from app import facts
from app.events import seats
from app.events.store import REMOVED, UNSEATED_LATE, WAS_SENT, EventRow
from app.events.tables import invitations


def removed_from(event: EventRow) -> sa.Select[int]:
    return sa.select(invitations.c.member).where(invitations.c.event == event.number, invitations.c.status == REMOVED)


def is_removed(connection: sa.Connection, event: EventRow, member: int) -> bool:
    return connection.scalar(removed_from(event).where(invitations.c.member == member)) is not None


def remove(connection: sa.Connection, event: EventRow, member: int, now: int) -> bool:
    """Return whether the removal is new, which does not depend on whether they had been invited."""
    if is_removed(connection, event, member):
        return False
    if end_invitation(connection, event, member, REMOVED, now):
        seats.settle(connection, event, now)
    else:
        keep_out(connection, event.number, member)
    facts.declare(connection, facts.GuestRemoved(event.id, member))
    return True


def keep_out(connection: sa.Connection, event_number: int, member: int) -> None:
    """For someone who has no invitation to the event."""
    row = {"id": uuid.uuid4().hex, "event": event_number, "member": member, "status": REMOVED, "reason": REMOVED}
    connection.execute(invitations.insert().values(**row, wave=0, fit=0))


def end_invitation(connection: sa.Connection, event: EventRow, member: int, status: str, now: int) -> bool:
    """Give their invitation this status, and return whether they have one. The caller then settles the seats."""
    invitation = connection.execute(sa.select(invitations).filter_by(event=event.number, member=member)).first()
    if invitation is None:
        return False
    connection.execute(invitations.update().filter_by(number=invitation.number).values(status=status))
    has_yet_to_lapse = invitation.status in seats.LIVE and now < event.respond_by
    if invitation.status in (*seats.COMING, UNSEATED_LATE) or has_yet_to_lapse:
        facts.declare(connection, facts.InvitationChanged("invitation.cancelled", member, event.id, invitation.id))
    return True


def undo(connection: sa.Connection, event: EventRow, member: int) -> None:
    """They get no seat back, but can be named again."""
    theirs = {"event": event.number, "member": member, "status": REMOVED}
    connection.execute(invitations.delete().filter_by(**theirs).where(~WAS_SENT))
    connection.execute(invitations.update().filter_by(**theirs).values(status="cancelled"))
