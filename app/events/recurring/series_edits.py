"""Editing one occurrence of a series, or many."""

from collections.abc import Sequence

import sqlalchemy as sa

from app.events import lifecycle, store
from app.events.recurring import occurrences
from app.events.recurring.recurrence import unix_time, wall_clock
from app.events.store import EventRow
from hereabouts_core.hosting import EventChange
from hereabouts_core.limits import DAY
from hereabouts_core.wire import to_time
from hereabouts_infra.http.errors import Conflict, Invalid


def edit(connection: sa.Connection, event: EventRow, change: EventChange, chosen: Sequence[EventRow], now: int) -> None:
    """Change the `chosen`, which come from `series.lock_occurrences`.

    The times in `change` are `event`'s. The others move as far by the venue's clock.
    """
    if event.series_id is None:
        lifecycle.edit(connection, chosen[0], change, now)
        return
    usual_offset = occurrences.lock_series(connection, event.series_id).start_offset
    before = store.by_number(connection, event.number)
    after = lifecycle.apply_change(before, change)
    shift = 0
    if (after.starts_at, after.timezone) != (before.starts_at, before.timezone):
        shift = wall_clock(after.starts_at, after.timezone) - _intended_start(before, usual_offset)
    for each in chosen:
        if each.number == event.number:
            lifecycle.edit(connection, each, change, now)
            continue
        zone = lifecycle.apply_change(each, change).timezone
        starts_at = each.starts_at
        if shift or zone != each.timezone:
            starts_at = unix_time(_intended_start(each, usual_offset) + shift, zone)
        _edit_another(connection, each, _starting_at(starts_at, change, after), now)
    if occurrences.is_last(connection, chosen[-1]):
        occurrences.shift_those_to_come(connection, event.series_id, shift)


def _edit_another(connection: sa.Connection, occurrence: EventRow, change: EventChange, now: int) -> None:
    """A refusal names the occurrence, since it may be untrue of the one that the request names."""
    which = f"at the occurrence {occurrence.id}, so none was changed"
    try:
        lifecycle.edit(connection, occurrence, change, now)
    except Conflict as refusal:
        raise Conflict(f"{refusal} {which}") from None
    except Invalid as refusal:
        raise Invalid(*((fault.field, f"{fault.reason} {which}") for fault in refusal.members["errors"])) from None


def _intended_start(event: EventRow, usual_offset: int) -> int:
    """By the venue's clock. It is 02:30 for the occurrence that starts at 03:30 only because 02:30 was skipped."""
    shown = wall_clock(event.starts_at, event.timezone)
    usual = shown - (shown - usual_offset) % DAY
    return usual if unix_time(usual, event.timezone) == event.starts_at else shown


def _starting_at(starts_at: int, change: EventChange, model: EventRow) -> EventChange:
    """The same change for another occurrence: an end or a time to respond is as far from its start as in `model`."""
    times = {"starts_at": to_time(starts_at)}
    if change.ends_at:
        times["ends_at"] = to_time(starts_at + (model.ends_at - model.starts_at))
    if change.respond_by:
        times["respond_by"] = to_time(starts_at - (model.starts_at - model.respond_by))
    return change.model_copy(update=times)
