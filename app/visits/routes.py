from typing import Annotated

from fastapi import APIRouter

from app.auth import Anonymizer, Caller, UserInPath
from app.places.store import Loaded
from app.users import store as users
from app.users.schemas import UserView
from app.visits import links, store
from app.visits.schemas import Link
from hereabouts_core.deliveries import Delivery, DeliveryReceipt
from hereabouts_core.social import Visit
from hereabouts_core.wire import Page
from hereabouts_infra.api import example, problems
from hereabouts_infra.pages import Paging

router = APIRouter(prefix="/v1", tags=["visits"], responses=problems(401, 403, 404))

_A_DELIVERY = {"crowds": [{**store.EXAMPLE_CLOAK, "members": [digit * 32 for digit in "123"]}]}


@router.post("/deliveries")
def take_delivery(server: Anonymizer, body: Annotated[Delivery, example(_A_DELIVERY)]) -> DeliveryReceipt:
    """For the anonymizer alone. A delivery is stored whole or not at all, and a repeat changes nothing."""
    with server.database.write() as connection:
        return DeliveryReceipt(erased=store.take_delivery(connection, body.crowds))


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
        links.pause_deliveries(connection)
        links.unlink(connection, users.hold(connection, member))


@router.get("/users/{user_id}/visits")
async def list_visits(call: Caller, user_id: UserInPath, paging: Paging) -> Page[Visit]:
    """The user's cloaks, newest first."""
    member = call.acting_for(user_id).member
    with call.server.database.read() as connection:
        return store.page(connection, call.server.kept(Loaded).atlas(connection), member, paging)
