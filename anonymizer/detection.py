"""Turning the fixes that have waited long enough into stays, many people to a transaction."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa

from anonymizer import intake, outcomes, people, waiting_fixes
from anonymizer.admission import Verdict
from anonymizer.context import Anonymizer
from anonymizer.own_places import ExactStays
from anonymizer.repeats import ReadRanges
from anonymizer.sealed_records import RecordStore
from anonymizer.tables import fix_batches
from hereabouts_core.arrays import Ints, batches
from hereabouts_core.stays import THRESHOLDS, Fixes, find_stays
from hereabouts_infra.db.queries import among, fetch_columns

_FIXES_A_TRANSACTION = 100_000
_PEOPLE_A_TRANSACTION = 200  # each takes one of PostgreSQL's few thousand locks


def find_all_stays(server: Anonymizer, *, everything: bool) -> int:
    """Read the fixes that are ready or, for the operator, all of them. Return how many stays they held."""
    now = server.clock()
    query = sa.select(*fix_batches.c["person", "count"])
    if not everything:
        query = query.where(fix_batches.c.ready_at <= now)
    with server.database.read() as connection:
        batch_owners, batch_sizes = fetch_columns(connection, query)
    # Added up here, since for a GROUP BY SQLite would walk through all that waits.
    owners, owner_of_batch = np.unique(batch_owners, return_inverse=True)
    fix_counts = np.bincount(owner_of_batch, weights=batch_sizes)

    stay_count = 0
    for part in batches(fix_counts, _FIXES_A_TRANSACTION, about_rows=_PEOPLE_A_TRANSACTION):
        with server.database.write() as connection:
            stay_count += _find_stays(server, connection, owners[part].tolist(), now, everything)
    if len(owners):
        server.database.scrub()
    return stay_count


def _find_stays(server: Anonymizer, connection: sa.Connection, numbers: list[int], now: int, everything: bool) -> int:
    """Replace these people's fixes by their stays, and by the tail of any stay that is still open."""
    owners = people.lock_all(connection, numbers)
    batch_ids = _batches_to_read(server, connection, numbers, now, everything)
    taken = waiting_fixes.take_out(connection, server.sealer, batch_ids)
    if not taken:
        return 0
    records = RecordStore(connection, server.sealer, now, server.clock.at_least())
    read_ranges = ReadRanges(records, list(taken))
    complete_until = math.inf if everything else now - server.settings.fix_wait

    stays_by_person = []
    tails = []
    refused = {}
    for person, (fixes, unreadable) in taken.items():
        unread = fixes[~read_ranges.contain(person, fixes["time"])]
        refused[person] = {"time_already_read": len(fixes) - len(unread), "unreadable": unreadable}
        found = find_stays(unread, complete_until)
        stays_by_person.append(ExactStays.found(person, found))
        begins, ends = _ranges_read(unread["time"], found.tail)
        read_ranges.add(person, begins, ends)
        if len(found.tail):
            ready_at = _next_reading(server, found.tail["time"], now)
            tails.append(waiting_fixes.seal(server.sealer, person, found.tail, "tail", ready_at))
    read_ranges.save()
    waiting_fixes.store(connection, tails)
    outcomes.add(connection, "refused_fixes", refused)

    stays = ExactStays.joined(stays_by_person)
    verdicts = intake.admit(records, owners, stays, intake.first_due(server, stays))
    return int(np.count_nonzero(verdicts == Verdict.ADMITTED))


def _batches_to_read(
    server: Anonymizer, connection: sa.Connection, numbers: Sequence[int], now: int, everything: bool
) -> list[int]:
    query = sa.select(*fix_batches.c["person", "id", "kind", "ready_at"])
    rows = connection.execute(query.where(among(connection, fix_batches.c.person, numbers))).all()
    if everything:
        return [batch.id for batch in rows]
    by_person = defaultdict(list)
    for batch in rows:
        by_person[batch.person].append(batch)
    batch_ids = []
    for own_batches in by_person.values():
        if not _awaits_backdated_batch(own_batches, now, server.settings.delay):
            batch_ids += [batch.id for batch in own_batches if batch.ready_at <= now or batch.kind == "tail"]
    return batch_ids


def _awaits_backdated_batch(own_batches: Sequence[Any], now: int, delay: int) -> bool:
    """Backdated batches that came while the oldest batch waited are read with it, so their order cannot matter."""
    wait_until = min(batch.ready_at for batch in own_batches) + delay
    return any(batch.kind == "backdated" and now < batch.ready_at <= wait_until for batch in own_batches)


def _ranges_read(times: Ints, tail: Fixes) -> tuple[Ints, Ints]:
    """The ranges before the tail, split at long silences, which another device's history may yet fill."""
    if len(tail):
        tail_begins = tail["time"][0]
        times = np.unique(np.append(times[times < tail_begins], tail_begins))
        last_end = times[-1:] - 1
    else:
        times = np.unique(times)
        last_end = times[-1:]
    before_a_silence = np.flatnonzero(np.diff(times) > THRESHOLDS.silence)
    begins = np.concatenate([times[:1], times[before_a_silence + 1]])
    ends = np.concatenate([times[before_a_silence], last_end])
    is_not_empty = begins <= ends
    return begins[is_not_empty], ends[is_not_empty]


def _next_reading(server: Anonymizer, tail_times: Ints, now: int) -> int:
    """When the tail's next fix settles or, with none to come, when its silence has lasted too long."""
    fix_wait = server.settings.fix_wait
    unsettled = tail_times[tail_times > now - fix_wait]
    if len(unsettled):
        return int(unsettled[0]) + fix_wait
    silence_settles_at = int(tail_times[-1]) + THRESHOLDS.silence + fix_wait
    return max(silence_settles_at, now) + 1
