"""Before each release: learn people's own places from their new stays, and coarsen all that waits at those places."""

from collections import Counter

import numpy as np
import sqlalchemy as sa

from anonymizer import devices, fixes, own_places, waiting
from anonymizer.context import Anonymizer
from anonymizer.own_places import ExactStays, Memory
from anonymizer.sealed_records import RecordKind, RecordStore
from anonymizer.spots import SPOT
from anonymizer.tables import fix_batches, waiting_stays
from hereabouts_core.arrays import batches
from hereabouts_core.stays import find_stays
from hereabouts_infra.db.locks import lock
from hereabouts_infra.db.queries import among

MEMORY_KINDS = tuple(RecordKind(name, SPOT) for name in Memory._fields)

_ITEMS_A_TRANSACTION = 100_000  # stays and fixes
_PEOPLE_A_TRANSACTION = 500  # each takes one of PostgreSQL's few thousand locks


def examine_new_stays(server: Anonymizer) -> None:
    new_stays = sa.select(waiting_stays.c.person, sa.func.count()).where(waiting_stays.c.is_new)
    their_fixes = sa.select(fix_batches.c.person, sa.func.sum(fix_batches.c["count"]))
    with server.database.read() as connection:
        stay_counts = dict(connection.execute(new_stays.group_by(waiting_stays.c.person)).all())
        their_fixes = their_fixes.where(among(connection, fix_batches.c.person, stay_counts))
        fix_counts = Counter(dict(connection.execute(their_fixes.group_by(fix_batches.c.person)).all()))
    people = sorted(stay_counts)
    sizes = np.array([stay_counts[person] + fix_counts[person] for person in people], dtype=np.int64)
    for batch in batches(np.maximum(sizes, _ITEMS_A_TRANSACTION // _PEOPLE_A_TRANSACTION), _ITEMS_A_TRANSACTION):
        with server.database.write() as connection:
            lock(connection, devices.EVERYONE)
            devices.hold_all(connection, people[batch])
            _examine(server, connection, people[batch])


def load_memory(records: RecordStore, people: list[int]) -> Memory:
    return Memory(*(records.load(kind, people) for kind in MEMORY_KINDS))


def _examine(server: Anonymizer, connection: sa.Connection, people: list[int]) -> None:
    records = RecordStore(connection, server.sealer, server.clock())
    theirs = among(connection, waiting_stays.c.person, people)
    ids, stays, _ = waiting.load(connection, server.sealer, theirs)
    stored = ExactStays(*(stays[name] for name in ("person", "arrived", "left", "lat", "lon", "sensitive")))
    evidence = ExactStays.joined([stored, *_stays_still_in_fixes(server, connection, people)])

    recognised = own_places.recognise(evidence, load_memory(records, people), records.now)
    for kind, entries in zip(MEMORY_KINDS, recognised.memory, strict=True):
        records.replace(kind, people, entries)

    protected = stays.copy()
    protected["tile"] = recognised.tile[: len(stays)]
    protected["finest_zoom"] = np.minimum(stays["finest_zoom"], recognised.finest_zoom[: len(stays)])
    protected["home_zoom"] = recognised.home_zoom[: len(stays)]
    has_changed = protected != stays
    waiting.delete(connection, ids[has_changed].tolist())
    connection.execute(waiting_stays.update().where(theirs, waiting_stays.c.is_new).values(is_new=False))
    waiting.store(connection, server.sealer, protected[has_changed], is_new=False)


def _stays_still_in_fixes(server: Anonymizer, connection: sa.Connection, people: list[int]) -> list[ExactStays]:
    """A stop at home in the afternoon is due before the fixes of that night are read, so they are looked at early."""
    return [
        ExactStays.found(person, find_stays(track))
        for person, track in fixes.look_at(server, connection, people).items()
    ]
