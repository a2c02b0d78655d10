"""Storing a series' occurrences ahead of time.

Each new occurrence is a copy of the last one stored. So while more are to come, the last one takes only changes that
are meant for the rest of the series: before it is changed alone, `store_successor` makes another the last.
"""

import uuid
from dataclasses import asdict, replace
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from app import facts
from app.context import App
from app.events import store
from app.events.hosting import guest_removal
from app.events.recurring import recurrence
from app.events.store import EventRow
from app.events.tables import cohosts, events, named_invitees, series
from app.friends import block_rule
from hereabouts_core.limits import DAY, LATEST_TIME
from hereabouts_infra.db import locks
from hereabouts_infra.db.queries import Row
from hereabouts_infra.db.stalls import concerns_everyone
from hereabouts_infra.http.errors import Conflict, Invalid
from hereabouts_infra.runtime.logs import log

HORIZON = 366 * DAY
"""Occurrences are stored until one is this far ahead, or `MOST_AHEAD` are still to come."""
MOST_AHEAD = 100
"""More than the most `opens_days_ahead`, so that even a daily occurrence is stored before it opens."""
MOST_AHEAD_WITH_SUCCESSORS = 2 * MOST_AHEAD

_EPOCH = date(1970, 1, 1)
_LOCK_DIGITS = 7
"""How many hexadecimal digits of a series' random id number its lock."""


def rule_of(first: EventRow, written: str) -> recurrence.Rule:
    try:
        return recurrence.parse(written, datetime.fromtimestamp(first.starts_at, ZoneInfo(first.timezone)))
    except recurrence.RuleError as error:
        raise Invalid(("repeat", str(error))) from None


def begin(connection: sa.Connection, first: EventRow, now: int) -> None:
    """Store the rest of a series whose first occurrence this transaction has stored."""
    if first.series_id is None or first.repeat is None:
        return
    rule = rule_of(first, first.repeat)
    day, start_offset = divmod(recurrence.wall_clock(first.starts_at, first.timezone), DAY)
    row = {
        "id": first.series_id,
        "pattern": rule.pattern,
        "until_day": (rule.last_date - _EPOCH).days if rule.last_date else None,
        "remaining": rule.count - 1 if rule.count else None,
        "last_day": day,
        "start_offset": start_offset,
        "opens_ahead": first.starts_at - first.opens_at,
        "has_more": True,
    }
    connection.execute(series.insert(), row)
    extend(connection, first.series_id, now)


def lock_series(connection: sa.Connection, series_id: str) -> Row:
    """Keep others from adding occurrences until this transaction ends. It comes before the lock of any event."""
    block_rule.lock_to_rely_on_blocks(connection)
    locks.lock(connection, "series", int(series_id[:_LOCK_DIGITS], 16))
    return connection.execute(sa.select(series).filter_by(id=series_id)).one()


def extend(connection: sa.Connection, series_id: str, now: int) -> int:
    """Store occurrences up to the horizon, and return how many."""
    lock_series(connection, series_id)
    number = _last_number(connection, series_id)
    if not number:
        connection.execute(series.delete().filter_by(id=series_id))  # its events went with their organizer
        return 0
    last = store.lock(connection, number)
    room = MOST_AHEAD - _count_ahead(connection, series_id, now)
    stored = 0
    while stored < room and last.starts_at < now + HORIZON:
        following = _store_next(connection, last, now)
        if following is None:
            break
        last = following
        stored += 1
    return stored


def store_successor(connection: sa.Connection, event: EventRow, now: int) -> None:
    """Call this before a change to one occurrence alone, with its series and the event locked."""
    if event.series_id is None or not is_last(connection, event):
        return
    has_stored = _store_next(connection, event, now) is not None
    if has_stored and _count_ahead(connection, event.series_id, now) > MOST_AHEAD_WITH_SUCCESSORS:
        raise Conflict("event_id: it is too far ahead to be changed alone")


def shift_those_to_come(connection: sa.Connection, series_id: str, seconds: int) -> None:
    """Move the occurrences that are not stored yet, by the venue's clock."""
    connection.execute(series.update().filter_by(id=series_id).values(start_offset=series.c.start_offset + seconds))


def is_last(connection: sa.Connection, event: EventRow) -> bool:
    """Whether it is the last stored occurrence of a series."""
    return event.series_id is not None and event.number == _last_number(connection, event.series_id)


def _last_number(connection: sa.Connection, series_id: str) -> int:
    return connection.scalar(sa.select(sa.func.max(events.c.number)).where(events.c.series_id == series_id)) or 0


def _count_ahead(connection: sa.Connection, series_id: str, now: int) -> int:
    ahead = sa.select(sa.func.count()).where(events.c.series_id == series_id, events.c.starts_at > now)
    return connection.scalar(ahead) or 0


def _store_next(connection: sa.Connection, last: EventRow, now: int) -> EventRow | None:
    """Store the occurrence after `last`, or note that the series has no more."""
    state = connection.execute(sa.select(series).filter_by(id=last.series_id)).one()
    progress = series.update().filter_by(id=state.id)
    goes_on = state.has_more and not last.is_cancelled and last.organizer != store.NOBODY
    found = _next_day(state, last, now) if goes_on else None
    if found is None:
        connection.execute(progress.values(has_more=False))
        return None
    day, remaining = found
    connection.execute(progress.values(last_day=day, remaining=remaining))

    starts_at = _start_on(day, state, last)
    opens_at = starts_at - state.opens_ahead
    event = replace(
        last.as_new(),
        id=uuid.uuid4().hex,
        series_id=last.series_id,
        repeat=last.repeat,
        starts_at=starts_at,
        ends_at=starts_at + (last.ends_at - last.starts_at),
        respond_by=starts_at - (last.starts_at - last.respond_by),
        opens_at=opens_at,
        due_at=max(opens_at, now),
    )
    row = asdict(event)
    del row["number"]  # the database gives it
    number = connection.execute(events.insert().returning(events.c.number), row).scalar_one()
    _inherit_people(connection, last, number)
    facts.declare(connection, facts.EventChanged("event.created", event.id, event.organizer, is_quiet=True))
    return replace(event, number=number)


def _inherit_people(connection: sa.Connection, last: EventRow, number: int) -> None:
    """Co-hosts, named invitees, and those whom a host has removed."""
    for table in (cohosts, named_invitees):
        others = [column for column in table.c if column.name != "event"]
        rows = sa.select(sa.literal(number, sa.BigInteger), *others).where(table.c.event == last.number)
        connection.execute(table.insert().from_select([table.c.event, *others], rows))
    for member in connection.scalars(guest_removal.removed_from(last)).all():
        guest_removal.keep_out(connection, number, member)


def _next_day(state: Row, last: EventRow, now: int) -> tuple[int, int | None] | None:
    """The next day of the rule, and what is left of its COUNT. Days that passed while no job ran are left out."""
    remaining = state.remaining
    for found in recurrence.dates_from(state.pattern, _EPOCH + timedelta(days=state.last_day)):
        day = (found - _EPOCH).days
        if day == state.last_day:
            continue
        starts_at = _start_on(day, state, last)
        is_past_until = state.until_day is not None and day > state.until_day
        if remaining == 0 or is_past_until or starts_at >= LATEST_TIME:
            return None
        if remaining is not None:
            remaining -= 1
        if starts_at > now:
            return day, remaining
    return None


def _start_on(day: int, state: Row, last: EventRow) -> int:
    return recurrence.unix_time(day * DAY + state.start_offset, last.timezone)


def extend_all(server: App) -> dict[str, int]:
    """The `series` job. A series that fails stops no other, and the job fails once all have had their turn."""
    stored = 0
    first_error = None
    for (series_id,) in server.database.rows(sa.select(series.c.id).where(series.c.has_more)):
        try:
            with server.database.write() as connection:
                stored += extend(connection, series_id, server.clock())
        except Exception as error:
            if concerns_everyone(error):
                raise
            log.error("a series was not extended", exc_info=error, extra={"facts": {"series_id": series_id}})
            first_error = first_error or error
    if first_error:
        raise first_error
    return {"occurrences": stored}
