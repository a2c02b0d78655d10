"""The board: the open events that a member may join. It reads no profile, and writes nothing."""

import sqlalchemy as sa

from app.communities import membership_rule
from app.events import access, views
from app.events.tables import events
from hereabouts_core.social import Event
from hereabouts_core.wire import Page
from hereabouts_infra.http.pages import PageRequest


def page(connection: sa.Connection, member: int, community: str | None, paging: PageRequest, now: int) -> Page[Event]:
    query = views.events_for(member).where(
        events.c.number.in_(_taking_replies(member, community, now)),
        access.opens_to(member, now),
        events.c.organizer != member,
        ~events.c.is_cancelled,
    )
    rows, cursor = paging.fetch(connection, query, events.c.starts_at, events.c.number)
    return Page(items=[views.event_from(row, now) for row in rows], next=cursor)


def _taking_replies(member: int, community: str | None, now: int) -> sa.Select[int] | sa.CompoundSelect[int]:
    """Each part is a range of the index on community and `respond_by`, so no other community's events are read."""
    listed = events.alias()
    in_time = sa.select(listed.c.number).where(listed.c.respond_by > now)
    if community is not None:
        return in_time.where(listed.c.community == community)
    of_their_communities = in_time.where(listed.c.community.in_(membership_rule.communities_of(member)))
    return sa.union_all(of_their_communities, in_time.where(listed.c.community.is_(None)))
