"""Joining an event. It is a reply: to the member's invitation, or to one that is made for the purpose."""

import uuid

import sqlalchemy as sa

from app.communities import membership_rule
from app.events import access, seats, store
from app.events.store import EventRow
from app.events.tables import events, invitations
from app.users import quotas
from hereabouts_infra.db.queries import Row
from hereabouts_infra.http.errors import Conflict, NotFound


def join(connection: sa.Connection, event_id: str, member: int, now: int, *, if_friends: bool) -> int:
    """Return the number of the member's invitation."""
    event = seats.lock_to_reply(connection, store.get(connection, event_id).number, member, if_friends=if_friends)
    if member == event.organizer:
        raise Conflict("user_id: the organizer is there already, and takes no seat")
    invitation = _invitation(connection, event, member)
    may_join_uninvited = access.is_open_to(connection, member, event, now)
    if invitation is None and not may_join_uninvited:
        raise NotFound("event_id: no such event")
    if event.is_cancelled:
        raise Conflict("event_id: it has been cancelled")

    if invitation is None:
        quotas.spend(connection, member, quotas.JOINS, now)
        number = _add_invitation(connection, event, member)
    else:
        number = invitation.number
        if invitation.status == "cancelled" and may_join_uninvited:
            # The block that cancelled it has been lifted, or they are back in the community.
            connection.execute(invitations.update().where(invitations.c.number == number).values(status="pending"))
    seats.answer(connection, event, number, "accept", now, if_friends=if_friends, field="event_id")
    return number


def _invitation(connection: sa.Connection, event: EventRow, member: int) -> Row | None:
    """None for an outsider too, whatever they were once sent."""
    query = store.INVITATIONS.where(
        events.c.number == event.number, invitations.c.member == member, store.NOT_ACROSS_A_BLOCK, store.WAS_SENT
    )
    if event.community:
        query = query.where(membership_rule.is_member(member, event.community))
    return connection.execute(query).first()


def _add_invitation(connection: sa.Connection, event: EventRow, member: int) -> int:
    """It belongs to no wave and no week, so it counts against no cap."""
    row = {
        "id": uuid.uuid4().hex,
        "event": event.number,
        "member": member,
        "status": "pending",
        "reason": "joined",
        "wave": 0,
        "week": 0,
        "fit": 1.0,  # joining discloses it
    }
    number: int = connection.execute(invitations.insert().returning(invitations.c.number), row).scalar_one()
    return number
