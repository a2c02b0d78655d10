"""Which occurrences of a series a change applies to."""

from typing import Annotated

import sqlalchemy as sa
from fastapi import Query

from app.events import store
from app.events.recurring import occurrences
from app.events.store import EventRow
from app.events.tables import events
from hereabouts_core.hosting import Scope

ScopeInQuery = Annotated[
    Scope,
    Query(description="In a series: this occurrence, this and the later ones, or all. Past ones never change."),
]


def lock_occurrences(connection: sa.Connection, event: EventRow, scope: Scope, now: int) -> list[EventRow]:
    """Lock and load the events that a change to `event` applies to. Call it before locking any event.

    A wider scope than `one` leaves out those that have started or are cancelled. If that leaves none, or the event is
    in no series, the answer is the event alone, whatever its state. Occurrences that are stored later inherit what is
    changed with a wider scope.
    """
    if event.series_id is None:
        return [store.lock(connection, event.number)]
    occurrences.lock_series(connection, event.series_id)
    if scope == "one":
        event = store.lock(connection, event.number)
        occurrences.store_successor(connection, event, now)
        return [event]
    query = sa.select(events.c.number).where(events.c.series_id == event.series_id, events.c.starts_at > now)
    if scope == "following":
        query = query.where(events.c.number >= event.number)
    locked = [store.lock(connection, number) for number in connection.scalars(query.order_by(events.c.number)).all()]
    coming = [each for each in locked if each.starts_at > now and not each.is_cancelled]
    return coming or [store.lock(connection, event.number)]
