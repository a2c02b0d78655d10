"""Those whom an event's hosts have named, remembered for its opening, for later occurrences and for copies."""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from app.communities import membership_rule
from app.events import access
from app.events.store import REMOVED, EventRow
from app.events.tables import events, invitations, named_invitees
from app.friends import block_rule
from app.friends.tables import friendships
from app.users.tables import users
from hereabouts_infra.db.inserts import insert
from hereabouts_infra.db.queries import among


class Names(NamedTuple):
    members: Sequence[int]
    needs_friendship: bool
    """A user's token named them, and may name only that user's friends."""


def remember(connection: sa.Connection, event: EventRow, names: Names) -> None:
    if not names.members:
        return
    rows = sa.select(sa.literal(event.number, sa.BigInteger), users.c.member, sa.literal(names.needs_friendship))
    rows = rows.where(among(connection, users.c.member, names.members))
    statement = insert(connection, named_invitees).from_select(["event", "member", "needs_friendship"], rows)
    by_users_only = named_invitees.c.needs_friendship & statement.excluded.needs_friendship
    connection.execute(
        statement.on_conflict_do_update(index_elements=["event", "member"], set_={"needs_friendship": by_users_only})
    )


def remembered(connection: sa.Connection, event: EventRow) -> list[int]:
    """Without those whom a user named, and who are no longer a friend of any of the event's hosts."""
    is_a_hosts_friend = sa.exists().where(
        friendships.c.member == named_invitees.c.member,
        events.c.number == event.number,
        access.is_hosted_by(friendships.c.friend),
    )
    still_allowed = ~named_invitees.c.needs_friendship | is_a_hosts_friend
    query = sa.select(named_invitees.c.member).where(named_invitees.c.event == event.number, still_allowed)
    return sorted(connection.scalars(query))


def for_a_copy(connection: sa.Connection, original: EventRow, copy: EventRow, *, needs_friendship: bool) -> Names:
    """Those named for the original who could be named now, unless their invitation to it was taken away."""
    invited = sa.select(invitations.c.member).where(invitations.c.event == original.number)
    members = set(remembered(connection, original))
    members |= set(connection.scalars(invited.where(invitations.c.reason == "named")))
    members -= set(connection.scalars(invited.where(invitations.c.status.in_(("cancelled", REMOVED)))))
    if needs_friendship:
        members &= set(connection.scalars(_friends_of_organizer(copy)))
    return Names(sorted(members - {copy.organizer}), needs_friendship)


def events_naming(connection: sa.Connection, member: int) -> list[str]:
    """The ids of events, for the member's export. A block, or a community that they are not in, hides one."""
    query = (
        sa.select(events.c.id)
        .join_from(named_invitees, events)
        .where(
            named_invitees.c.member == member,
            block_rule.no_block_between(member, events.c.organizer),
            events.c.community.is_(None) | membership_rule.is_member(member, events.c.community),
        )
    )
    return list(connection.scalars(query.order_by(events.c.number)))


def _friends_of_organizer(event: EventRow) -> sa.Select[int]:
    return sa.select(friendships.c.friend).where(friendships.c.member == event.organizer)
