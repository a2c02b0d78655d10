"""Fixes wait, sealed, until stragglers have had time to come. Then they are taken out, to find their stays."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from anonymizer import devices, intake, outcomes
from anonymizer.admission import Verdict, judge_each, refusals
from anonymizer.context import Anonymizer
from anonymizer.tables import fix_batches, people
from hereabouts_core.arrays import Ints
from hereabouts_core.devices import Fix
from hereabouts_core.limits import CLOCK_SKEW, HOUR
from hereabouts_core.stays import FIX, Fixes, as_fixes
from hereabouts_infra.db.group_commit import GroupCommit
from hereabouts_infra.db.queries import among, among_parameter

_TICK = HOUR // 2
"""A person's fixes are read at most this often."""
_INSERT = fix_batches.insert()
_EXISTING = sa.select(people.c.id).where(among_parameter(people.c.id, "people"))


Row = dict[str, object]


class _Arrival(NamedTuple):
    person: int
    row: Row | None
    refused: dict[str, int]


class FixUploads:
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
        verdicts = judge_each(time, time, lat, lon, now + CLOCK_SKEW, accuracy)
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
            found = connection.execute(_EXISTING, {"people": [each.person for each in arrivals]})
            refused = {person: Counter[str]() for (person,) in found}
            store(connection, [each.row for each in arrivals if each.row and each.person in refused])
            for each in arrivals:
                refused.get(each.person, Counter()).update(each.refused)
            outcomes.add(connection, "refused_fixes", refused)
        return [each.person in refused for each in arrivals]


def store(connection: sa.Connection, rows: Sequence[Row]) -> None:
    if rows:
        connection.execute(_INSERT, rows)


def sealed(server: Anonymizer, person: int, fixes: Fixes, kind: str, ready_at: int) -> Row:
    content = server.sealer.seal("fixes", person, fixes.tobytes())
    on_a_tick = -(-ready_at // _TICK) * _TICK
    return {"person": person, "kind": kind, "count": len(fixes), "ready_at": on_a_tick, "sealed": content}


def opened(server: Anonymizer, person: int, content: bytes) -> Fixes:
    """A batch that was sealed under another secret gives no fixes."""
    return np.frombuffer(server.sealer.open("fixes", person, content) or b"", dtype=FIX)


def take_out(server: Anonymizer, connection: sa.Connection, ids: Sequence[int]) -> dict[int, tuple[Fixes, int]]:
    """Delete batches, and return each owner's fixes with the number that were sealed under another secret."""
    statement = fix_batches.delete().where(among(connection, fix_batches.c.id, ids))
    rows = connection.execute(statement.returning(*fix_batches.c["person", "sealed", "count"])).all()
    stored = Counter[int]()
    for person, _, count in rows:
        stored[person] += count
    return {person: (track, stored[person] - len(track)) for person, track in _by_owner(server, rows).items()}


def look_at(server: Anonymizer, connection: sa.Connection, owners: Sequence[int]) -> dict[int, Fixes]:
    """All of these people's fixes, which go on waiting."""
    query = sa.select(*fix_batches.c["person", "sealed"]).where(among(connection, fix_batches.c.person, owners))
    return _by_owner(server, connection.execute(query).all())


def _by_owner(server: Anonymizer, rows: Sequence[Any]) -> dict[int, Fixes]:
    contents = defaultdict(list)
    for row in rows:
        contents[row.person].append(opened(server, row.person, row.sealed).tobytes())
    return {person: np.frombuffer(b"".join(contents[person]), dtype=FIX) for person in sorted(contents)}
