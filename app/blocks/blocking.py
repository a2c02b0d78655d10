"""Making and lifting a block, with all that follows for friendships and seats."""

import sqlalchemy as sa

from app.events import seats
from app.events.hosting import cohosting
from app.events.tables import events, invitations
from app.friends import block_rule
from app.friends import store as friends
from app.friends.tables import blocks_and_dismissals, friendships
from hereabouts_infra.db.database import Database


def block(connection: sa.Connection, member: int, other: int, now: int) -> bool:
    """End the two members' friendship and requests, and cancel their invitations to each other's coming events.

    Both must exist. It can be repeated, and any number of calls in one transaction take one lock between them.
    Return whether the block is new.
    """
    block_rule.lock_to_change_blocks(connection)
    is_new = friends.add_block(connection, member, other)
    _separate(connection, member, other, now)
    return is_new


def _separate(connection: sa.Connection, member: int, other: int, now: int) -> None:
    friends.unfriend_locked(connection, member, other)  # first, so that nobody is seated on this friendship
    seats.keep_apart(connection, member, other, now)
    cohosting.keep_apart(connection, member, other)


def unblock(connection: sa.Connection, member: int, other: int, now: int) -> None:
    """What the block ended stays ended, but someone whom it kept on a waitlist may get a seat."""
    block_rule.lock_to_change_blocks(connection)
    friends.remove_block(connection, member, other)
    seats.reconsider(connection, [member, other], now)


def unfinished_blocks(database: Database, now: int) -> list[tuple[int, int]]:
    """The blocks across which an earlier release left an invitation or a friendship standing."""
    return [(member, other) for member, other in database.rows(_unfinished_blocks(now))]


def finish_block(connection: sa.Connection, member: int, other: int, now: int) -> None:
    """Reads hide what stands across a block in any case. This gives its seats to those who wait."""
    block_rule.lock_to_change_blocks(connection)
    # It may have been lifted meanwhile, or one of the two erased.
    if connection.scalar(sa.select(block_rule.has_blocked(member, other))):
        _separate(connection, member, other, now)


def _unfinished_blocks(now: int) -> sa.Select[int, int]:
    member = blocks_and_dismissals.c.member
    other = blocks_and_dismissals.c.other
    are_friends = sa.exists().where(friendships.c.member == member, friendships.c.friend == other)
    is_invited = sa.exists().where(invitations.c.event == events.c.number, seats.live_between(member, other, now))
    return sa.select(member, other).where(blocks_and_dismissals.c.kind == "block", are_friends | is_invited)
