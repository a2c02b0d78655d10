"""Before each release: learn people's own places from their new stays, and coarsen all that waits at those places."""

import numpy as np
import sqlalchemy as sa

from anonymizer import own_places, people, waiting, waiting_fixes
from anonymizer.context import Anonymizer
from anonymizer.own_places import ExactStays, Memory
from anonymizer.sealed_records import RecordKind, RecordStore
from anonymizer.spots import SPOT
from anonymizer.tables import fix_batches, waiting_stays
from hereabouts_core.arrays import Ints, batches
from hereabouts_core.stays import find_stays
from hereabouts_infra.db.queries import among

MEMORY_KINDS = tuple(RecordKind(name, SPOT) for name in Memory._fields)
"""Each field of `Memory` is stored under its name, so renaming one needs a migration."""

_ITEMS_A_TRANSACTION = 100_000  # stays and fixes
_PEOPLE_A_TRANSACTION = 500  # each takes one of PostgreSQL's few thousand locks


def examine_new_stays(server: Anonymizer) -> None:
    with server.database.read() as connection:
        owners, item_counts = _owners_of_new_stays(connection)
    for part in batches(item_counts, _ITEMS_A_TRANSACTION, about_rows=_PEOPLE_A_TRANSACTION):
        with server.database.write() as connection:
            people.lock_out_releases(connection)
            people.lock_all(connection, owners[part])
            _examine(server, connection, owners[part])


def load_memory(records: RecordStore, owners: list[int]) -> Memory:
    return Memory(**{kind.name: records.load(kind, owners) for kind in MEMORY_KINDS})


def _owners_of_new_stays(connection: sa.Connection) -> tuple[list[int], Ints]:
    """Those who have new stays, and how many such stays and waiting fixes each has."""
    new_stays = sa.select(waiting_stays.c.person, sa.func.count()).where(waiting_stays.c.is_new)
    stay_counts = dict(connection.execute(new_stays.group_by(waiting_stays.c.person)).all())
    owners = sorted(stay_counts)
    fixes = sa.select(fix_batches.c.person, sa.func.sum(fix_batches.c["count"])).group_by(fix_batches.c.person)
    fix_counts = dict(connection.execute(fixes.where(among(connection, fix_batches.c.person, owners))).all())
    item_counts = [stay_counts[person] + fix_counts.get(person, 0) for person in owners]
    return owners, np.array(item_counts, dtype=np.int64)


def _examine(server: Anonymizer, connection: sa.Connection, owners: list[int]) -> None:
    records = RecordStore(connection, server.sealer, server.clock(), server.clock.at_least())
    is_owned = among(connection, waiting_stays.c.person, owners)
    loaded = waiting.load(connection, server.sealer, is_owned)
    stays = loaded.stays
    evidence = ExactStays.joined([ExactStays.of_records(stays), *_stays_still_in_fixes(server, connection, owners)])

    recognised = own_places.recognise(evidence, load_memory(records, owners), records.now)
    for kind in MEMORY_KINDS:
        records.replace(kind, owners, getattr(recognised.memory, kind.name))

    waiting_rows = slice(len(stays))  # they come first in the evidence
    protected = stays.copy()
    protected["tile"] = recognised.tile[waiting_rows]
    protected["finest_zoom"] = np.minimum(stays["finest_zoom"], recognised.finest_zoom[waiting_rows])
    protected["home_zoom"] = recognised.home_zoom[waiting_rows]
    has_changed = protected != stays
    waiting.delete(connection, loaded.ids[has_changed].tolist())
    connection.execute(waiting_stays.update().where(is_owned, waiting_stays.c.is_new).values(is_new=False))
    waiting.store(connection, server.sealer, protected[has_changed], is_new=False)


def _stays_still_in_fixes(server: Anonymizer, connection: sa.Connection, owners: list[int]) -> list[ExactStays]:
    """A stop at home in the afternoon is due before the fixes of that night are read, so they are looked at early."""
    fixes_by_person = waiting_fixes.load(connection, server.sealer, owners)
    return [ExactStays.found(person, find_stays(fixes)) for person, fixes in fixes_by_person.items()]
