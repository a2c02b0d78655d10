from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter

from app.attendance import store as records
from app.attendance.schemas import NewMark
from app.attendance.tables import attendance
from app.events import access, store
from app.events.access import EventId
from app.events.hosting import marking
from app.friends import block_rule
from app.users.auth import Call, Caller, OtherInPath
from app.users.tables import users
from hereabouts_core.social import Mark
from hereabouts_core.wire import Page
from hereabouts_infra.http.openapi import example, problems
from hereabouts_infra.http.pages import Paging

router = APIRouter(prefix="/v1/events/{event_id}/attendance", tags=["attendance"], responses=problems(401, 403, 404))


def _marks_seen_by(call: Call, event_id: str) -> sa.Select[int, str, bool]:
    query = sa.select(attendance.c.member, users.c.id, attendance.c.came).join_from(attendance, users)
    if call.user:
        query = query.where(block_rule.no_block_between(call.user.member, attendance.c.member))
    return query.where(records.of_our_event(event_id))


@router.get("")
def list_event_attendance(call: Caller, event_id: EventId, paging: Paging) -> Page[Mark]:
    """For its hosts: who is marked as having come, or as absent."""
    event = access.organized(call, event_id)
    with call.server.database.read() as connection:
        rows, cursor = paging.fetch(connection, _marks_seen_by(call, event.id), attendance.c.member)
    return Page(items=[Mark(user_id=row.id, came=row.came) for row in rows], next=cursor)


@router.put("/{user_id}", status_code=204, responses=problems(409))
def mark_attendance(
    call: Caller, event_id: EventId, user_id: OtherInPath, body: Annotated[NewMark, example({"came": True})]
) -> None:
    """For its hosts, from an hour before the start.

    With a user's token, someone with no seat must be that user's friend or a member of the event's community.
    """
    number = access.organized(call, event_id).number
    host = call.user.member if call.user else None
    with call.server.database.write() as connection:
        marking.mark(connection, store.lock(connection, number), host, user_id, body.came, call.server.clock())


@router.delete("/{user_id}", status_code=204)
def unmark_attendance(call: Caller, event_id: EventId, user_id: OtherInPath) -> None:
    """For its hosts. A seat that has no mark when the event ends counts as having come."""
    number = access.organized(call, event_id).number
    with call.server.database.write() as connection:
        event = store.lock(connection, number)
        mark = connection.execute(_marks_seen_by(call, event.id).where(users.c.id == user_id)).first()
        if mark:
            records.unmark(connection, event.id, mark.member)
