"""Ties must not outlive the visits, friendships and people that they were worked out from.

`app.consequences` calls these. `app.ties.suggestions` reads what they note.
"""

from collections.abc import Collection

import sqlalchemy as sa

from app.ties import store
from app.users.tables import users
from hereabouts_core.limits import HOUR
from hereabouts_infra.runtime.jobs import enqueue


def note_lost_friends(connection: sa.Connection, members: Collection[int]) -> None:
    """These members' listed ties may have lost the mutual friend that allowed them."""
    _update_users(connection, members, friend_lost_in_generation=store.NEWEST)


def note_deleted_visits(connection: sa.Connection, members: Collection[int]) -> None:
    """The members' lists and cloak keys go at once, and others' lists stop showing them for having met."""
    if members:
        _update_users(connection, members, usual_tile=None, visits_deleted_in_generation=store.NEWEST)
        store.drop_lists(connection, members)


def rebuild_at_once(connection: sa.Connection, now: int) -> None:
    """For expired visits. Most members lose one each day, so their lists stay up until this rebuild ends."""
    enqueue(connection, "ties", now, f"after-expiry-{now}")


def rebuild_within_the_hour(connection: sa.Connection, now: int) -> None:
    """The deletions and erasures of one hour share a job, which starts when that hour is over."""
    next_hour = (now // HOUR + 1) * HOUR
    enqueue(connection, "ties", next_hour, f"after-deletion-{next_hour}")


def _update_users(connection: sa.Connection, members: Collection[int], **values: object) -> None:
    """One row at a time, so that they are locked by rising member number."""
    if members:
        update = users.update().where(users.c.member == sa.bindparam("who")).values(values)
        connection.execute(update, [{"who": member} for member in sorted(members)])
