"""Which push each new change asks for.

An invitation that has no answer may be one that the device hides, so nothing about it is ever visible. The kind of a
change plays no part, and a new kind needs no rule here.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from app.changes.schemas import Kind, Push
from app.changes.tables import changes
from hereabouts_core.limits import DAY
from hereabouts_infra.db.queries import among

_BETWEEN_WAKES = DAY


class NewChange(NamedTuple):
    kind: Kind
    member: int
    event_id: str | None = None
    invitation_id: str | None = None
    """A change with none is for a host, or about a friendship."""
    is_quiet: bool = False


def choose(connection: sa.Connection, new: Sequence[NewChange], answered: Collection[str], now: int) -> list[Push]:
    """`answered` has ids of invitations. The caller holds the feed's lock, so nobody else adds a wake meanwhile."""

    def is_visible(change: NewChange) -> bool:
        return change.invitation_id is None or change.invitation_id in answered

    woken = _woken_lately(connection, {change.member for change in new if not is_visible(change)}, now)
    pushes: list[Push] = []
    for change in new:
        if change.is_quiet:
            pushes.append("none")
        elif is_visible(change):
            pushes.append("visible")
        elif change.member in woken:
            pushes.append("none")
        else:
            pushes.append("wake")
            woken.add(change.member)
    return pushes


def _woken_lately(connection: sa.Connection, members: Collection[int], now: int) -> set[int]:
    """A wake that a fast clock has dated far ahead does not count, or there would be no other until then."""
    if not members:
        return set()
    is_near = (changes.c.at > now - _BETWEEN_WAKES) & (changes.c.at < now + _BETWEEN_WAKES)
    query = sa.select(changes.c.member).where(among(connection, changes.c.member, members))
    return set(connection.scalars(query.where(changes.c.push == "wake", is_near)))
