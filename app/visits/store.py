"""Visits: each (person, cloak) once."""

from collections.abc import Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any

import numpy as np
import sqlalchemy as sa

from app import facts
from app.context import App
from app.places.store import PlaceCache
from app.users.tables import users
from app.visits.links import LINKS
from app.visits.tables import deleted_ranges, erased_pseudonyms, unclaimed_visits, visits
from hereabouts_core import tiles
from hereabouts_core.arrays import Bools, Ints
from hereabouts_core.deliveries import Cloak, Crowd
from hereabouts_core.limits import DAY, LATEST_TIME
from hereabouts_core.wire import to_time
from hereabouts_infra.db.inserts import insert_columns, keep_existing
from hereabouts_infra.db.locks import lock
from hereabouts_infra.db.queries import among, fetch_columns
from hereabouts_infra.http.pages import Listing, PageRequest
from hereabouts_infra.http.time_ranges import TimeRange
from hereabouts_infra.runtime.tokens import digest

EXAMPLE_CLOAK = {"zoom": 14, "x": 3743, "y": 6745, "start": "2026-06-06T18:00:00Z", "end": "2026-06-06T19:00:00Z"}


def as_arrays(cloaks: Sequence[Cloak]) -> tuple[Ints, Ints, Ints]:
    """The cloaks' tiles, starts and ends."""
    columns = (np.fromiter(map(attrgetter(name), cloaks), np.int64, len(cloaks)) for name in Cloak.model_fields)
    zoom, x, y, start, end = columns
    return tiles.pack(zoom, x, y), start, end


def take_delivery(connection: sa.Connection, crowds: Sequence[Crowd], now: int) -> list[str]:
    """Store the crowds' visits, and return the erased pseudonyms among them."""
    lock(connection, LINKS, shared=True)
    hashes = {name: digest(name) for name in {name for crowd in crowds for name in crowd.members}}
    linked = sa.select(users.c.pseudonym, users.c.member).where(among(connection, users.c.pseudonym, hashes.values()))
    erased = set(
        connection.scalars(
            sa.select(erased_pseudonyms.c.hash).where(among(connection, erased_pseudonyms.c.hash, hashes.values()))
        )
    )
    owners = dict(connection.execute(linked).all()) | dict.fromkeys(erased, -1)

    names = [hashes[name] for crowd in crowds for name in crowd.members]
    member = np.array([owners.get(name, 0) for name in names], dtype=np.int64)
    tile, start, end = np.repeat(as_arrays(crowds), [len(crowd.members) for crowd in crowds], axis=1)
    claimed, waiting = member > 0, np.flatnonzero(member == 0)
    add(connection, member[claimed], tile[claimed], start[claimed], end[claimed], now)
    cloaks = {"tile": tile[waiting], "start": start[waiting], "end": end[waiting], "received_day": now // DAY}
    insert_columns(
        connection, unclaimed_visits, {"pseudonym": [names[row] for row in waiting], **cloaks}, keep_existing
    )
    facts.state(connection, facts.DeliveryReceived(len(crowds)))
    return sorted(name for name, its_hash in hashes.items() if its_hash in erased)


def add(connection: sa.Connection, member: Ints, tile: Ints, start: Ints, end: Ints, now: int) -> None:
    """Store the visits, but for those in a range that their owner has deleted."""
    lock(connection, LINKS, shared=True)
    order = np.lexsort((tile, end, start, member))
    order = order[~_were_deleted(connection, member[order], start[order], end[order])]
    columns = {"member": member[order], "start": start[order], "end": end[order], "tile": tile[order]}
    insert_columns(connection, visits, {**columns, "received_day": now // DAY}, keep_existing)
    facts.state(connection, facts.VisitsAdded(np.unique(member[order]).tolist()))


def _were_deleted(connection: sa.Connection, member: Ints, start: Ints, end: Ints) -> Bools:
    """`member` is sorted. One member's ranges do not overlap, so only the first to end after a visit's start counts."""
    theirs = among(connection, deleted_ranges.c.member, np.unique(member).tolist())
    owner, since, until = fetch_columns(
        connection, sa.select(deleted_ranges).where(theirs).order_by(*deleted_ranges.primary_key)
    )
    deleted = np.zeros(len(member), dtype=bool)
    for each in np.unique(owner).tolist():
        ranges = slice(*np.searchsorted(owner, [each, each + 1]))
        rows = slice(*np.searchsorted(member, [each, each + 1]))
        first = np.searchsorted(until[ranges], start[rows], side="right")
        deleted[rows] = np.append(since[ranges], LATEST_TIME)[first] < end[rows]
    return deleted


def delete(connection: sa.Connection, member: int, asked: TimeRange, now: int) -> int:
    """Delete each visit whose window reaches into this time, and keep out any such that comes later."""
    lock(connection, LINKS)
    reaching_in = visits.c.end > asked.since, visits.c.start < asked.until
    deleted = connection.execute(visits.delete().where(visits.c.member == member, *reaching_in)).rowcount
    if past := asked.so_far(now):
        _remember_range(connection, member, past.since, past.until)
    facts.state(connection, facts.VisitsDeleted(member, asked.since, asked.until, deleted))
    return deleted


def expire(connection: sa.Connection, members: range, oldest_day_kept: int) -> int:
    """Delete these members' visits that arrived before a day, and return how many there were."""
    in_range = visits.c.member.between(members[0], members[-1])
    expired = connection.execute(visits.delete().where(in_range, visits.c.received_day < oldest_day_kept)).rowcount
    if expired:
        facts.state(connection, facts.VisitsExpired())
    return expired


def expire_unclaimed(connection: sa.Connection, oldest_day_kept: int) -> int:
    """The same for visits with no account, from which nothing is derived."""
    return connection.execute(
        unclaimed_visits.delete().where(unclaimed_visits.c.received_day < oldest_day_kept)
    ).rowcount


def _remember_range(connection: sa.Connection, member: int, since: int, until: int) -> None:
    """It is joined with the ranges that it touches."""
    touching = deleted_ranges.c.member == member, deleted_ranges.c.since <= until, deleted_ranges.c.until >= since
    removal = deleted_ranges.delete().where(*touching).returning(deleted_ranges.c.since, deleted_ranges.c.until)
    for other in connection.execute(removal).all():
        since = min(since, other.since)
        until = max(until, other.until)
    connection.execute(deleted_ranges.insert().values(member=member, since=since, until=until))


_MINE = Listing(sa.select(*visits.c["start", "end", "tile"]).where(visits.c.member == sa.bindparam("member")), 3)
_hour = lru_cache(maxsize=1 << 16)(to_time)


def page(server: App, member: int, paging: PageRequest) -> dict[str, Any]:
    """A `Page[Visit]`, as plain values."""
    rows, cursor = paging.fetch_listing(server.database, _MINE, member=member)
    where = server.kept(PlaceCache).current().describe([row[2] for row in rows])
    items = [{"start": _hour(row[0]), "end": _hour(row[1]), **tile} for row, tile in zip(rows, where, strict=True)]
    return {"items": items, "next": cursor}
