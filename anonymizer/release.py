"""The release: stays that have found a crowd leave the table, and their cloaks enter the outbox."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import sqlalchemy as sa

from anonymizer import delivery, detection, tallies
from anonymizer.cloaking import Stays, climb, next_window_end
from anonymizer.context import Anonymizer
from anonymizer.devices import EVERYONE
from anonymizer.intake import WEEK_BITS
from anonymizer.tables import people, stays
from hereabouts_core.arrays import Ints, batches
from hereabouts_infra.statements import among, fetch_columns, lock, try_locks

_STAYS_A_TRANSACTION = 40_000
_CELLS_A_TRANSACTION = 1_000  # each area takes one of PostgreSQL's few thousand locks


def release(server: Anonymizer, *, everything: bool = False) -> Counter[str]:
    """Release what is due or, for the operator, everything that has a crowd."""
    now, counts = server.clock(), Counter(released=0, crowds=0, areas_skipped=0)
    counts["stays_found"] = detection.find_all_stays(server, everything=everything)
    for cells in _work(server, now, everything):
        with server.database.write() as connection:
            lock(connection, EVERYONE, shared=True)
            areas = np.unique(cells >> WEEK_BITS)
            ours = try_locks(connection, "area", areas.tolist())
            counts.update(_release(server, connection, cells[np.isin(cells >> WEEK_BITS, ours)], now, everything))
            counts["areas_skipped"] += len(areas) - len(ours)
    if counts["released"] or everything:
        server.database.scrub()
    return counts


def _work(server: Anonymizer, now: int, everything: bool) -> Iterator[Ints]:
    """The cells in which a stay is due, a transaction's worth at a time."""
    query = sa.select(stays.c.cell, sa.func.count()).group_by(stays.c.cell).order_by(stays.c.cell)
    if not everything:
        query = query.where(stays.c.cell.in_(sa.select(stays.c.cell).where(stays.c.due_at <= now)))
    with server.database.read() as connection:
        cells, sizes = fetch_columns(connection, query)
    for batch in batches(np.maximum(sizes, _STAYS_A_TRANSACTION // _CELLS_A_TRANSACTION), _STAYS_A_TRANSACTION):
        yield cells[batch]


def _release(server: Anonymizer, connection: sa.Connection, cells: Ints, now: int, everything: bool) -> dict[str, int]:
    settings = server.settings
    query = (
        sa.select(
            *stays.c["id", "person", "arrived", "left", "tile", "k", "finest_zoom"], *people.c["k", "finest_zoom"]
        )
        .add_columns(sa.func.coalesce(stays.c.due_at, 0), stays.c.ready_at)
        .join_from(stays, people)
        .where(among(connection, stays.c.cell, cells.tolist()), sa.true() if everything else stays.c.ready_at <= now)
    )
    ids, person, arrived, left, tile, k, zoom, k_now, zoom_now, due_at, ready_at = fetch_columns(connection, query)
    k = np.maximum(np.maximum(k, k_now), settings.min_k)
    zoom = np.minimum(np.minimum(zoom, zoom_now), settings.finest_zoom)
    ended_by = now - settings.delay
    cloaks = climb(Stays(person, arrived, left, tile, k, zoom), settings.ladder, None if everything else ended_by)

    connection.execute(stays.delete().where(among(connection, stays.c.id, ids[cloaks.stay].tolist())))
    tallies.add_for_people(connection, person[cloaks.stay], "released", "in_a_crowd")
    crowds = delivery.post(connection, person[cloaks.stay], cloaks, now)

    next_end = next_window_end(tile, arrived, left, settings.ladder, ended_by)
    next_due = np.where(next_end > 0, next_end + settings.delay, 0)
    moved = (ready_at <= now) & (next_due != due_at)
    moved[cloaks.stay] = False
    for due in np.unique(next_due[moved]).tolist():
        these = among(connection, stays.c.id, ids[moved & (next_due == due)].tolist())
        connection.execute(stays.update().where(these).values(due_at=due or None))
    return {"released": len(cloaks.stay), "crowds": crowds}
