"""A person's own records. The hosts' routes are in `app.events.http.attendance_routes`."""

from typing import Annotated
from urllib.parse import unquote

from fastapi import APIRouter, Path
from pydantic import BeforeValidator

from app.attendance import store
from app.users import store as users
from app.users.auth import Caller, UserInPath
from hereabouts_core.social import AttendanceRecord
from hereabouts_core.wire import Page, UserId
from hereabouts_infra.http.errors import NotFound
from hereabouts_infra.http.openapi import problems
from hereabouts_infra.http.pages import Paging
from hereabouts_infra.runtime.tokens import digest

router = APIRouter(prefix="/v1/users/{user_id}/attendance", tags=["attendance"], responses=problems(401, 403, 404))

RecordedEventId = Annotated[
    UserId,
    BeforeValidator(unquote),
    Path(description="The `event_id` of a record, percent-encoded.", examples=["run-2026-05-30"]),
]


@router.get("")
def list_user_attendance(call: Caller, user_id: UserInPath, paging: Paging) -> Page[AttendanceRecord]:
    """The events that this person came to or missed, newest first."""
    user = call.acting_for(user_id)
    with call.server.database.read() as connection:
        return store.page(connection, user.member, paging)


@router.delete("/{event_id}", status_code=204)
def delete_user_attendance(call: Caller, user_id: UserInPath, event_id: RecordedEventId) -> None:
    """For good: no host, import or restore brings the record back."""
    user = call.acting_for(user_id)
    with call.server.database.write() as connection:
        users.get(connection, user.member)
        if not store.delete_for_good(connection, user.member, digest(event_id)):
            raise NotFound("event_id: this user has no record of such an event")
