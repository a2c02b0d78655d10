"""Drafting, creating, changing and cancelling events."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import sqlalchemy as sa

from app import facts
from app.context import App
from app.events import inviting, seats, store
from app.events.schemas import EventChange, NewEvent
from app.events.store import EventRow
from app.events.tables import events, invitations
from app.friends import block_rule
from app.profiles.store import Schemas
from app.users import store as users
from hereabouts_core.limits import HOUR
from hereabouts_core.matching import requirements_in_bands
from hereabouts_core.profiles import SchemaError
from hereabouts_core.social import Event
from hereabouts_core.wire import to_seconds
from hereabouts_infra.db.inserts import insert
from hereabouts_infra.http.errors import Conflict, Invalid
from hereabouts_infra.runtime.tokens import digest

_TIMES = ("starts_at", "ends_at", "respond_by")


def draft(server: App, organizer: int, new: NewEvent) -> EventRow:
    starts_at = to_seconds(new.starts_at)
    derived: dict[str, Any] = {
        "starts_at": starts_at,
        "ends_at": to_seconds(new.ends_at) if new.ends_at else starts_at + 2 * HOUR,
        "respond_by": to_seconds(new.respond_by) if new.respond_by else starts_at,
        "timezone": new.timezone or _zone_at(new.lat, new.lon),
        "requirements": in_bands(server, new.requirements or {}),
    }
    if new.only_if_free and (
        "free_time" not in server.kept(Schemas).current.fields or "free_time" in (new.requirements or {})
    ):
        raise Invalid(("only_if_free", "needs free_time in the schema, and not among the requirements as well"))
    return EventRow(
        id=uuid.uuid4().hex, organizer=organizer, **new.model_dump(exclude={"organizer_id", "invite"}) | derived
    )


def in_bands(server: App, written: Mapping[str, str | Sequence[str]]) -> dict[str, list[str]]:
    if "area" in written:
        raise Invalid(("requirements.area", "use within_reach instead"))
    try:
        return requirements_in_bands(server.kept(Schemas).current, written)
    except SchemaError as error:
        raise SchemaError(f"requirements.{error}") from None


def _zone_at(lat: float, lon: float) -> str:
    from tzfpy import get_tz  # its map takes a moment to load

    return get_tz(lon, lat) or "UTC"


def changed(event: EventRow, change: EventChange) -> EventRow:
    values: dict[str, Any] = change.model_dump(include=set(EventChange.model_fields), exclude_none=True)
    values |= {name: to_seconds(values[name]) for name in _TIMES if name in values}
    moved = values.get("starts_at", event.starts_at) - event.starts_at
    event = replace(event, **{name: getattr(event, name) + moved for name in _TIMES} | values)
    return (
        replace(event, timezone=_zone_at(event.lat, event.lon))
        if {"lat", "lon"} & values.keys() and not change.timezone
        else event
    )


def check(event: EventRow, now: int, *, is_new: bool = True) -> None:
    faults = {
        "starts_at": event.starts_at <= now and "should be in the future",
        "ends_at": event.ends_at <= event.starts_at and "should be after starts_at",
        "respond_by": not (now * is_new < event.respond_by <= event.starts_at) and "should be from now until starts_at",
    }
    if fault := next(((field, reason) for field, reason in faults.items() if reason), None):
        raise Invalid(fault)


def create(server: App, event: EventRow, named: Sequence[int], key: str | None, request: str) -> Event:
    """With an idempotency key, a repeat of the request returns the event that it first made."""
    now, identity = server.clock(), {"idempotency_key": key, "request_hash": digest(request) if key else None}
    with server.database.read() as connection:
        if key and (earlier := _made_earlier(connection, event.organizer, identity)):
            return store.view(connection, earlier, now)
    check(event, now)
    wave = inviting.plan_wave(server, event, named)
    row = (
        asdict(replace(event, waves=1, shortfall=wave.shortfall, due_at=inviting.due_after_a_wave(event, now)))
        | identity
    )
    del row["number"]
    with server.database.write() as connection:
        block_rule.lock_to_rely_on_blocks(connection)
        users.get(connection, event.organizer, "organizer_id")
        number = connection.scalar(insert(connection, events).on_conflict_do_nothing().returning(events.c.number), row)
        if number is None:
            return store.view(connection, _made_earlier(connection, event.organizer, identity), now)
        facts.state(connection, facts.EventChanged("event.created", event.id, event.organizer))
        inviting.send(server, connection, replace(event, number=number), wave.invitees, wave=1)
        return store.view(connection, number, now)


def _made_earlier(connection: sa.Connection, organizer: int, identity: Mapping[str, str | None]) -> int:
    query = sa.select(*events.c["number", "request_hash"]).filter_by(
        organizer=organizer, idempotency_key=identity["idempotency_key"]
    )
    number, request_hash = connection.execute(query).first() or (0, identity["request_hash"])
    if request_hash != identity["request_hash"]:
        raise Conflict("Idempotency-Key: this organizer has used it for a different request")
    return int(number)


def edit(connection: sa.Connection, before: EventRow, change: EventChange, now: int) -> None:
    if before.is_cancelled or before.starts_at <= now:
        raise Conflict("event_id: it has been cancelled or has started")
    check(event := changed(before, change), now, is_new=False)
    if event.capacity < before.seats_taken:
        raise Conflict(f"capacity: {before.seats_taken} seats are taken")
    if event == before:
        return
    if event.respond_by > now or before.due_at is not None:
        # More room or more time calls for another wave; otherwise the next one comes when it would have.
        is_roomier = event.strategy == "waves" and (
            event.capacity > before.capacity or event.respond_by > before.respond_by
        )
        waits = before.due_at is not None and before.due_at < before.respond_by
        due_at = before.due_at if waits and before.due_at else now if is_roomier else event.respond_by
        event = replace(event, due_at=min(due_at, inviting.due_after_a_wave(event, now)))
    store.update(connection, event, **asdict(replace(event, version=event.version + 1)))
    _tell_everyone(connection, event, "event.changed")
    seats.settle(connection, event, now)


def cancel(connection: sa.Connection, event: EventRow) -> None:
    if event.is_cancelled:
        return
    store.update(connection, event, is_cancelled=True, version=event.version + 1, due_at=None)
    _tell_everyone(connection, event, "event.cancelled")


def cancel_all_by(connection: sa.Connection, organizer: int, now: int) -> None:
    numbers = connection.scalars(
        sa.select(events.c.number).where(events.c.organizer == organizer, events.c.starts_at > now)
    )
    for number in numbers.all():
        cancel(connection, store.lock(connection, number))


def _tell_everyone(connection: sa.Connection, event: EventRow, kind: facts.EventChange) -> None:
    concerned = store.INVITATIONS.where(
        invitations.c.event == event.number, invitations.c.status.in_(seats.LIVE), store.NOT_ACROSS_A_BLOCK
    )
    guests = [facts.Guest(row.member, row.id) for row in connection.execute(concerned)]
    facts.state(connection, facts.EventChanged(kind, event.id, event.organizer, guests))
