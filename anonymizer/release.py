"""The release: stays that have found a crowd leave the table, and their cloaks enter the outbox.

When a stay falls due is sealed with it. Rungs fall due on whole hours only, so once an hour every waiting stay is
opened, and released or dropped if its time has come.
"""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import sqlalchemy as sa

from anonymizer import delivery, detection, outcomes, protected_places, recognition, state, waiting
from anonymizer.cloaking import Stays, climb
from anonymizer.context import Anonymizer
from anonymizer.devices import EVERYONE
from anonymizer.tables import people, waiting_stays
from anonymizer.waiting import WEEK_BITS
from hereabouts_core.arrays import Ints, Records, batches
from hereabouts_core.limits import HOUR
from hereabouts_infra.db.locks import lock, try_locks
from hereabouts_infra.db.queries import among, fetch_columns

_STAYS_A_TRANSACTION = 40_000
_CELLS_A_TRANSACTION = 1_000  # each area takes one of PostgreSQL's few thousand locks


def release(server: Anonymizer, *, everything: bool = False) -> Counter[str]:
    """Release what is due or, for the operator, everything that has a crowd."""
    now = server.clock()
    this_hour = now - now % HOUR
    counts = Counter(released=0, crowds=0, areas_skipped=0)
    counts["stays_found"] = detection.find_all_stays(server, everything=everything)
    with server.database.read() as connection:
        is_done = state.get(connection, "released_until") == this_hour and not everything
        # Someone who was erased since the backup must not count towards a crowd.
        may_hold_erased_people = state.get(connection, "restored") is not None
    if is_done or may_hold_erased_people:
        return counts

    recognition.examine_new_stays(server)
    for cells in _cells_in_batches(server):
        with server.database.write() as connection:
            lock(connection, EVERYONE, shared=True)
            areas = np.unique(cells >> WEEK_BITS)
            ours = try_locks(connection, "area", areas.tolist())
            counts.update(_release(server, connection, cells[np.isin(cells >> WEEK_BITS, ours)], now, everything))
            counts["areas_skipped"] += len(areas) - len(ours)
    if not counts["areas_skipped"]:
        with server.database.write() as connection:
            state.put(connection, "released_until", this_hour)
    server.database.scrub()
    return counts


def seconds_late(connection: sa.Connection, now: int) -> int:
    """How long the hourly release has been due."""
    released_until = state.get(connection, "released_until")
    return 0 if released_until is None else max(now - released_until - HOUR, 0)


def _cells_in_batches(server: Anonymizer) -> Iterator[Ints]:
    """The cells in which stays wait, a transaction's worth at a time."""
    cell = waiting_stays.c.area_week
    with server.database.read() as connection:
        cells, sizes = fetch_columns(connection, sa.select(cell, sa.func.count()).group_by(cell).order_by(cell))
    for batch in batches(np.maximum(sizes, _STAYS_A_TRANSACTION // _CELLS_A_TRANSACTION), _STAYS_A_TRANSACTION):
        yield cells[batch]


def _release(server: Anonymizer, connection: sa.Connection, cells: Ints, now: int, everything: bool) -> dict[str, int]:
    in_cells = among(connection, waiting_stays.c.area_week, cells.tolist())
    ids, stays, unreadable = waiting.load(connection, server.sealer, in_cells, ~waiting_stays.c.is_new)
    ready = np.flatnonzero(everything | (stays["ready_at"] <= now))
    ended_by = None if everything else now - server.settings.delay
    cloaks = climb(_on_present_terms(server, connection, stays[ready]), server.settings.ladder, ended_by)

    released = ready[cloaks.stay]
    is_expired = stays["expires_at"] <= now
    is_expired[released] = False
    unreadable_ids, their_owners = np.array(unreadable, dtype=np.int64).reshape(-1, 2).T
    waiting.delete(connection, np.concatenate([ids[released], ids[is_expired], unreadable_ids]).tolist())
    outcomes.add_for_people(connection, stays["person"][released], "released", "in_a_crowd")
    outcomes.add_for_people(connection, stays["person"][is_expired], "dropped", "no_crowd")
    outcomes.add_for_people(connection, their_owners, "dropped", "unreadable")
    crowds = delivery.post(server, connection, stays["person"][released], cloaks)
    return {"released": len(released), "crowds": crowds}


def _on_present_terms(server: Anonymizer, connection: sa.Connection, stays: Records) -> Stays:
    """The strictest of: the terms at upload, the owner's terms now, the settings, and the protected places."""
    theirs = among(connection, people.c.id, np.unique(stays["person"]).tolist())
    query = sa.select(*people.c["id", "k", "finest_zoom"]).where(theirs).order_by(people.c.id)
    owners, k_now, zoom_now = fetch_columns(connection, query)
    owner = np.searchsorted(owners, stays["person"])
    outlines = protected_places.load_around(connection, stays["lat"], stays["lon"])
    zoom_there = protected_places.starting_zoom(outlines, stays["lat"], stays["lon"])
    k = np.maximum(stays["k"], k_now[owner]).clip(min=server.settings.min_k)
    zoom = np.minimum.reduce([stays["finest_zoom"], zoom_now[owner], zoom_there]).clip(max=server.settings.finest_zoom)
    return Stays(stays["person"], stays["arrived"], stays["left"], stays["tile"], k, zoom, stays["home_zoom"])
