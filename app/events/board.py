"""The board: the open events that a member may join. It reads no profile, and writes nothing."""

import sqlalchemy as sa

from app.communities import membership_rule
from app.events import access, views
from app.events.tables import events
from hereabouts_core.social import Event
from hereabouts_core.wire import Page
from hereabouts_infra.http.pages import PageRequest

_NOW = sa.bindparam("now", type_=sa.BigInteger)


def _taking_replies() -> sa.CompoundSelect[int]:
    """Each part is a range of the index on community and `respond_by`, so no other community's events are read."""
    listed = events.alias()
    in_time = sa.select(listed.c.number).where(listed.c.respond_by > _NOW)
    of_their_communities = in_time.where(listed.c.community.in_(membership_rule.communities_of(views.READER)))
    return sa.union_all(of_their_communities, in_time.where(listed.c.community.is_(None)))


_BOARD = views.EVENTS_FOR_A_MEMBER.where(
    events.c.number.in_(_taking_replies()),
    access.opens_to(views.READER, _NOW),
    events.c.organizer != views.READER,
    ~events.c.is_cancelled,
)


def page(connection: sa.Connection, member: int, community: str | None, paging: PageRequest, now: int) -> Page[Event]:
    query = _BOARD if community is None else _BOARD.where(events.c.community == community)
    parameters = {"reader": member, "now": now}
    rows, cursor = paging.fetch(connection, query, events.c.starts_at, events.c.number, parameters=parameters)
    return Page(items=[views.event_from(row, now) for row in rows], next=cursor)
