from typing import Annotated

from fastapi import APIRouter

from app import counters
from app.auth import Backend, Call, Caller, OtherInPath, UserInPath
from app.users import erasure, friends, store
from app.users.schemas import Friendship, NewUser, UserChange, UserToken, UserView
from hereabouts_infra.api import example, examples, problems
from hereabouts_infra.errors import Invalid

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


@router.put("/{user_id}/friends/{other}")
def add_friend(call: Caller, user_id: UserInPath, other: OtherInPath) -> Friendship:
    """With the backend key, a friendship. With a user's token, a request until both have asked."""
    pair = _pair(call, user_id, other)
    with call.server.database.write() as connection:
        for member, field in zip(pair, ("user_id", "other"), strict=True):
            store.hold(connection, member, field)
        made = friends.ask(connection, *pair, on_behalf_of_both=call.is_backend)
    return Friendship(user_id=other, status="friends" if made else "requested")


@router.delete("/{user_id}/friends/{other}", status_code=204)
def remove_friend(call: Caller, user_id: UserInPath, other: OtherInPath) -> None:
    """End a friendship, withdraw a request, or turn one down."""
    pair = _pair(call, user_id, other)
    with call.server.database.write() as connection:
        friends.part(connection, *pair)


def _pair(call: Call, user_id: str, other: str) -> tuple[int, int]:
    user = call.acting_for(user_id)
    if other == user_id:
        raise Invalid(("other", "should be someone else"))
    with call.server.database.read() as connection:
        return user.member, store.get(connection, other, "other").member
