"""Calendar files: of one event, and of all that a member hosts or has answered."""

from typing import Annotated

from fastapi import APIRouter, Path, Response

from app.context import App
from app.events import access
from app.events.access import EventId
from app.events.calendars import calendar_entries
from app.events.calendars.calendar import icalendar_file
from app.users import calendar_links, quotas
from app.users.auth import Anyone, Caller, UserInPath
from app.users.turns import COSTLY, PUBLIC
from hereabouts_core.social import CalendarLink
from hereabouts_core.wire import Label
from hereabouts_infra.http.openapi import answer_example, problems
from hereabouts_infra.http.query_parameters import ANY_PARAMETERS

router = APIRouter(prefix="/v1", tags=["calendars"], responses=problems(404))

_A_CALENDAR = "BEGIN:VCALENDAR\r\nBEGIN:VEVENT\r\nSUMMARY:Saturday hike\r\nEND:VEVENT\r\nEND:VCALENDAR\r\n"
_A_SECRET = "calendar_Zk3vQ9xT1mB7cR5nW2yH8dL4sJ6pA0eG3uF9iK1oXqM"


class Calendar(Response):
    media_type = "text/calendar"


_FILE = answer_example(_A_CALENDAR, Calendar.media_type)
_NEEDS_A_TOKEN = problems(401, 403)

Secret = Annotated[Label, Path(description="From `POST /v1/users/{user_id}/calendar-link`.", examples=[_A_SECRET])]


@router.get("/events/{event_id}/calendar.ics", response_class=Calendar, responses=_FILE | _NEEDS_A_TOKEN)
def get_calendar_file(call: Caller, event_id: EventId) -> Response:
    with call.server.database.snapshot() as connection:
        event = access.visible(call, connection, event_id)
        entry = calendar_entries.of_event(connection, event, call.member, call.server.clock())
    headers = {"Content-Disposition": "attachment; filename=event.ics"}
    return Calendar(icalendar_file([entry], call.server.clock()), headers=headers)


@router.get(
    "/users/{user_id}/calendar.ics", response_class=Calendar, responses=_FILE | _NEEDS_A_TOKEN, dependencies=[COSTLY]
)
def get_user_calendar(call: Caller, user_id: UserInPath) -> Response:
    """What the member hosts, has a seat at or waits for. An unanswered invitation is never in it."""
    return _feed(call.server, call.acting_for(user_id).member)


@router.post("/users/{user_id}/calendar-link", status_code=201, responses=_NEEDS_A_TOKEN)
def issue_calendar_link(call: Caller, user_id: UserInPath) -> CalendarLink:
    """A secret address for calendar apps, which cannot send a token. It revokes the member's earlier one."""
    member = call.acting_for(user_id).member
    now = call.server.clock()
    with call.server.database.write() as connection:
        secret = calendar_links.issue(connection, member, now)
        quotas.spend(connection, member, quotas.CALENDAR_LINKS, now)
    return CalendarLink(path=f"/v1/calendars/{secret}/calendar.ics")


@router.delete("/users/{user_id}/calendar-link", status_code=204, responses=_NEEDS_A_TOKEN)
def revoke_calendar_link(call: Caller, user_id: UserInPath) -> None:
    member = call.acting_for(user_id).member
    with call.server.database.write() as connection:
        calendar_links.revoke(connection, member)


@router.get(
    "/calendars/{secret}/calendar.ics", response_class=Calendar, responses=_FILE, dependencies=[PUBLIC, ANY_PARAMETERS]
)
def get_linked_calendar(server: Anyone, secret: Secret) -> Response:
    """A member's calendar, for whoever has its secret address."""
    with server.database.read() as connection:
        member = calendar_links.owner(connection, secret)
    return _feed(server, member)


def _feed(server: App, member: int) -> Response:
    now = server.clock()
    with server.database.snapshot() as connection:
        entries = calendar_entries.of_member(connection, member, now)
    return Calendar(icalendar_file(entries, now, name="Events"), headers={"Cache-Control": "no-store"})
