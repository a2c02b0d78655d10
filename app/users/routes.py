from typing import Annotated

from fastapi import APIRouter

from app import counters
from app.auth import Backend, Caller, UserInPath
from app.users import erasure, store
from app.users.schemas import NewUser, UserChange, UserToken, UserView
from hereabouts_infra.api import example, examples, problems

router = APIRouter(prefix="/v1/users", tags=["users"], responses=problems(401, 403, 404))

_NEW_USERS = examples({name: {"id": name, "discoverable": True, "community": "austin"} for name in ("ada", "ben")})


@router.post("", status_code=201, responses=problems(409))
def create_user(server: Backend, body: Annotated[NewUser, _NEW_USERS]) -> UserToken:
    with server.database.write() as connection:
        member, token = store.create(connection, body, server.clock())
        counters.touch(connection, [member])
    return UserToken(id=body.id, token=token)


@router.get("/{user_id}")
async def get_user(call: Caller, user_id: UserInPath) -> UserView:
    return call.acting_for(user_id).view()


@router.patch("/{user_id}")
def change_user(
    call: Caller, user_id: UserInPath, body: Annotated[UserChange, example({"discoverable": True})]
) -> UserView:
    """Only the fields that are sent change."""
    user = call.acting_for(user_id)
    with call.server.database.write() as connection:
        return store.update(connection, user.member, **body.model_dump(exclude_unset=True)).view()


@router.delete("/{user_id}", status_code=204)
def erase_user(call: Caller, user_id: UserInPath) -> None:
    """Erase the account and all that the app holds about it. The anonymizer erases its pseudonym too."""
    erasure.erase(call.server, call.acting_for(user_id).member)


@router.post("/{user_id}/token", status_code=201)
def replace_user_token(call: Caller, user_id: UserInPath) -> UserToken:
    """Issue a new token. The user's earlier one stops working."""
    member = call.acting_for(user_id).member
    with call.server.database.write() as connection:
        return UserToken(id=user_id, token=store.replace_token(connection, member))
