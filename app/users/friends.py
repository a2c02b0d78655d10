"""Friendships. The backend can declare one; two users make one by each asking."""

from collections.abc import Collection

import numpy as np
import sqlalchemy as sa

from app import counters
from app.changes import store as changes
from app.changes.store import Happening
from app.ties import backlog, suggestions
from app.users import block_rule
from app.users.tables import avoidances, friend_requests, friendships
from hereabouts_core.arrays import Ints
from hereabouts_infra.db.inserts import insert, insert_columns, keep_existing
from hereabouts_infra.db.locks import lock
from hereabouts_infra.db.queries import among
from hereabouts_infra.http.errors import Conflict


def befriend(connection: sa.Connection, a: Ints, b: Ints) -> None:
    member, friend = np.concatenate([a, b]), np.concatenate([b, a])
    order = np.lexsort((friend, member))
    insert_columns(connection, friendships, {"member": member[order], "friend": friend[order]}, keep_existing)
    backlog.add(connection, member.tolist())
    counters.touch(connection, member.tolist())


def ask(connection: sa.Connection, member: int, other: int, now: int, *, on_behalf_of_both: bool) -> bool:
    """Record that `member` wants the friendship, and return whether it now exists."""
    _lock_pair(connection, member, other)
    is_blocked = _has_blocked(connection, other, member)
    if _has_blocked(connection, member, other) or (is_blocked and on_behalf_of_both):
        raise Conflict("other: a block stands between these users")
    if not is_blocked and (on_behalf_of_both or _has_asked(connection, other, member)):
        _forget_requests(connection, member, other)
        if not _are_friends(connection, member, other):
            befriend(connection, np.array([member]), np.array([other]))
            changes.record(connection, now, [Happening("friend.added", member), Happening("friend.added", other)])
        return True
    # Someone who is blocked is left with what looks like any unanswered request.
    if not is_blocked and _are_friends(connection, member, other):
        return True
    if not _has_asked(connection, member, other):
        connection.execute(friend_requests.insert().values(member=member, other=other))
        changes.record(connection, now, [] if is_blocked else [Happening("friend.requested", other)])
    return False


def part(connection: sa.Connection, member: int, other: int) -> None:
    """End a friendship, and withdraw or turn down a request."""
    _lock_pair(connection, member, other)
    end_friendship(connection, member, other)


def end_friendship(connection: sa.Connection, member: int, other: int) -> None:
    """The work of `part`, for a caller whose lock already keeps other writers from this pair."""
    _forget_requests(connection, member, other)
    for a, b in sorted([(member, other), (other, member)]):
        connection.execute(friendships.delete().where(friendships.c.member == a, friendships.c.friend == b))
    suggestions.note_parting(connection, [member, other])
    backlog.add(connection, [member, other])
    counters.touch(connection, [member, other])


def avoid(connection: sa.Connection, member: int, other: int, kind: str) -> None:
    connection.execute(
        insert(connection, avoidances).values(member=member, other=other, kind=kind).on_conflict_do_nothing()
    )


def stop_avoiding(connection: sa.Connection, member: int, other: int, kind: str) -> None:
    connection.execute(avoidances.delete().filter_by(member=member, other=other, kind=kind))


def forget(connection: sa.Connection, member: int) -> list[int]:
    """Remove a member from their friends' lists, and return those friends."""
    theirs = sa.select(friendships.c.friend).where(friendships.c.member == member)
    connection.execute(friendships.delete().where(friendships.c.friend == member, friendships.c.member.in_(theirs)))
    suggestions.note_parting(connection, former := list(connection.scalars(theirs)))
    backlog.add(connection, former)
    return former


def _lock_pair(connection: sa.Connection, member: int, other: int) -> None:
    block_rule.lock_to_rely_on_blocks(connection)
    lock(connection, "friendship", min(member, other))


def _forget_requests(connection: sa.Connection, member: int, other: int) -> None:
    pair = [member, other]
    connection.execute(
        friend_requests.delete().where(friend_requests.c.member.in_(pair), friend_requests.c.other.in_(pair))
    )


def _has_asked(connection: sa.Connection, member: int, other: int) -> bool:
    return connection.execute(sa.select(friend_requests).filter_by(member=member, other=other)).first() is not None


def _has_blocked(connection: sa.Connection, member: int, other: int) -> bool:
    return bool(connection.scalar(sa.select(block_rule.has_blocked(member, other))))


def _are_friends(connection: sa.Connection, member: int, other: int) -> bool:
    return connection.execute(sa.select(friendships).filter_by(member=member, friend=other)).first() is not None


def relations(member: int) -> dict[str, sa.Select[int]]:
    """For each list of people that a member may see, a query of their numbers."""
    asker, asked = friend_requests.c
    blocked, dismissed = (
        sa.select(avoidances.c.other).filter_by(member=member, kind=each) for each in ("block", "dismissal")
    )
    friend = friendships.c.friend
    return {
        "friends": sa.select(friend).where(friendships.c.member == member, block_rule.no_block_between(member, friend)),
        "friend_requests_sent": sa.select(asked).where(asker == member),
        "friend_requests_received": sa.select(asker).where(asked == member, asker.not_in(blocked)),
        "blocks": blocked,
        "dismissals": dismissed,
    }


def within(connection: sa.Connection, members: Collection[int]) -> list[tuple[int, int]]:
    """The friendships among these members, each both ways round."""
    both = (among(connection, column, members) for column in friendships.c)
    return [(a, b) for a, b in connection.execute(sa.select(friendships).where(*both))]
