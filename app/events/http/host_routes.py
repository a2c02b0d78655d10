"""Co-hosts, handing over, and removing guests."""

from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter

from app.communities import membership_rule
from app.events import access, store, views
from app.events.access import EventId
from app.events.hosting import cohosting, guest_removal
from app.events.recurring import series
from app.events.recurring.series import ScopeInQuery
from app.events.schemas import NewOrganizer
from app.events.store import EventRow
from app.events.tables import cohosts
from app.friends import block_rule
from app.friends.routes import page_of_users
from app.friends.tables import friendships
from app.users import quotas
from app.users import store as users
from app.users.auth import Call, Caller, OtherInPath
from app.users.turns import COSTLY
from hereabouts_core.social import Event, Other
from hereabouts_core.wire import Page
from hereabouts_infra.http.errors import Conflict, Forbidden, Invalid
from hereabouts_infra.http.openapi import example, problems
from hereabouts_infra.http.pages import Paging

router = APIRouter(prefix="/v1/events/{event_id}", tags=["hosting"], responses=problems(401, 403, 404))


@router.get("/cohosts")
def list_cohosts(call: Caller, event_id: EventId, paging: Paging) -> Page[Other]:
    members = cohosting.cohosts_of(access.organized(call, event_id))
    if call.user:
        members = members.where(block_rule.no_block_between(call.user.member, cohosts.c.member))
    return page_of_users(call, paging, members)


@router.put("/cohosts/{user_id}", status_code=204, responses=problems(409), dependencies=[COSTLY])
def add_cohost(call: Caller, event_id: EventId, user_id: OtherInPath, scope: ScopeInQuery = "one") -> None:
    """A co-host does all that the organizer does, except name co-hosts and hand the event over."""
    event = access.organized(call, event_id)
    now = call.server.clock()
    with call.server.database.write() as connection:
        member = _member_to_host(call, connection, user_id)
        is_new = False
        for each in _organized_by_the_caller(call, series.lock_occurrences(connection, event, scope, now)):
            _require_unfinished(each, now)
            _require_fit_to_cohost(call, connection, each, member)
            is_new |= cohosting.add(connection, each, member)
        if is_new:
            quotas.spend(connection, _spender(call, event), quotas.COHOSTS, now)


@router.delete("/cohosts/{user_id}", status_code=204, dependencies=[COSTLY])
def remove_cohost(call: Caller, event_id: EventId, user_id: OtherInPath, scope: ScopeInQuery = "one") -> None:
    """The organizer may remove any co-host, and a co-host may step down."""
    event = access.organized(call, event_id)
    with call.server.database.write() as connection:
        member = _member_to_host(call, connection, user_id)
        occurrences = series.lock_occurrences(connection, event, scope, call.server.clock())
        if not call.may_act_for(member):
            occurrences = _organized_by_the_caller(call, occurrences)
        for each in occurrences:
            cohosting.remove(connection, each, member)


@router.put("/organizer", responses=problems(409), dependencies=[COSTLY])
def hand_over(
    call: Caller,
    event_id: EventId,
    body: Annotated[NewOrganizer, example({"user_id": "ben"})],
    scope: ScopeInQuery = "one",
) -> Event:
    """A user's token hands over only to a co-host who is that user's friend or a host of the event's community.

    The former organizer becomes a co-host.
    """
    event = access.organized(call, event_id)
    now = call.server.clock()
    with call.server.database.write() as connection:
        successor = _member_to_host(call, connection, body.user_id)
        occurrences = series.lock_occurrences(connection, event, scope, now)
        not_yet_theirs = [each for each in occurrences if each.organizer != successor]
        if not_yet_theirs:
            for each in _organized_by_the_caller(call, not_yet_theirs):
                _require_unfinished(each, now)
                if call.user:
                    _require_trusted_cohost(connection, each, successor)
                _require_fit_to_host(connection, each, successor)
                cohosting.hand_over(connection, each, successor, now, stays_as_cohost=True)
            quotas.spend(connection, _spender(call, not_yet_theirs[0]), quotas.HANDOVERS, now)
        return views.event(connection, call.user, event.number, now)


@router.delete("/guests/{user_id}", status_code=204, responses=problems(409), dependencies=[COSTLY])
def remove_guest(call: Caller, event_id: EventId, user_id: OtherInPath, scope: ScopeInQuery = "one") -> None:
    """They lose their seat, and cannot come back until a host undoes this. The answer does not tell if they had one."""
    event = access.organized(call, event_id)
    now = call.server.clock()
    with call.server.database.write() as connection:
        member = _member(connection, user_id)
        is_new = False
        for each in access.hosted_among(call, connection, series.lock_occurrences(connection, event, scope, now)):
            _require_unfinished(each, now)
            if member == each.organizer or cohosting.is_cohost(connection, each, member):
                raise Conflict("user_id: the organizer or a co-host cannot be removed as a guest")
            is_new |= guest_removal.remove(connection, each, member, now)
        if is_new:
            quotas.spend(connection, _spender(call, event), quotas.REMOVALS_OF_GUESTS, now)


@router.get("/removed-guests")
def list_removed_guests(call: Caller, event_id: EventId, paging: Paging) -> Page[Other]:
    """Everyone whom a host has removed, whether or not they had been invited."""
    return page_of_users(call, paging, guest_removal.removed_from(access.organized(call, event_id)))


@router.delete("/removed-guests/{user_id}", status_code=204, dependencies=[COSTLY])
def undo_guest_removal(call: Caller, event_id: EventId, user_id: OtherInPath, scope: ScopeInQuery = "one") -> None:
    """They get no seat back, but can be named again, or join an open event."""
    event = access.organized(call, event_id)
    now = call.server.clock()
    with call.server.database.write() as connection:
        member = _member(connection, user_id)
        for each in access.hosted_among(call, connection, series.lock_occurrences(connection, event, scope, now)):
            guest_removal.undo(connection, each, member)


def _member(connection: sa.Connection, user_id: str) -> int:
    member = users.members_by_id(connection, [user_id]).get(user_id)
    if member is None:
        raise users.no_such_user("user_id")
    return member


def _member_to_host(call: Call, connection: sa.Connection, user_id: str) -> int:
    """A user's token gets the same answer for an unknown id as for a stranger."""
    if call.is_backend:
        return _member(connection, user_id)
    return users.members_by_id(connection, [user_id]).get(user_id, store.NOBODY)


def _spender(call: Call, event: EventRow) -> int:
    """Whose quota counts, so that a co-host cannot use up the organizer's."""
    return call.user.member if call.user else event.organizer


def _organized_by_the_caller(call: Call, occurrences: list[EventRow]) -> list[EventRow]:
    theirs = [each for each in occurrences if call.may_act_for(each.organizer)]
    if not theirs:
        raise Forbidden("event_id: this is for its organizer")
    return theirs


def _require_unfinished(event: EventRow, now: int) -> None:
    if event.is_cancelled or event.ends_at <= now or event.organizer == store.NOBODY:
        raise Conflict("event_id: it has been cancelled, has ended, or has lost its organizer")


def _require_fit_to_cohost(call: Call, connection: sa.Connection, event: EventRow, member: int) -> None:
    """A user's token gets one refusal for all causes, so that it names no block."""
    access.require_may_name(call, connection, event, "user_id")
    if member == event.organizer:
        raise Invalid(("user_id", "should be someone other than the organizer"))
    allowed = block_rule.no_block_between(member, event.organizer)
    if call.is_backend:
        reason = "has a block with the organizer"
    elif event.community:
        allowed &= membership_rule.is_member(member, event.community)
        reason = "not a member of the event's community whom the organizer can name"
    else:
        allowed &= _is_a_friend_of_the_organizer(event, member)
        reason = "not one of the organizer's friends"
    if not connection.scalar(sa.select(allowed)):
        raise Invalid(("user_id", reason))
    _require_fit_to_host(connection, event, member)


def _require_trusted_cohost(connection: sa.Connection, event: EventRow, member: int) -> None:
    """Nobody is asked before becoming a co-host, so that alone must not put an event under their name and quota."""
    if not cohosting.is_cohost(connection, event, member):
        raise Invalid(("user_id", "should be a co-host of each event that is handed over"))
    is_trusted: sa.ColumnElement[bool] = _is_a_friend_of_the_organizer(event, member)
    if event.community:
        is_trusted |= membership_rule.is_host(member, event.community)
    if not connection.scalar(sa.select(is_trusted)):
        raise Invalid(("user_id", "should be the organizer's friend or a host of the event's community"))


def _is_a_friend_of_the_organizer(event: EventRow, member: int) -> sa.Exists:
    return sa.exists().where(friendships.c.member == event.organizer, friendships.c.friend == member)


def _require_fit_to_host(connection: sa.Connection, event: EventRow, member: int) -> None:
    if event.community and not connection.scalar(sa.select(membership_rule.is_member(member, event.community))):
        raise Invalid(("user_id", "not a member of the event's community"))
    if guest_removal.is_removed(connection, event, member):
        raise Conflict("user_id: they have been removed from the event; undo that first")
