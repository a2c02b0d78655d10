"""Memberships, as stored. `app.memberships.leaving` ends one, since that reaches into events."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from app import facts
from app.communities import membership_rule
from app.communities.tables import community_removals, memberships
from app.users.tables import users
from hereabouts_core.social import MembershipView
from hereabouts_infra.db.inserts import insert_columns, keep_existing, updating
from hereabouts_infra.db.locks import lock
from hereabouts_infra.db.queries import Row, among

MOST_COMMUNITIES = 20
"""For one person. It bounds how many of a snapshot's groups count them, and so what those tell together."""
IN_TOO_MANY = f"a user can be in {MOST_COMMUNITIES} communities; remove them from one first"


class NewMembership(NamedTuple):
    community: str
    member: int
    is_host: bool | None
    """None leaves a role as it is."""


def add_listed(connection: sa.Connection, wanted: Sequence[NewMembership]) -> list[int]:
    """Return the positions of those that are refused, because the member is in too many communities already.

    The caller has taken the lock on blocks, which keeps anyone from leaving meanwhile.
    """
    lock(connection, "memberships")
    of_these = sa.select(memberships).where(among(connection, memberships.c.member, {new.member for new in wanted}))
    stored = {(row.community, row.member): row.is_host for row in connection.execute(of_these)}
    community_counts = Counter(member for _, member in stored)
    roles: dict[tuple[str, int], bool] = {}
    refused = []
    for position, new in enumerate(wanted):
        key = new.community, new.member
        if key not in stored and key not in roles:
            if community_counts[new.member] >= MOST_COMMUNITIES:
                refused.append(position)
                continue
            community_counts[new.member] += 1
        if new.is_host is None:
            roles.setdefault(key, stored.get(key, False))
        else:
            roles[key] = new.is_host

    columns = {
        "community": [community for community, _ in roles],
        "member": [member for _, member in roles],
        "is_host": list(roles.values()),
        "is_listed": True,
    }
    insert_columns(connection, memberships, columns, updating("is_host", "is_listed"))
    _forget_removals(connection, {member for _, member in roles})
    for (community, member), is_host in roles.items():
        if stored.get((community, member)) and not is_host:
            facts.declare(connection, facts.HostRoleEnded(member, community))
    return refused


def add_unlisted(connection: sa.Connection, members: Collection[int]) -> None:
    """Put each of these users in the community that their `community` names, if it names one."""
    named = sa.select(users.c.community, users.c.member).where(users.c.community.is_not(None))
    rows = connection.execute(named.where(among(connection, users.c.member, members))).all()
    columns = {
        "community": [row.community for row in rows],
        "member": [row.member for row in rows],
        "is_host": False,
        "is_listed": False,
    }
    insert_columns(connection, memberships, columns, keep_existing)
    _forget_removals(connection, members)


def _forget_removals(connection: sa.Connection, members: Collection[int]) -> None:
    """From the communities that these members are in again."""
    is_back = membership_rule.is_member(community_removals.c.member, community_removals.c.community)
    is_theirs = among(connection, community_removals.c.member, members)
    connection.execute(community_removals.delete().where(is_theirs, is_back))


def end_host_role(connection: sa.Connection, member: int, community: str) -> None:
    connection.execute(memberships.update().filter_by(community=community, member=member).values(is_host=False))


def find(connection: sa.Connection, member: int, community: str) -> Row | None:
    return connection.execute(sa.select(memberships).filter_by(community=community, member=member)).first()


def memberships_of(connection: sa.Connection, member: int) -> list[MembershipView]:
    return memberships_by_member(connection, [member])[member]


def memberships_by_member(connection: sa.Connection, members: Collection[int]) -> dict[int, list[MembershipView]]:
    """Each member's, by name."""
    found: dict[int, list[MembershipView]] = {member: [] for member in members}
    query = sa.select(memberships).where(among(connection, memberships.c.member, members))
    for row in connection.execute(query.order_by(memberships.c.community)):
        found[row.member].append(MembershipView(community=row.community, host=row.is_host))
    return found


def removed_from(connection: sa.Connection, member: int) -> list[str]:
    query = sa.select(community_removals.c.community).filter_by(member=member)
    return list(connection.scalars(query.order_by(community_removals.c.community)))
