"""Creating and changing a user. They are not in `app.users`, because `community` on a user is a membership."""

from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter

from app.communities import store as communities
from app.communities.tables import memberships
from app.events.tables import events
from app.friends import block_rule
from app.memberships import leaving
from app.users import quotas
from app.users import store as users
from app.users.auth import Backend, Call, Caller, UserInPath
from app.users.schemas import NewUser, UserChange, UserToken, UserView
from app.users.store import User
from hereabouts_infra.db.locks import lock
from hereabouts_infra.http.errors import Conflict, Forbidden
from hereabouts_infra.http.openapi import example, examples, problems

router = APIRouter(prefix="/v1/users", tags=["users"], responses=problems(401, 403, 404))

_NEW_USERS = examples({name: {"id": name, "discoverable": True, "community": "austin"} for name in ("ada", "ben")})


@router.post("", status_code=201, responses=problems(409))
def create_user(server: Backend, body: Annotated[NewUser, _NEW_USERS]) -> UserToken:
    with server.database.write() as connection:
        member = users.create(connection, body, server.clock())
        if body.community:
            communities.add_unlisted(connection, [member])
        return users.issue_token(connection, member, body.id, server.clock())


@router.patch("/{user_id}", responses=problems(409))
def change_user(
    call: Caller, user_id: UserInPath, body: Annotated[UserChange, example({"discoverable": True})]
) -> UserView:
    """Only the fields that are sent change. A user's token cannot set `community` to a closed one."""
    member = call.acting_for(user_id).member
    names_a_community = "community" in body.model_fields_set
    with call.server.database.write() as connection:
        if names_a_community:
            block_rule.lock_to_change_blocks(connection)
        lock(connection, "account", member)
        before = users.get(connection, member)
        if body.discoverable and not before.discoverable:
            quotas.spend(connection, member, quotas.OPT_INS, call.server.clock())
        changed = users.change(connection, member, body)
        if changed.community != before.community:
            _move(call, connection, before, changed.community)
    return changed.view()


def _move(call: Call, connection: sa.Connection, before: User, community: str | None) -> None:
    """Make the user's memberships follow their changed `community`."""
    member = before.member
    now = call.server.clock()
    if community:
        if not call.is_backend and not _may_enter(connection, member, community):
            raise Forbidden("community: it is closed, so only the backend key can put a user in it")
        quotas.spend(connection, member, quotas.COMMUNITY_CHANGES, now)
        communities.add_unlisted(connection, [member])
    if before.community:
        old = communities.find(connection, member, before.community)
        if old and not old.is_listed:
            leaving.leave(connection, member, before.community, now)
    if len(communities.memberships_of(connection, member)) > communities.MOST_COMMUNITIES:
        raise Conflict(f"community: {communities.IN_TOO_MANY}")


def _may_enter(connection: sa.Connection, member: int, community: str) -> bool:
    """A community is closed once it has a listed member or an event, and to anyone who was removed from it."""
    if communities.find(connection, member, community):
        return True
    if community in communities.removed_from(connection, member):
        return False
    has_a_listed_member = sa.exists().where(memberships.c.community == community, memberships.c.is_listed)
    has_an_event = sa.exists().where(events.c.community == community)
    return not connection.scalar(sa.select(has_a_listed_member | has_an_event))
