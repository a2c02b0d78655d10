"""Communities and their members."""

from typing import Annotated
from urllib.parse import unquote

import sqlalchemy as sa
from fastapi import APIRouter, Path
from pydantic import BeforeValidator

from app.communities import store
from app.communities.schemas import CommunityView, MemberView, Role
from app.communities.tables import memberships
from app.friends import block_rule
from app.memberships import leaving
from app.users import store as user_store
from app.users.auth import Backend, Caller, UserInPath
from app.users.tables import users
from hereabouts_core.social import MembershipView
from hereabouts_core.wire import Label, Page
from hereabouts_infra.http.errors import Conflict
from hereabouts_infra.http.openapi import example, problems
from hereabouts_infra.http.pages import ONE_PAGE, Paging, PagingByName

router = APIRouter(prefix="/v1", tags=["communities"], responses=problems(401, 403, 404))

CommunityInPath = Annotated[
    Label,
    BeforeValidator(unquote),
    Path(description="A community's name, percent-encoded.", openapi_examples={"austin": {"value": "austin"}}),
]


@router.get("/communities")
def list_communities(server: Backend, paging: PagingByName) -> Page[CommunityView]:
    """By name. A community exists while it has a member."""
    query = sa.select(
        memberships.c.community,
        sa.func.count().label("members"),
        sa.func.count().filter(memberships.c.is_host).label("hosts"),
    ).group_by(memberships.c.community)
    with server.database.read() as connection:
        rows, cursor = paging.fetch(connection, query, memberships.c.community)
    items = [CommunityView(community=row.community, members=row.members, hosts=row.hosts) for row in rows]
    return Page(items=items, next=cursor)


@router.get("/communities/{community}/members", summary="List a community's members")
def list_members(server: Backend, community: CommunityInPath, paging: Paging) -> Page[MemberView]:
    query = sa.select(memberships, users.c.id).join_from(memberships, users).where(memberships.c.community == community)
    with server.database.read() as connection:
        rows, cursor = paging.fetch(connection, query, memberships.c.member)
    items = [MemberView(user_id=row.id, host=row.is_host, listed=row.is_listed) for row in rows]
    return Page(items=items, next=cursor)


@router.put("/communities/{community}/members/{user_id}", status_code=204, responses=problems(409))
def add_member(
    server: Backend,
    community: CommunityInPath,
    user_id: UserInPath,
    body: Annotated[Role | None, example({"host": True})] = None,
) -> None:
    """List a user as a member, or change their role. From then on only the backend key adds to this community."""
    member = user_store.by_id(server.database, user_id).member
    is_host = body.host if body else None
    with server.database.write() as connection:
        block_rule.lock_to_rely_on_blocks(connection)
        user_store.get(connection, member)  # 404 if they were erased meanwhile
        if store.add_listed(connection, [store.NewMembership(community, member, is_host)]):
            raise Conflict(f"user_id: {store.IN_TOO_MANY}")


@router.delete("/communities/{community}/members/{user_id}", status_code=204)
def remove_member(server: Backend, community: CommunityInPath, user_id: UserInPath) -> None:
    """They lose their invitations and seats in its coming events, and their own token cannot put them back."""
    member = user_store.by_id(server.database, user_id).member
    with server.database.write() as connection:
        user_store.get(connection, member)  # 404 if they were erased meanwhile
        leaving.remove(connection, member, community, server.clock())


@router.get("/users/{user_id}/communities", dependencies=[ONE_PAGE])
def list_user_communities(call: Caller, user_id: UserInPath) -> Page[MembershipView]:
    """By name, all in one page."""
    member = call.acting_for(user_id).member
    with call.server.database.read() as connection:
        return Page(items=store.memberships_of(connection, member))
