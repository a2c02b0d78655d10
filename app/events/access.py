"""Who may do what with an event."""

from collections.abc import Sequence
from typing import Annotated

import sqlalchemy as sa
from fastapi import Path

from app.attendance import store as records
from app.attendance.tables import attendance
from app.communities import membership_rule
from app.communities.tables import memberships
from app.events import community_rules, store
from app.events.store import EventRow
from app.events.tables import cohosts, events, invitations
from app.friends import block_rule
from app.friends.tables import friendships
from app.users import store as users
from app.users.auth import Call
from hereabouts_core.wire import Label
from hereabouts_infra.db.queries import among
from hereabouts_infra.http.errors import Forbidden, Invalid, NotFound

EventId = Annotated[
    Label, Path(description="The `id` that `POST /v1/events` gave.", examples=["5f0c8a1e9b3d4c7fa2e6d1b08c94e357"])
]


def visible(call: Call, connection: sa.Connection, event_id: str) -> EventRow:
    """An event for the backend, its hosts, anyone who was invited or came, and those to whom it is open."""
    event = store.get(connection, event_id)
    _guest_status(call, connection, event)
    return event


def attended(call: Call, connection: sa.Connection, event_id: str) -> EventRow:
    """An event for the backend, its hosts, someone with a seat, or a walk-in."""
    event = store.get(connection, event_id)
    if _guest_status(call, connection, event) not in (None, "accepted") and not _came(call, connection, event):
        raise Forbidden("event_id: this is for those who attend")
    return event


def organized(call: Call, event_id: str) -> EventRow:
    """An event for the backend or its hosts."""
    with call.server.database.read() as connection:
        event = store.get(connection, event_id)
        if _guest_status(call, connection, event) is not None:
            raise Forbidden("event_id: this is for its hosts")
    return event


def hosts(connection: sa.Connection, member: int, event: EventRow) -> bool:
    """Whether the member organizes the event, is one of its co-hosts, or is a host of its community."""
    query = sa.select(sa.exists().where(events.c.number == event.number, is_hosted_by(member)))
    return member == event.organizer or bool(connection.scalar(query))


def hosted_among(call: Call, connection: sa.Connection, occurrences: Sequence[EventRow]) -> list[EventRow]:
    """Each occurrence of a series has its own hosts, and a change to several passes over those of others."""
    hosted = [each for each in occurrences if call.user is None or hosts(connection, call.user.member, each)]
    if not hosted:
        raise Forbidden("event_id: this is for its hosts")
    return hosted


def is_hosted_by(member: block_rule.Member) -> sa.ColumnElement[bool]:
    """`hosts` as a condition on events."""
    is_cohost = sa.exists().where(cohosts.c.event == events.c.number, cohosts.c.member == member)
    helps = is_cohost.correlate_except(cohosts) | membership_rule.is_host(member, events.c.community)
    return (events.c.organizer == member) | (helps & block_rule.no_block_between(member, events.c.organizer))


def hosted_by(member: int) -> sa.Select[int]:
    """The numbers of the events that the member hosts, found by index and not by trying every event."""
    their_communities = membership_rule.communities_of(member).where(memberships.c.is_host)
    candidates = sa.union(
        sa.select(events.c.number).where(events.c.organizer == member),
        sa.select(cohosts.c.event).where(cohosts.c.member == member),
        sa.select(events.c.number).where(events.c.community.in_(their_communities)),
    )
    return sa.select(events.c.number).where(events.c.number.in_(candidates), is_hosted_by(member))


def require_may_organize(call: Call, event: EventRow) -> None:
    """Ask this of a draft before anything else that depends on its community."""
    with call.server.database.read() as connection:
        community_rules.require_may_organize(connection, event.community, call.member)


def is_open_to(connection: sa.Connection, member: int, event: EventRow, now: int) -> bool:
    """Whether the member needs no invitation to see the event, or to join it while it takes replies."""
    return bool(connection.scalar(sa.select(sa.exists().where(events.c.number == event.number, opens_to(member, now)))))


def opens_to(member: block_rule.Member, now: sa.ColumnElement[int] | int) -> sa.ColumnElement[bool]:
    """`is_open_to` as a condition on events."""
    return sa.and_(
        events.c.audience == "open",
        events.c.opens_at <= now,
        events.c.community.is_(None) | membership_rule.is_member(member, events.c.community),
        block_rule.no_block_between(member, events.c.organizer),
        ~store.has_status(member, store.REMOVED),
    )


def _guest_status(call: Call, connection: sa.Connection, event: EventRow) -> str | None:
    """The status of the caller's invitation, or None for the backend and the event's hosts.

    It is `uninvited` for a walk-in, and for someone to whom the event is open. Anyone else is told that there is no
    such event.
    """
    if call.user is None or hosts(connection, call.user.member, event):
        return None
    query = store.INVITATIONS.where(
        invitations.c.event == event.number, invitations.c.member == call.user.member, store.NOT_ACROSS_A_BLOCK
    )
    invitation = connection.execute(query.where(store.WAS_SENT)).first()
    if invitation is not None:
        return str(invitation.status)
    if is_open_to(connection, call.user.member, event, call.server.clock()) or _came(call, connection, event):
        return "uninvited"
    raise NotFound("event_id: no such event")


def _came(call: Call, connection: sa.Connection, event: EventRow) -> bool:
    """Whether the caller is marked as having come, and has no block with the organizer."""
    is_marked = sa.exists().where(
        records.of_our_event(event.id),
        attendance.c.member == call.member,
        attendance.c.came,
        block_rule.no_block_between(attendance.c.member, event.organizer),
    )
    return bool(connection.scalar(sa.select(is_marked)))


def require_may_name(call: Call, connection: sa.Connection, event: EventRow, field: str) -> None:
    """Naming a guest or a co-host would tell an organizer from outside the community who is in it."""
    if call.user and community_rules.outsiders(connection, event.community, [call.user.member]):
        raise Forbidden(f"{field}: only a member of the event's community may name people")


def nameable(call: Call, event: EventRow, user_ids: Sequence[str], field: str) -> list[int]:
    """The backend may name anyone. A user may name their own friends only, or a stranger could probe a profile.

    That holds for a community's hosts too: its waves do not let them choose whom to ask.
    """
    if not user_ids:
        return []
    organizer = event.organizer
    with call.server.database.read() as connection:
        require_may_name(call, connection, event, field)
        members = users.members_by_id(connection, user_ids)
        if call.user is None:
            allowed = set(members.values())
            reason = "no such user"
        else:
            friends = sa.select(friendships.c.friend).where(
                friendships.c.member == call.user.member, among(connection, friendships.c.friend, members.values())
            )
            allowed = set(connection.scalars(friends))
            reason = "not one of your friends"
        outsiders = community_rules.outsiders(connection, event.community, allowed - {organizer})
    faults = []
    for index, user_id in enumerate(user_ids):
        if members.get(user_id) not in allowed:
            faults.append((f"{field}[{index}]", reason))
        elif members[user_id] in outsiders:
            faults.append((f"{field}[{index}]", "not a member of the event's community"))
    if faults:
        raise Invalid(*faults)
    return sorted(allowed - {organizer})
