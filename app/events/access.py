"""Who may do what with an event."""

from collections.abc import Sequence
from typing import Annotated

import sqlalchemy as sa
from fastapi import Path

from app.events import store
from app.events.store import EventRow
from app.events.tables import invitations
from app.friends.tables import friendships
from app.users import store as users
from app.users.auth import Call
from hereabouts_core.wire import Label
from hereabouts_infra.db.queries import among
from hereabouts_infra.http.errors import Forbidden, Invalid, NotFound

EventId = Annotated[
    Label, Path(description="The `id` that `POST /v1/events` gave.", examples=["5f0c8a1e9b3d4c7fa2e6d1b08c94e357"])
]


def visible(call: Call, connection: sa.Connection, event_id: str, *statuses: str) -> EventRow:
    """An event for the backend, its organizer, or an invitee with one of these statuses, if any are given."""
    event = store.get(connection, event_id)
    if call.user and call.user.member != event.organizer:
        theirs = store.INVITATIONS.where(invitations.c.event == event.number, invitations.c.member == call.user.member)
        invitation = connection.execute(theirs.where(store.NOT_ACROSS_A_BLOCK)).first()
        if invitation is None:
            raise NotFound("event_id: no such event")
        if statuses and invitation.status not in statuses:
            raise Forbidden(
                f"event_id: this is for {'those who attend' if 'accepted' in statuses else 'its organizer'}"
            )
    return event


def organized(call: Call, event_id: str) -> EventRow:
    with call.server.database.read() as connection:
        return visible(call, connection, event_id, "organizer")


def nameable(call: Call, organizer: int, user_ids: Sequence[str], field: str) -> list[int]:
    """The backend may name anyone. A user may name friends only, or naming would let a stranger probe a profile."""
    if not user_ids:
        return []
    with call.server.database.read() as connection:
        found = users.members_by_id(connection, user_ids)
        theirs = friendships.c.member == organizer, among(connection, friendships.c.friend, found.values())
        allowed = set(
            found.values() if call.is_backend else connection.scalars(sa.select(friendships.c.friend).where(*theirs))
        )
    reason = "no such user" if call.is_backend else "not one of the organizer's friends"
    if faults := [(f"{field}[{at}]", reason) for at, each in enumerate(user_ids) if found.get(each) not in allowed]:
        raise Invalid(*faults)
    return sorted(allowed - {organizer})
