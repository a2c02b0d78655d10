"""Friendships. The backend can declare one; two users make one by each asking."""

import numpy as np
import sqlalchemy as sa

from app import counters
from app.users.tables import friend_requests, friendships
from hereabouts_core.arrays import Ints
from hereabouts_infra.database import insert, insert_columns, lock


def befriend(connection: sa.Connection, a: Ints, b: Ints) -> None:
    member, friend = np.concatenate([a, b]), np.concatenate([b, a])
    order = np.lexsort((friend, member))
    insert_columns(connection, friendships, {"member": member[order], "friend": friend[order]}, "DO NOTHING")
    counters.touch(connection, member.tolist())


def ask(connection: sa.Connection, member: int, other: int, *, on_behalf_of_both: bool) -> bool:
    """Record that `member` wants the friendship, and return whether it now exists."""
    lock(connection, "friendship", min(member, other))
    asked_back = (friend_requests.c.member == other) & (friend_requests.c.other == member)
    if on_behalf_of_both or connection.scalar(sa.select(sa.exists().where(asked_back))):
        _forget_requests(connection, member, other)
        befriend(connection, np.array([member]), np.array([other]))
        return True
    if connection.scalar(sa.select(sa.exists().where(friendships.c.member == member, friendships.c.friend == other))):
        return True
    connection.execute(insert(connection, friend_requests).values(member=member, other=other).on_conflict_do_nothing())
    return False


def part(connection: sa.Connection, member: int, other: int) -> None:
    """End a friendship, and withdraw or turn down a request."""
    lock(connection, "friendship", min(member, other))
    _forget_requests(connection, member, other)
    for a, b in sorted([(member, other), (other, member)]):
        connection.execute(friendships.delete().where(friendships.c.member == a, friendships.c.friend == b))
    counters.touch(connection, [member, other])


def forget(connection: sa.Connection, member: int) -> list[int]:
    """Remove a member from their friends' lists, and return those friends."""
    theirs = sa.select(friendships.c.friend).where(friendships.c.member == member)
    connection.execute(friendships.delete().where(friendships.c.friend == member, friendships.c.member.in_(theirs)))
    return list(connection.scalars(theirs))


def _forget_requests(connection: sa.Connection, member: int, other: int) -> None:
    pair = [member, other]
    connection.execute(
        friend_requests.delete().where(friend_requests.c.member.in_(pair), friend_requests.c.other.in_(pair))
    )
