"""Leaving a community or being removed from it, with all that follows for its coming events.

Both hold the lock on blocks alone, so no wave, reply or new event is under way meanwhile.
"""

import sqlalchemy as sa

from app import facts
from app.communities.tables import community_removals, memberships
from app.events import seats
from app.events.hosting import succession
from app.events.tables import cohosts, events
from app.friends import block_rule
from app.users.tables import users
from hereabouts_infra.db.inserts import insert, keep_existing


def remove(connection: sa.Connection, member: int, community: str, now: int) -> None:
    """Take them out, and keep their own token from putting them back, even if they had just stepped out themselves."""
    leave(connection, member, community, now)
    removal = keep_existing(insert(connection, community_removals)).values(member=member, community=community)
    if connection.scalar(removal.returning(community_removals.c.member)):
        facts.declare(connection, facts.RemovedFromCommunity(member, community))


def leave(connection: sa.Connection, member: int, community: str, now: int) -> None:
    block_rule.lock_to_change_blocks(connection)
    if not connection.execute(memberships.delete().filter_by(community=community, member=member)).rowcount:
        return
    connection.execute(users.update().filter_by(member=member, community=community).values(community=None))
    facts.declare(connection, facts.LeftCommunity(member, community))

    is_the_communitys = events.c.community == community
    # Past events too: a co-host reads who came, and can hold an event again.
    its_events = sa.select(events.c.number).where(is_the_communitys)
    connection.execute(cohosts.delete().where(cohosts.c.member == member, cohosts.c.event.in_(its_events)))
    seats.give_up_all(connection, member, now, is_the_communitys)
    succession.pass_on_or_cancel(connection, member, now, is_the_communitys)
