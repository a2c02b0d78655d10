"""Turning the fixes that have waited long enough into stays, many people to a transaction."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from anonymizer import devices, fixes, intake, outcomes
from anonymizer.admission import Verdict
from anonymizer.context import Anonymizer
from anonymizer.own_places import ExactStays
from anonymizer.repeats import ReadRanges
from anonymizer.sealed_records import RecordStore
from anonymizer.tables import fix_batches
from hereabouts_core.arrays import Ints, batches
from hereabouts_core.stays import THRESHOLDS, Found, find_stays
from hereabouts_infra.db.queries import among, fetch_columns

_FIXES_A_TRANSACTION = 100_000
_PEOPLE_A_TRANSACTION = 200


def find_all_stays(server: Anonymizer, *, everything: bool) -> int:
    """Read the fixes that are ready or, for the operator, all of them. Return how many stays they held."""
    now, found = server.clock(), 0
    # Added up here, since for a GROUP BY SQLite would walk through all that waits.
    query = sa.select(*fix_batches.c["person", "count"])
    with server.database.read() as connection:
        owner, count = fetch_columns(connection, query if everything else query.where(fix_batches.c.ready_at <= now))
    people, whose = np.unique(owner, return_inverse=True)
    sizes = np.bincount(whose, count)
    for batch in batches(np.maximum(sizes, _FIXES_A_TRANSACTION // _PEOPLE_A_TRANSACTION), _FIXES_A_TRANSACTION):
        with server.database.write() as connection:
            found += _find_stays(server, connection, people[batch].tolist(), now, everything)
    if len(people):
        server.database.scrub()
    return found


def _find_stays(server: Anonymizer, connection: sa.Connection, people: list[int], now: int, everything: bool) -> int:
    owners = devices.hold_all(connection, people)
    taken = fixes.take_out(server, connection, _batches_to_read(server, connection, people, now, everything))
    records = RecordStore(connection, server.sealer, now)
    ranges = ReadRanges(records, list(taken))
    found, tails, refused = [], [], {}
    for person, (track, unreadable) in taken.items():
        late = ranges.contain(person, track["time"])
        its = find_stays(track[~late], math.inf if everything else now - server.settings.fix_wait)
        found.append(ExactStays.found(person, its))
        ranges.add(person, *_stretches_read(track["time"][~late], its))
        if len(its.tail):
            tails.append(fixes.sealed(server, person, its.tail, "tail", _next_look(server, its.tail["time"], now)))
        refused[person] = {"time_already_read": int(late.sum()), "unreadable": unreadable}
    ranges.save()
    fixes.store(connection, tails)
    outcomes.add(connection, "refused_fixes", refused)
    if not found:
        return 0
    upload = ExactStays.joined(found)
    verdicts = intake.admit(records, owners, upload, intake.first_due(server, upload))
    return int((verdicts == Verdict.ADMITTED).sum())


def _batches_to_read(
    server: Anonymizer, connection: sa.Connection, people: Sequence[int], now: int, everything: bool
) -> list[int]:
    theirs, by_person = among(connection, fix_batches.c.person, people), defaultdict(list)
    for person, *batch in connection.execute(
        sa.select(*fix_batches.c["person", "id", "kind", "ready_at"]).where(theirs)
    ):
        by_person[person].append(batch)
    chosen = []
    for own in by_person.values():
        # Backdated batches that came while the oldest batch waited are read with it, so their order cannot matter.
        latest = min(ready_at for _, _, ready_at in own) + server.settings.delay
        if everything or not any(kind == "backdated" and now < ready_at <= latest for _, kind, ready_at in own):
            chosen += [number for number, kind, ready_at in own if everything or ready_at <= now or kind == "tail"]
    return chosen


def _stretches_read(times: Ints, found: Found) -> tuple[Ints, Ints]:
    """The stretches before the tail, split at long silences, which another device's history may yet fill."""
    open_from = found.tail["time"][:1]
    times = np.unique(np.concatenate([times[times < open_from[0]], open_from]) if len(open_from) else times)
    breaks = np.flatnonzero(np.diff(times) > THRESHOLDS.silence)
    begins = np.concatenate([times[:1], times[breaks + 1]])
    ends = np.concatenate([times[breaks], times[-1:] - len(open_from)])
    return begins[begins <= ends], ends[begins <= ends]


def _next_look(server: Anonymizer, times: Ints, now: int) -> int:
    """When the tail's next fix settles or, with none to come, when its silence has lasted too long."""
    unsettled = times[times > now - server.settings.fix_wait]
    if len(unsettled):
        return int(unsettled[0]) + server.settings.fix_wait
    return max(int(times[-1]) + THRESHOLDS.silence + server.settings.fix_wait, now) + 1
