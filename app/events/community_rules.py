"""Who may hold an event in a community, and who may be named for one."""

from collections.abc import Collection

import sqlalchemy as sa

from app.communities import membership_rule
from app.communities.tables import memberships
from hereabouts_infra.db.queries import among
from hereabouts_infra.http.errors import Forbidden, Invalid


def require_may_organize(connection: sa.Connection, community: str | None, asker: int | None) -> None:
    """`asker` is the member whose token asks, or None for the backend key, which may name any organizer.

    An outsider is told the same as if there were no such community.
    """
    if community is None:
        return
    its_members = membership_rule.members_of(community)
    if asker is not None:
        its_members = its_members.where(memberships.c.member == asker)
    if not connection.scalar(sa.select(its_members.exists())):
        raise Invalid(("community", "no such community"))
    if asker is None:
        return
    has_hosts = sa.exists().where(memberships.c.community == community, memberships.c.is_host)
    if connection.scalar(sa.select(has_hosts & ~membership_rule.is_host(asker, community))):
        raise Forbidden("community: only its hosts may hold events in it")


def outsiders(connection: sa.Connection, community: str | None, members: Collection[int]) -> set[int]:
    """Those of the members who are not in the community, if there is one."""
    if community is None:
        return set()
    inside = membership_rule.members_of(community).where(among(connection, memberships.c.member, members))
    return set(members).difference(connection.scalars(inside))
