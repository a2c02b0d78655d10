"""Conditions on who belongs to a community, for the queries of other features."""

import sqlalchemy as sa

from app.communities.tables import memberships

Member = sa.ColumnElement[int] | int
Community = sa.ColumnElement[str] | str


def is_member(member: Member, community: Community) -> sa.Exists:
    row = memberships.alias()
    return sa.exists().where(row.c.community == community, row.c.member == member).correlate_except(row)


def is_host(member: Member, community: Community) -> sa.Exists:
    row = memberships.alias()
    return sa.exists().where(row.c.community == community, row.c.member == member, row.c.is_host).correlate_except(row)


def members_of(community: str) -> sa.Select[int]:
    return sa.select(memberships.c.member).where(memberships.c.community == community)


def communities_of(member: Member) -> sa.Select[str]:
    return sa.select(memberships.c.community).where(memberships.c.member == member)
