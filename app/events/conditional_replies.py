"""Finding the conditional replies that a change of friendships concerns, and keeping the two from racing.

Without a lock, a reply could be seated on a friendship that is just ending, while that writer does not yet see the
reply. So a conditional reply locks its member's conditions, and a change of friendships shares those locks before it
looks for replies. Whatever else gives a seat holds the event's lock, which the change then takes too.
"""

from collections.abc import Collection

import sqlalchemy as sa

from app.events.store import CONDITIONAL
from app.events.tables import events, invitations
from hereabouts_infra.db.locks import lock
from hereabouts_infra.db.queries import among
from hereabouts_infra.http.errors import Conflict

MOST_OF_A_MEMBER = 100
"""At one time. Each is considered again whenever the member gains or loses a friend."""

_LOCK = "conditions"
_LOCK_COUNT = 32
"""Members share this many locks between them, so that an import does not take one for each."""


def lock_to_make_one(connection: sa.Connection, member: int) -> None:
    """After `lock_to_rely_on_blocks`, and before the event's lock."""
    lock(connection, _LOCK, member % _LOCK_COUNT)


def lock_to_rely_on_them(connection: sa.Connection, members: Collection[int]) -> None:
    """None of these members makes a conditional reply until this transaction ends."""
    for number in sorted({member % _LOCK_COUNT for member in members}):
        lock(connection, _LOCK, number, shared=True)


def made_by(connection: sa.Connection, members: Collection[int], now: int) -> sa.ColumnElement[bool]:
    """A condition on invitations joined to their events: these members' conditional replies that hold or may hold."""
    may_get_a_seat = invitations.c.status.in_(CONDITIONAL) & (events.c.respond_by > now)
    return sa.and_(
        among(connection, invitations.c.member, members),
        invitations.c.if_friends,
        (invitations.c.status == "accepted") | may_get_a_seat,
        events.c.starts_at > now,
        ~events.c.is_cancelled,
    )


def require_room_for_another(connection: sa.Connection, member: int, now: int) -> None:
    count = sa.select(sa.func.count()).select_from(invitations.join(events)).where(made_by(connection, [member], now))
    if connection.execute(count).scalar_one() >= MOST_OF_A_MEMBER:
        raise Conflict(f"if_friends: a user is limited to {MOST_OF_A_MEMBER} conditional replies at a time")
