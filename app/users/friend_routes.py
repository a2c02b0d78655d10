"""Friends, requests, blocks and dismissals."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import sqlalchemy as sa
from fastapi import APIRouter

from app.auth import Call, Caller, OtherInPath, UserInPath
from app.users import blocking, friends, store
from app.users.schemas import Friendship, Other
from app.users.tables import users
from hereabouts_core.wire import Page
from hereabouts_infra.http.errors import Invalid
from hereabouts_infra.http.openapi import problems
from hereabouts_infra.http.pages import PageRequest, Paging

router = APIRouter(prefix="/v1/users/{user_id}", tags=["friends"], responses=problems(401, 403, 404))


@router.get("/friends")
def list_friends(call: Caller, user_id: UserInPath, paging: Paging) -> Page[Other]:
    return _others(call, user_id, paging, "friends")


@router.put("/friends/{other}", responses=problems(409))
def add_friend(call: Caller, user_id: UserInPath, other: OtherInPath) -> Friendship:
    """With the backend key, a friendship. With a user's token, a request until both have asked."""
    with _between(call, user_id, other) as pair:
        made = friends.ask(*pair, call.server.clock(), on_behalf_of_both=call.is_backend)
    return Friendship(user_id=other, status="friends" if made else "requested")


@router.delete("/friends/{other}", status_code=204)
def remove_friend(call: Caller, user_id: UserInPath, other: OtherInPath) -> None:
    """End a friendship, withdraw a request, or turn one down."""
    with _between(call, user_id, other, journal_as="friendship_ended") as pair:
        friends.part(*pair)


@router.get("/friend-requests")
def list_friend_requests(
    call: Caller, user_id: UserInPath, paging: Paging, direction: Literal["received", "sent"] = "received"
) -> Page[Other]:
    return _others(call, user_id, paging, f"friend_requests_{direction}")


@router.get("/blocks")
def list_blocks(call: Caller, user_id: UserInPath, paging: Paging) -> Page[Other]:
    return _others(call, user_id, paging, "blocks")


@router.put("/blocks/{other}", status_code=204, summary="Block a user")
def block(call: Caller, user_id: UserInPath, other: OtherInPath) -> None:
    """End any friendship, and keep the two out of each other's suggestions, requests and events. It counts at once."""
    with _between(call, user_id, other, journal_as="blocked") as pair:
        blocking.block(*pair, call.server.clock())


@router.delete("/blocks/{other}", status_code=204, summary="Unblock a user")
def unblock(call: Caller, user_id: UserInPath, other: OtherInPath) -> None:
    with _between(call, user_id, other) as pair:
        blocking.unblock(*pair, call.server.clock())


@router.put("/dismissals/{other}", status_code=204, summary="Dismiss a suggestion")
def dismiss(call: Caller, user_id: UserInPath, other: OtherInPath) -> None:
    """Stop suggesting the two to each other."""
    with _between(call, user_id, other, journal_as="dismissed") as pair:
        friends.avoid(*pair, "dismissal")


@router.delete("/dismissals/{other}", status_code=204)
def undo_dismissal(call: Caller, user_id: UserInPath, other: OtherInPath) -> None:
    with _between(call, user_id, other) as pair:
        friends.stop_avoiding(*pair, "dismissal")


@contextmanager
def _between(
    call: Call, user_id: str, other: str, journal_as: str | None = None
) -> Iterator[tuple[sa.Connection, int, int]]:
    """A transaction, and the two users' member numbers. What a restore must not undo names its kind of entry."""
    user = call.acting_for(user_id)
    if other == user_id:
        raise Invalid(("other", "should be someone else"))
    with call.server.database.write() as connection:
        found = store.members_by_id(connection, [user_id, other])
        if len(found) < 2:
            raise store.no_such_user("other" if user_id in found else "user_id")
        yield connection, user.member, found[other]
        if journal_as:
            names = {"user": user.journal_name, "other": store.hold(connection, found[other]).journal_name}
            call.server.journal.record(connection, call.server.clock(), journal_as, **names)


def _others(call: Call, user_id: str, paging: PageRequest, relation: str) -> Page[Other]:
    numbers = friends.relations(call.acting_for(user_id).member)[relation]
    (column,) = numbers.selected_columns
    query = numbers.add_columns(users.c.id).where(users.c.member == column)
    with call.server.database.read() as connection:
        rows, cursor = paging.fetch(connection, query, column)
    return Page(items=[Other(user_id=row.id) for row in rows], next=cursor)
