"""Friends and friend requests."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import sqlalchemy as sa
from fastapi import APIRouter

from app.friends import store
from app.friends.schemas import Friendship
from app.users import store as user_store
from app.users.auth import Call, Caller, OtherInPath, UserInPath
from app.users.tables import users
from hereabouts_core.social import Other
from hereabouts_core.wire import Page
from hereabouts_infra.http.errors import Invalid
from hereabouts_infra.http.openapi import problems
from hereabouts_infra.http.pages import PageRequest, Paging

router = APIRouter(prefix="/v1/users/{user_id}", tags=["friends"], responses=problems(401, 403, 404))


@router.get("/friends")
def list_friends(call: Caller, user_id: UserInPath, paging: Paging) -> Page[Other]:
    return page_of_users(call, paging, store.friends_of(call.acting_for(user_id).member))


@router.put("/friends/{other}", responses=problems(409))
def add_friend(call: Caller, user_id: UserInPath, other: OtherInPath) -> Friendship:
    """With the backend key, a friendship. With a user's token, a request until both have asked."""
    with writing_for_pair(call, user_id, other) as (connection, member, other_member):
        are_friends = store.request_friendship(
            connection, member, other_member, call.server.clock(), on_behalf_of_both=call.is_backend
        )
    return Friendship(user_id=other, status="friends" if are_friends else "requested")


@router.delete("/friends/{other}", status_code=204)
def remove_friend(call: Caller, user_id: UserInPath, other: OtherInPath) -> None:
    """End a friendship, withdraw a request, or turn one down."""
    with writing_for_pair(call, user_id, other) as (connection, member, other_member):
        store.unfriend(connection, member, other_member)


@router.get("/friend-requests")
def list_friend_requests(
    call: Caller, user_id: UserInPath, paging: Paging, direction: Literal["received", "sent"] = "received"
) -> Page[Other]:
    member = call.acting_for(user_id).member
    if direction == "sent":
        return page_of_users(call, paging, store.requests_sent_by(member))
    return page_of_users(call, paging, store.requests_received_by(member))


@contextmanager
def writing_for_pair(call: Call, user_id: str, other_id: str) -> Iterator[tuple[sa.Connection, int, int]]:
    """A write transaction, and the member numbers of the acting user and of the other."""
    user = call.acting_for(user_id)
    if other_id == user_id:
        raise Invalid(("other", "should be someone else"))
    with call.server.database.write() as connection:
        members = user_store.members_by_id(connection, [user_id, other_id])
        if user_id not in members:
            raise user_store.no_such_user("user_id")
        if other_id not in members:
            raise user_store.no_such_user("other")
        yield connection, user.member, members[other_id]


def page_of_users(call: Call, paging: PageRequest, members: sa.Select[int]) -> Page[Other]:
    """The ids of the members whose numbers a query selects."""
    (member_column,) = members.selected_columns
    query = members.add_columns(users.c.id).where(users.c.member == member_column)
    with call.server.database.read() as connection:
        rows, cursor = paging.fetch(connection, query, member_column)
    return Page(items=[Other(user_id=row.id) for row in rows], next=cursor)
