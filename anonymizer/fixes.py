"""Fixes wait, sealed, until stragglers have had time to come. Then they are taken out, to find their stays."""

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
from anonymizer.tables import fix_batches, people
from hereabouts_core.arrays import Ints
from hereabouts_core.devices import Fix
from hereabouts_core.limits import HOUR
from hereabouts_core.stays import FIX, Fixes, as_fixes
from hereabouts_infra.group_commit import GroupCommit
from hereabouts_infra.lookups import one_of
from hereabouts_infra.statements import among

_TICK = HOUR // 2
"""A person's fixes are read at most this often."""
_NONCE_BYTES = 12
_INSERT = fix_batches.insert()
_EXISTING = sa.select(people.c.id).where(one_of(people.c.id, sa.bindparam("people")))


Row = dict[str, object]


class _Arrival(NamedTuple):
    person: int
    row: Row | None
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
                row = sealed(server, person, usable, "on_time", settles_at)
            else:
                row = sealed(server, person, usable, "backdated", intake.after_the_delay(server, now))
        if not await self._commit(_Arrival(person, row, {**refusals(verdicts), "malformed": malformed})):
            raise devices.erased()
        return verdicts

    def _write(self, arrivals: Sequence[_Arrival]) -> list[bool]:
        """Whether each arrival's owner still exists."""
        with self._server.database.write() as connection:
            # Inside a write nobody is erased, so what is committed is what holds.
            found = self._server.database.look_up(_EXISTING, people=[each.person for each in arrivals])
            refused = {person: Counter[str]() for (person,) in found}
            store(connection, [each.row for each in arrivals if each.row and each.person in refused])
            for each in arrivals:
                refused.get(each.person, Counter()).update(each.refused)
            tallies.add(connection, "refused_fixes", refused)
        return [each.person in refused for each in arrivals]


def store(connection: sa.Connection, rows: Sequence[Row]) -> None:
    if rows:
        connection.execute(_INSERT, rows)


def sealed(server: Anonymizer, person: int, fixes: Fixes, kind: str, ready_at: int) -> Row:
    """Sealed with a key that the database never sees, so its logs and backups hold no readable position."""
    nonce = secrets.token_bytes(_NONCE_BYTES)
    content = nonce + server.sealer.encrypt(nonce, fixes.tobytes(), b"%d" % person)
    on_a_tick = -(-ready_at // _TICK) * _TICK
    return {"person": person, "kind": kind, "count": len(fixes), "ready_at": on_a_tick, "sealed": content}


def take_out(server: Anonymizer, connection: sa.Connection, ids: Sequence[int]) -> dict[int, tuple[Fixes, int]]:
    """Delete batches, and return each owner's fixes with the number that were sealed under another secret."""
    statement = fix_batches.delete().where(among(connection, fix_batches.c.id, ids))
    opened, unreadable = dict[int, list[bytes]](), Counter[int]()
    for person, content, count in connection.execute(statement.returning(*fix_batches.c["person", "sealed", "count"])):
        own = opened.setdefault(person, [])
        try:
            own.append(server.sealer.decrypt(content[:_NONCE_BYTES], content[_NONCE_BYTES:], b"%d" % person))
        except InvalidTag:
            unreadable[person] += count
    return {each: (np.frombuffer(b"".join(opened[each]), dtype=FIX), unreadable[each]) for each in sorted(opened)}
