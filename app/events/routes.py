import uuid
from types import SimpleNamespace
from typing import Annotated, Any

import sqlalchemy as sa
from fastapi import APIRouter

from app.auth import Call, Caller, UserInPath
from app.events import inviting, store
from app.events.schemas import NewEvent
from app.events.tables import events, invitations
from app.profiles.store import Schemas
from app.users import store as users
from hereabouts_core.matching import requirements_in_bands
from hereabouts_core.social import Event, Invitation
from hereabouts_core.wire import Label, Page, to_seconds
from hereabouts_infra.api import example, problems
from hereabouts_infra.errors import Conflict, Forbidden, Invalid, NotFound
from hereabouts_infra.pages import Paging

router = APIRouter(prefix="/v1", tags=["events"], responses=problems(401, 403, 404))

_AN_EVENT = {
    "organizer_id": "ada",
    "title": "Saturday hike",
    "starts_at": "2036-06-07T09:00:00-05:00",
    "lat": 30.2638,
    "lon": -97.7729,
    "capacity": 12,
    "min_friends": 2,
    "requirements": {"age": "20-39", "activity": "hiking"},
}


@router.post("/events", status_code=201)
def create_event(call: Caller, body: Annotated[NewEvent, example(_AN_EVENT)]) -> Event:
    """Create an event and send its first invitations."""
    server, now, organizer = call.server, call.server.clock(), call.acting_for(body.organizer_id, "organizer_id")
    if to_seconds(body.starts_at) <= now:
        raise Invalid(("starts_at", "should be in the future"))
    event = SimpleNamespace(
        **body.model_dump(exclude={"organizer_id", "starts_at", "requirements"}),
        organizer=organizer.member,
        starts_at=to_seconds(body.starts_at),
        requirements=requirements_in_bands(server.kept(Schemas).current, body.requirements),
    )
    chosen = inviting.choose(server, event, {}).tolist()
    row = {**vars(event), "id": uuid.uuid4().hex, "waves": 1, "next_wave_at": inviting.next_wave_at(event, 1, now)}
    with server.database.write() as connection:
        users.hold(connection, organizer.member, "organizer_id")
        number = connection.execute(events.insert().values(row).returning(events.c.number)).scalar_one()
        store.invite(connection, number, chosen, wave=1)
        return store.views(connection, [number])[number]


@router.get("/events/{event_id}/invitations")
async def list_event_invitations(call: Caller, event_id: Label, paging: Paging) -> Page[Invitation]:
    """The backend key sees every invitation. The organizer sees those who accepted, never who was shortlisted."""
    with call.server.database.snapshot() as connection:
        event = _organized(call, connection, event_id)
        visible = sa.true() if call.is_backend else invitations.c.status.in_(["accepted", "waitlisted"])
        return store.page(connection, paging, invitations.c.event == event.number, visible)


@router.get("/users/{user_id}/invitations")
async def list_user_invitations(call: Caller, user_id: UserInPath, paging: Paging) -> Page[Invitation]:
    """Newest first. The device shows only those whose requirements its owner truly meets."""
    member = call.acting_for(user_id).member
    with call.server.database.snapshot() as connection:
        return store.page(connection, paging, invitations.c.member == member)


@router.post("/invitations/{invitation_id}/accept", responses=problems(409))
def accept_invitation(call: Caller, invitation_id: Label) -> Invitation:
    """Take a seat, or a place on the waitlist if none is free. This discloses that one meets the requirements."""
    query = store.INVITATIONS.where(invitations.c.id == invitation_id)
    with call.server.database.write() as connection:
        invitation = connection.execute(query).first()
        if not invitation or not call.may_act_for(invitation.member):
            raise NotFound("invitation_id: no such invitation")
        if connection.scalar(
            sa.select(events.c.starts_at <= call.server.clock()).where(events.c.number == invitation.event)
        ):
            raise Conflict("invitation_id: the event has started")
        store.accept(connection, invitation.number, invitation.event)
        return store.invitation_views(connection, connection.execute(query).all())[0]


def _organized(call: Call, connection: sa.Connection, event_id: str) -> Any:
    if not (event := connection.execute(sa.select(events).where(events.c.id == event_id)).first()):
        raise NotFound("event_id: no such event")
    if not call.may_act_for(event.organizer):
        raise Forbidden("event_id: only its organizer may do this")
    return event
