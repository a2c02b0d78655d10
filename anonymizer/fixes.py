"""Fixes wait, sealed, until stragglers have had time to come. Then their stays are found and they are deleted."""

import math
import secrets
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa
from cryptography.exceptions import InvalidTag

from anonymizer import devices, intake, tallies
from anonymizer.admission import Verdict, judge_each, refusals
from anonymizer.context import Anonymizer
from anonymizer.marks import Marks
from anonymizer.tables import fix_batches, people
from hereabouts_core.arrays import Ints
from hereabouts_core.devices import Fix
from hereabouts_core.limits import HOUR
from hereabouts_core.stays import FIX, THRESHOLDS, Fixes, Found, as_fixes, find_stays
from hereabouts_infra.database import among
from hereabouts_infra.errors import Unauthorized
from hereabouts_infra.group_commit import GroupCommit
from hereabouts_infra.lookups import one_of

_TICK = HOUR // 2
"""A person's fixes are read at most this often."""
_NONCE_BYTES = 12
_INSERT = fix_batches.insert()
_EXISTING = sa.select(people.c.id).where(one_of(people.c.id, sa.bindparam("people")))


class _Arrival(NamedTuple):
    person: int
    row: dict[str, object] | None
    refused: dict[str, int]


class Inbox:
    def __init__(self, server: Anonymizer) -> None:
        self._server, self._commit = server, GroupCommit(self._write)

    async def take(self, person: int, sent: Sequence[Fix], malformed: int = 0) -> Ints:
        """Store the usable fixes durably, and return a verdict on each."""
        server, now, row = self._server, self._server.clock(), None
        times, lat, lon = (
            np.fromiter(column, float, len(sent))
            for column in (
                map(datetime.timestamp, map(attrgetter("time"), sent)),
                map(attrgetter("lat"), sent),
                map(attrgetter("lon"), sent),
            )
        )
        time, accuracy = times.astype(np.int64), np.array([each.accuracy or 0.0 for each in sent])
        verdicts = judge_each(time, time, lat, lon, now + intake.CLOCK_SKEW, accuracy)
        if len(usable := as_fixes(time, lat, lon, accuracy)[verdicts == Verdict.ADMITTED]):
            if (settles_at := int(usable["time"].min()) + server.settings.fix_wait) > now:
                row = _sealed(server, person, usable, "on_time", settles_at)
            else:
                row = _sealed(server, person, usable, "backdated", intake.after_the_delay(server, now))
        if not await self._commit(_Arrival(person, row, {**refusals(verdicts), "malformed": malformed})):
            raise devices.erased()
        return verdicts

    def _write(self, arrivals: Sequence[_Arrival]) -> list[bool]:
        """Whether each arrival's owner still exists."""
        with self._server.database.write() as connection:
            # Inside a write nobody is erased, so what is committed is what holds.
            found = self._server.database.look_up(_EXISTING, people=[each.person for each in arrivals])
            refused = {person: Counter[str]() for (person,) in sorted(found)}
            if rows := [each.row for each in arrivals if each.row and each.person in refused]:
                connection.execute(_INSERT, rows)
            for each in arrivals:
                refused.get(each.person, Counter()).update(each.refused)
            for person, counts in refused.items():
                tallies.add_for_person(connection, person, "refused_fixes", counts)
        return [each.person in refused for each in arrivals]


def find_all_stays(server: Anonymizer, *, everything: bool) -> int:
    """Turn the fixes that have waited long enough, or all of them, into stays."""
    now, found = server.clock(), 0
    is_ready = sa.true() if everything else fix_batches.c.ready_at <= now
    with server.database.read() as connection:
        ready = connection.scalars(sa.select(fix_batches.c.person).where(is_ready).distinct()).all()
    for person in ready:
        try:
            with server.database.write() as connection:
                found += _find_stays(server, connection, devices.hold(connection, person), now, everything)
        except Unauthorized:
            continue  # erased meanwhile
    if ready:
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
        next_look = _next_look(server, found.tail["time"], now)
        connection.execute(_INSERT, _sealed(server, person.id, found.tail, "tail", next_look))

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


def _sealed(server: Anonymizer, person: int, fixes: Fixes, kind: str, ready_at: int) -> dict[str, object]:
    """Sealed with a key that the database never sees, so its logs and backups hold no readable position."""
    nonce = secrets.token_bytes(_NONCE_BYTES)
    sealed = nonce + server.sealer.encrypt(nonce, fixes.tobytes(), b"%d" % person)
    on_a_tick = -(-ready_at // _TICK) * _TICK
    return {"person": person, "kind": kind, "count": len(fixes), "ready_at": on_a_tick, "sealed": sealed}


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
