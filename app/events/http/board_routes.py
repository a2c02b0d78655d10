from typing import Annotated

from fastapi import APIRouter, Query

from app.events import board, joining, views
from app.events.access import EventId
from app.events.schemas import Joining
from app.users import store as users
from app.users.auth import Caller, UserInPath
from hereabouts_core.social import Event, Invitation
from hereabouts_core.wire import Label, Page
from hereabouts_infra.http.openapi import example, problems
from hereabouts_infra.http.pages import Paging

router = APIRouter(prefix="/v1", tags=["board"], responses=problems(401, 403, 404))


@router.get("/users/{user_id}/board")
def get_board(
    call: Caller,
    user_id: UserInPath,
    paging: Paging,
    community: Annotated[Label | None, Query(description="Only this community's events.")] = None,
) -> Page[Event]:
    """The open events that this user may join, soonest first. The device shows those that its owner truly fits."""
    member = call.acting_for(user_id).member
    with call.server.database.read() as connection:
        return board.page(connection, member, community, paging, call.server.clock())


@router.post("/events/{event_id}/join", responses=problems(409))
def join_event(call: Caller, event_id: EventId, body: Annotated[Joining, example({"user_id": "ben"})]) -> Invitation:
    """Reply to an event on the board, or to one's invitation. This discloses that one meets the requirements."""
    member = call.acting_for(body.user_id).member
    now = call.server.clock()
    with call.server.database.write() as connection:
        users.get(connection, member, "user_id")  # they may have been erased meanwhile
        number = joining.join(connection, event_id, member, now, if_friends=body.if_friends)
        return views.own_invitation(connection, number, body.user_id, now)
