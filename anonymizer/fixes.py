"""Fixes wait, sealed, until stragglers have had time to come. Then their stays are found and they are deleted."""

import math
import secrets
from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa
from cryptography.exceptions import InvalidTag

from anonymizer import devices, intake, tallies
from anonymizer.admission import Verdict, judge_each, refusals
from anonymizer.context import Anonymizer
from anonymizer.marks import Marks
from anonymizer.tables import fix_batches
from hereabouts_core.arrays import Ints
from hereabouts_core.devices import Fix
from hereabouts_core.limits import HOUR
from hereabouts_core.stays import FIX, THRESHOLDS, Fixes, Found, as_fixes, find_stays
from hereabouts_infra.database import among
from hereabouts_infra.errors import Unauthorized

_TICK = HOUR // 2
"""A person's fixes are read at most this often."""
_NONCE_BYTES = 12


def take_fixes(server: Anonymizer, person: int, sent: Sequence[Fix], malformed: int = 0) -> Ints:
    """Store the usable fixes, and return a verdict on each."""
    now = server.clock()
    table = np.array([(each.time.timestamp(), each.lat, each.lon, each.accuracy or 0) for each in sent]).reshape(-1, 4)
    time, (lat, lon, accuracy) = table[:, 0].astype(np.int64), table.T[1:]
    verdicts = judge_each(time, time, lat, lon, now + intake.CLOCK_SKEW, accuracy)
    usable = as_fixes(*table[verdicts == Verdict.ADMITTED].T)
    with server.database.write() as connection:
        devices.hold(connection, person)
        if len(usable):
            settles_at = int(usable["time"].min()) + server.settings.fix_wait
            if settles_at > now:
                _store(server, connection, person, usable, "on_time", settles_at)
            else:
                _store(server, connection, person, usable, "backdated", intake.after_the_delay(server, now))
        tallies.add_for_person(connection, person, "refused_fixes", {**refusals(verdicts), "malformed": malformed})
    return verdicts


def find_all_stays(server: Anonymizer, *, everything: bool) -> int:
    """Turn the fixes that have waited long enough, or all of them, into stays."""
    now, found = server.clock(), 0
    is_ready = sa.true() if everything else fix_batches.c.ready_at <= now
    with server.database.read() as connection:
        people = connection.scalars(sa.select(fix_batches.c.person).where(is_ready).distinct()).all()
    for person in people:
        try:
            with server.database.write() as connection:
                found += _find_stays(server, connection, devices.hold(connection, person), now, everything)
        except Unauthorized:
            continue  # erased meanwhile
    if people:
        server.database.scrub()
    return found


def _find_stays(
    server: Anonymizer, connection: sa.Connection, person: devices.Person, now: int, everything: bool
) -> int:
    theirs = sa.select(*fix_batches.c["id", "kind", "ready_at"]).where(fix_batches.c.person == person.id)
    batches = connection.execute(theirs).all()
    if not batches or (not everything and _history_is_still_arriving(server, [each[1:] for each in batches], now)):
        return 0
    ids = [each.id for each in batches if everything or each.ready_at <= now or each.kind == "tail"]
    fixes, unreadable = _take_out(server, connection, person.id, ids)

    marks = Marks(server.settings, person.id)
    late = marks.already_read(connection, fixes["time"])
    found = find_stays(fixes[~late], math.inf if everything else now - server.settings.fix_wait)
    marks.note_read(connection, *_stretches_read(fixes["time"][~late], found), now)
    if len(found.tail):
        _store(server, connection, person.id, found.tail, "tail", _next_look(server, found.tail["time"], now))

    upload = intake.Upload(found.arrived, found.left, found.lat, found.lon, found.resumed)
    verdicts = intake.admit(server, connection, person, upload, now, intake.first_due(server, upload))
    tallies.add_for_person(connection, person.id, "refused", refusals(verdicts))
    reasons = {"time_already_read": int(late.sum()), "unreadable": unreadable}
    tallies.add_for_person(connection, person.id, "refused_fixes", reasons)
    return int((verdicts == Verdict.ADMITTED).sum())


def _history_is_still_arriving(server: Anonymizer, batches: Sequence[tuple[str, int]], now: int) -> bool:
    """Backdated batches that came while the oldest batch waited are read with it, so their order cannot matter."""
    latest = min(ready_at for _, ready_at in batches) + server.settings.delay
    return any(kind == "backdated" and now < ready_at <= latest for kind, ready_at in batches)


def _stretches_read(times: Ints, found: Found) -> tuple[Ints, Ints]:
    """The stretches before the tail, split at long silences, which another device's history may yet fill."""
    open_from = found.tail["time"][:1]
    times = np.unique(np.concatenate([times[times < open_from[0]], open_from]) if len(open_from) else times)
    breaks = np.flatnonzero(np.diff(times) > THRESHOLDS.silence)
    begins, ends = (
        np.concatenate([times[:1], times[breaks + 1]]),
        np.concatenate([times[breaks], times[-1:] - len(open_from)]),
    )
    return begins[begins <= ends], ends[begins <= ends]


def _next_look(server: Anonymizer, times: Ints, now: int) -> int:
    """When the tail's next fix settles or, with none to come, when its silence has lasted too long."""
    unsettled = times[times > now - server.settings.fix_wait]
    if len(unsettled):
        return int(unsettled[0]) + server.settings.fix_wait
    return max(int(times[-1]) + THRESHOLDS.silence + server.settings.fix_wait, now) + 1


def _store(server: Anonymizer, connection: sa.Connection, person: int, fixes: Fixes, kind: str, ready_at: int) -> None:
    """Sealed with a key that the database never sees, so its logs and backups hold no readable position."""
    nonce = secrets.token_bytes(_NONCE_BYTES)
    sealed = nonce + server.sealer.encrypt(nonce, fixes.tobytes(), b"%d" % person)
    row = {"person": person, "kind": kind, "count": len(fixes), "ready_at": -(-ready_at // _TICK) * _TICK}
    connection.execute(fix_batches.insert(), {**row, "sealed": sealed})


def _take_out(server: Anonymizer, connection: sa.Connection, person: int, ids: Sequence[int]) -> tuple[Fixes, int]:
    """Delete batches and return their fixes, with the number that were sealed under another secret."""
    statement = fix_batches.delete().where(among(connection, fix_batches.c.id, ids))
    opened, unreadable = [], 0
    for sealed, count in connection.execute(statement.returning(*fix_batches.c["sealed", "count"])):
        try:
            opened.append(server.sealer.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], b"%d" % person))
        except InvalidTag:
            unreadable += count
    return np.frombuffer(b"".join(opened), dtype=FIX), unreadable
