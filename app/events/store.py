"""Events and their invitations."""

import uuid
from collections.abc import Iterable, Sequence
from typing import Any

import sqlalchemy as sa

from app.events.tables import events, invitations
from app.users.tables import users
from hereabouts_core.social import Event, Invitation
from hereabouts_core.wire import Page, to_time
from hereabouts_infra.database import among, insert_columns, lock
from hereabouts_infra.pages import PageRequest

_TAKEN = sa.select(sa.func.count()).where(invitations.c.event == events.c.number, invitations.c.status == "accepted")
INVITATIONS = sa.select(invitations, users.c.id.label("user_id")).join_from(invitations, users)


def invite(connection: sa.Connection, event: int, chosen: Sequence[int], wave: int) -> int:
    present = sa.select(users.c.member).where(among(connection, users.c.member, chosen))
    members = connection.scalars(present.with_for_update(read=True, key_share=True)).all()
    columns = {"id": [uuid.uuid4().hex for _ in members], "member": members, "event": event, "wave": wave}
    insert_columns(connection, invitations, {**columns, "status": "pending"})
    return len(members)


def views(connection: sa.Connection, numbers: Iterable[int]) -> dict[int, Event]:
    query = (
        sa.select(events, users.c.id.label("organizer_id"), _TAKEN.scalar_subquery().label("seats_taken"))
        .join_from(events, users)
        .where(among(connection, events.c.number, set(numbers)))
    )
    rows = connection.execute(query).mappings()
    return {row["number"]: Event(**{**row, "starts_at": to_time(row["starts_at"])}) for row in rows}


def invitation_views(connection: sa.Connection, rows: Sequence[Any]) -> list[Invitation]:
    by_number = views(connection, (row.event for row in rows))
    return [Invitation(id=row.id, user_id=row.user_id, status=row.status, event=by_number[row.event]) for row in rows]


def page(connection: sa.Connection, paging: PageRequest, *conditions: sa.ColumnElement[bool]) -> Page[Invitation]:
    rows, cursor = paging.fetch(connection, INVITATIONS.where(*conditions), invitations.c.number, newest=True)
    return Page(items=invitation_views(connection, rows), next=cursor)


def accept(connection: sa.Connection, invitation: int, event: int) -> None:
    """Give a seat if one is free. The lock makes racing accepts take turns."""
    lock(connection, "event", event)
    is_free = sa.select(_TAKEN.scalar_subquery() < events.c.capacity).where(events.c.number == event)
    status = "accepted" if connection.scalar(is_free) else "waitlisted"
    unanswered = (invitations.c.number == invitation) & (invitations.c.status == "pending")
    connection.execute(invitations.update().where(unanswered).values(status=status))
