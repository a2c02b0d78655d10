from typing import Annotated

from fastapi import APIRouter, Response

from app.users import store as users
from app.users.auth import Anyone, Caller, UserInPath, delivery_key
from app.users.schemas import UserView
from app.visits import links, store
from app.visits.schemas import Link
from hereabouts_core.deliveries import Delivery, DeliveryReceipt
from hereabouts_core.social import Visit
from hereabouts_core.wire import Deleted, Page
from hereabouts_infra.http.openapi import example, problems
from hereabouts_infra.http.pages import Paging, as_json
from hereabouts_infra.http.time_ranges import AskedRange, TimeFilter

router = APIRouter(prefix="/v1", tags=["visits"], responses=problems(401, 403, 404))

_A_DELIVERY = {"crowds": [{**store.EXAMPLE_CLOAK, "members": [digit * 32 for digit in "123"]}]}


@router.post("/deliveries", dependencies=[delivery_key])
def take_delivery(server: Anyone, body: Annotated[Delivery, example(_A_DELIVERY)]) -> DeliveryReceipt:
    """For the anonymizer alone. A delivery is stored whole or not at all, and a repeat changes nothing."""
    with server.database.write() as connection:
        if body.resend_erasures:
            links.ask_for_all_erasures_again(connection)
        if body.erased_hashes:
            links.note_erased(connection, body.erased_hashes)
        erased = store.take_delivery(connection, body.crowds, server.clock())
        return DeliveryReceipt(erased=erased, to_erase=links.to_be_erased(connection))


@router.put("/users/{user_id}/link", responses=problems(409))
def link_pseudonym(
    call: Caller, user_id: UserInPath, body: Annotated[Link, example({"link_code": "paste the link_code here"})]
) -> UserView:
    """Tie the account to its pseudonym. Visits that were delivered earlier become the account's too."""
    return links.link(call.server, call.acting_for(user_id).member, body.link_code).view()


@router.delete("/users/{user_id}/link", status_code=204)
def unlink_pseudonym(call: Caller, user_id: UserInPath) -> None:
    """Retire the pseudonym for good, as when both phone and recovery code are lost. The account keeps its visits."""
    member = call.acting_for(user_id).member
    with call.server.database.write() as connection:
        links.unlink(connection, member)


@router.get("/users/{user_id}/visits", response_model=Page[Visit])
def list_visits(call: Caller, user_id: UserInPath, paging: Paging, during: TimeFilter) -> Response:
    """The user's cloaks, newest first."""
    return as_json(store.page(call.server, call.acting_for(user_id).member, paging, during))


@router.delete("/users/{user_id}/visits")
def delete_visits(call: Caller, user_id: UserInPath, asked: AskedRange) -> Deleted:
    """Delete the visits whose windows reach into this time, and any such that arrive later.

    The part of the range that lies in the future does not hold later visits back.
    """
    server = call.server
    user = call.acting_for(user_id)
    now = asked.time_of_deleting(server.clock)
    with server.database.write() as connection:
        users.get(connection, user.member)  # 404 if they were erased meanwhile
        deleted = store.delete_on_request(connection, user.member, asked, now)
    server.database.scrub()
    return Deleted(deleted=deleted)
