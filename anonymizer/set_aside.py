"""Deliveries that the app has refused. They stay in the outbox, sealed as before, but out of the others' way."""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from anonymizer.settings import RETENTION
from anonymizer.tables import outbox
from hereabouts_core.limits import MINUTE
from hereabouts_infra.db.queries import among
from hereabouts_infra.runtime.journal import Journal
from hereabouts_infra.runtime.logs import log

RETRY_AFTER = 5 * MINUTE
"""For what is tried again unasked: notices of erasures, and crowds on which the app failed or timed out."""
_IS_SET_ASIDE = outbox.c.set_aside_at.is_not(None)
_AT_ONCE = 0
"""A time for a retry that has passed on any clock."""


class Refusal(NamedTuple):
    """All that may be shown of a refused delivery. One with no crowds is a notice of erasures."""

    id: int
    crowds: int
    released_at: int
    set_aside_at: int
    refused_with: int
    retry_at: int | None


def add(connection: sa.Connection, entry_id: int, status: int, now: int, retry_at: int | None) -> None:
    """A delivery that is refused again keeps the time of its first refusal, so that it still expires."""
    values = {
        "set_aside_at": sa.func.coalesce(outbox.c.set_aside_at, now),
        "refused_with": status,
        "retry_at": retry_at,
    }
    connection.execute(outbox.update().where(outbox.c.id == entry_id).values(values))


def listed(connection: sa.Connection) -> list[Refusal]:
    query = sa.select(*outbox.c[Refusal._fields]).where(_IS_SET_ASIDE).order_by(outbox.c.id)
    return [Refusal(*row) for row in connection.execute(query)]


def count(connection: sa.Connection) -> int:
    return connection.execute(sa.select(sa.func.count()).where(_IS_SET_ASIDE)).scalar_one()


def retry(connection: sa.Connection, refusals: Sequence[Refusal]) -> None:
    is_chosen = among(connection, outbox.c.id, [refusal.id for refusal in refusals])
    connection.execute(outbox.update().where(is_chosen).values(retry_at=_AT_ONCE))


def drop(connection: sa.Connection, journal: Journal, refusals: Sequence[Refusal], now: int) -> None:
    """Delete them for good. The outbox is in every backup, so this goes in the journal."""
    for refusal in refusals:
        delete(connection, refusal.id, refusal.released_at)
        journal.record(connection, now, "delivery_dropped", entry_id=refusal.id, released_at=refusal.released_at)


def delete(connection: sa.Connection, entry_id: int, released_at: int) -> None:
    """The time tells it from another delivery that was given the same id after a restore."""
    connection.execute(outbox.delete().where(outbox.c.id == entry_id, outbox.c.released_at == released_at))


def expire(connection: sa.Connection, now: int) -> None:
    """Refused crowds are kept for as long as a waiting stay. A notice of erasures is kept until the app takes it."""
    expired = outbox.delete().where(outbox.c.set_aside_at <= now - RETENTION, outbox.c.crowds > 0)
    for row in connection.execute(expired.returning(outbox.c.id, outbox.c.crowds)).all():
        facts = {"delivery": row.id, "crowds": row.crowds}
        log.error("dropped a delivery that was set aside for too long", extra={"facts": facts})
