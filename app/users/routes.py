from typing import Annotated

from fastapi import APIRouter, Path

from app.users import quotas, store
from app.users.auth import Caller, UserInPath
from app.users.schemas import TokenView, UserToken, UserView
from hereabouts_core.wire import Label, Page
from hereabouts_infra.db.locks import lock
from hereabouts_infra.http.errors import Conflict
from hereabouts_infra.http.openapi import problems
from hereabouts_infra.http.pages import ONE_PAGE

router = APIRouter(prefix="/v1/users", tags=["users"], responses=problems(401, 403, 404))


@router.get("/{user_id}")
def get_user(call: Caller, user_id: UserInPath) -> UserView:
    return call.acting_for(user_id).view()


@router.post("/{user_id}/tokens", status_code=201, responses=problems(409))
def issue_user_token(call: Caller, user_id: UserInPath) -> UserToken:
    """Issue a further token. To replace one with no gap, switch to the new one and then revoke the old."""
    member = call.acting_for(user_id).member
    with call.server.database.write() as connection:
        lock(connection, "account", member)
        store.get(connection, member)  # 404 if they were erased meanwhile
        if len(store.tokens_of(connection, member)) >= store.MOST_TOKENS:
            raise Conflict(f"user_id: a user can have {store.MOST_TOKENS} tokens; revoke one first")
        quotas.spend(connection, member, quotas.TOKENS, call.server.clock())
        return store.issue_token(connection, member, user_id, call.server.clock())


@router.get("/{user_id}/tokens", dependencies=[ONE_PAGE])
def list_user_tokens(call: Caller, user_id: UserInPath) -> Page[TokenView]:
    member = call.acting_for(user_id).member
    with call.server.database.read() as connection:
        return Page(items=store.tokens_of(connection, member))


@router.delete("/{user_id}/tokens/{token_id}", status_code=204)
def revoke_user_token(
    call: Caller, user_id: UserInPath, token_id: Annotated[Label, Path(examples=["3fa4c1d29b7e"])]
) -> None:
    member = call.acting_for(user_id).member
    with call.server.database.write() as connection:
        store.revoke_token(connection, member, token_id)
