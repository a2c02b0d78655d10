"""Working through the events that a job finds due, one transaction for each."""

from collections.abc import Callable

import sqlalchemy as sa

from app.context import App
from app.events import store
from app.events.store import EventRow
from app.events.tables import events
from hereabouts_infra.db.stalls import concerns_everyone
from hereabouts_infra.http.errors import NotFound
from hereabouts_infra.runtime.logs import log

MOST_IN_A_RUN = 1000
"""The rest stay due for the next run."""


def for_each(
    server: App,
    is_due: sa.ColumnElement[bool],
    order: sa.ColumnElement[int],
    act: Callable[[sa.Connection, EventRow], None],
) -> int:
    """Return how many events were dealt with. `act` must make its event cease to be due.

    That is asked again under the event's lock, so of two runs only one acts. An event that fails stays due and does
    not stop the others; the job fails once all have had their turn.
    """
    due = sa.select(events.c.number, events.c.id).where(is_due)
    done = 0
    first_error = None
    for number, event_id in server.database.rows(due.order_by(order).limit(MOST_IN_A_RUN)):
        try:
            with server.database.write() as connection:
                event = store.lock(connection, number)
                if connection.execute(due.where(events.c.number == number)).first():
                    act(connection, event)
                    done += 1
        except NotFound:
            log.info("an event was deleted while it was due")
        except Exception as error:
            if concerns_everyone(error):
                raise
            log.error("an event was set aside", exc_info=error, extra={"facts": {"event_id": event_id}})
            first_error = first_error or error
    if first_error:
        raise first_error
    return done
