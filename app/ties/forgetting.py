"""Ties must not outlive the visits and the people that they were worked out from."""

import sqlalchemy as sa

from app import counters
from app.ties import store
from app.users.tables import users
from hereabouts_core.limits import HOUR
from hereabouts_infra.runtime.jobs import enqueue

VISITS_REMOVED = "visit_deletions"
"""Once this counter has moved, the next job is a full rebuild: a refresh would leave other people's lists alone."""


def after_deleted_visits(connection: sa.Connection, member: int, now: int) -> None:
    """The member's list and cloak keys go at once, and others' lists stop showing them for having met."""
    store.drop_lists(connection, [member])
    forgotten = {"usual_tile": None, "visits_deleted_in": store.NEWEST}
    connection.execute(users.update().where(users.c.member == member).values(forgotten))
    rebuild_within_the_hour(connection, now)
    counters.advance(connection, VISITS_REMOVED)
    counters.touch(connection, [member])


def after_expired_visits(connection: sa.Connection, now: int) -> None:
    """Most members lose a visit each day, so their lists stay up until the rebuild that this starts."""
    enqueue(connection, "ties", now, f"after-expiry-{now}")
    counters.advance(connection, VISITS_REMOVED)


def rebuild_within_the_hour(connection: sa.Connection, now: int) -> None:
    """The deletions and erasures of one hour share a job, which starts when that hour is over."""
    next_hour = (now // HOUR + 1) * HOUR
    enqueue(connection, "ties", next_hour, f"after-deletion-{next_hour}")
