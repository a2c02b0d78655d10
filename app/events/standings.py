"""Counting each member's invitations: for the weekly cap, and to learn how often they accept."""

from collections.abc import Sequence

import sqlalchemy as sa

from app import counters
from app.events.tables import invitations, standings
from hereabouts_core.limits import DAY, WEEK
from hereabouts_infra.db.statements import among, insert_columns

_COUNT_THE_WEEK = """(member) DO UPDATE SET revision = excluded.revision, week = excluded.week, invited_that_week =
    1 + CASE WHEN standings.week = excluded.week THEN standings.invited_that_week ELSE 0 END"""
_ADD_UP = """(member) DO UPDATE SET revision = excluded.revision, accepted = standings.accepted + excluded.accepted,
    thousandths_shown = standings.thousandths_shown + excluded.thousandths_shown"""


def week_of(now: int) -> int:
    """Weeks start on Monday, UTC."""
    return (now + 3 * DAY) // WEEK


def take_turns(connection: sa.Connection, members: Sequence[int], now: int, cap: int) -> list[int]:
    """Count an invitation for each of the members who is under the weekly cap, and return those."""
    # The counter's lock comes first, so two events cannot both take someone's last turn.
    revision, week = counters.advance(connection, "revision"), week_of(now)
    full = sa.select(standings.c.member).where(standings.c.week == week, standings.c.invited_that_week >= cap)
    capped = set(connection.scalars(full.where(among(connection, standings.c.member, members))))
    allowed = [each for each in members if each not in capped]
    first = {"revision": revision, "week": week, "invited_that_week": 1, "thousandths_shown": 0, "accepted": 0}
    insert_columns(connection, standings, {"member": allowed, **first}, _COUNT_THE_WEEK)
    return allowed


def learn_from(connection: sa.Connection, event: int) -> None:
    """Once an event has closed, silence is an answer.

    It counts only as far as the invitation was likely to be shown.
    """
    rows = connection.execute(sa.select(invitations).where(invitations.c.event == event)).all()
    columns = {
        "member": [row.member for row in rows],
        "thousandths_shown": [round(1000 * row.fit) for row in rows],
        "accepted": [int(row.status in ("accepted", "waitlisted")) for row in rows],
    }
    fixed = {"revision": counters.advance(connection, "revision"), "week": 0, "invited_that_week": 0}
    insert_columns(connection, standings, columns | fixed, _ADD_UP)
