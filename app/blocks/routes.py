"""Blocks and dismissals."""

from fastapi import APIRouter

from app.blocks import blocking
from app.friends import store as friends
from app.friends.routes import page_of_users, writing_for_pair
from app.users import quotas
from app.users.auth import Caller, OtherInPath, UserInPath
from hereabouts_core.social import Other
from hereabouts_core.wire import Page
from hereabouts_infra.http.openapi import problems
from hereabouts_infra.http.pages import Paging

router = APIRouter(prefix="/v1/users/{user_id}", tags=["friends"], responses=problems(401, 403, 404))


@router.get("/blocks")
def list_blocks(call: Caller, user_id: UserInPath, paging: Paging) -> Page[Other]:
    return page_of_users(call, paging, friends.blocked_by(call.acting_for(user_id).member))


@router.put("/blocks/{other}", status_code=204, summary="Block a user")
def block(call: Caller, user_id: UserInPath, other: OtherInPath) -> None:
    """End any friendship, and keep the two out of each other's suggestions, requests and events. It counts at once."""
    with writing_for_pair(call, user_id, other) as (connection, member, other_member):
        now = call.server.clock()
        if blocking.block(connection, member, other_member, now):
            quotas.spend(connection, member, quotas.BLOCKS, now)


@router.delete("/blocks/{other}", status_code=204, summary="Unblock a user")
def unblock(call: Caller, user_id: UserInPath, other: OtherInPath) -> None:
    with writing_for_pair(call, user_id, other) as (connection, member, other_member):
        blocking.unblock(connection, member, other_member, call.server.clock())


@router.put("/dismissals/{other}", status_code=204, summary="Dismiss a suggestion")
def dismiss(call: Caller, user_id: UserInPath, other: OtherInPath) -> None:
    """Stop suggesting the two to each other."""
    with writing_for_pair(call, user_id, other) as (connection, member, other_member):
        if friends.add_dismissal(connection, member, other_member):
            quotas.spend(connection, member, quotas.DISMISSALS, call.server.clock())


@router.delete("/dismissals/{other}", status_code=204)
def undo_dismissal(call: Caller, user_id: UserInPath, other: OtherInPath) -> None:
    with writing_for_pair(call, user_id, other) as (connection, member, other_member):
        friends.remove_dismissal(connection, member, other_member)
