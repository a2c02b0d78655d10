"""Taking fixes in. Phones send small batches often, so uploads that come together share one transaction."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from anonymizer import intake, outcomes, people, tables, waiting_fixes
from anonymizer.admission import Verdict, judge_each, refusals
from anonymizer.context import Anonymizer
from hereabouts_core.arrays import Ints
from hereabouts_core.devices import Fix
from hereabouts_core.limits import CLOCK_SKEW
from hereabouts_core.stays import Fixes, as_fixes
from hereabouts_infra.db.group_commit import GroupCommit
from hereabouts_infra.db.queries import among_parameter

_EXISTING_PEOPLE = sa.select(tables.people.c.id).where(among_parameter(tables.people.c.id, "people"))


class _Upload(NamedTuple):
    person: int
    batch: waiting_fixes.Batch | None
    """None if no fix was usable."""
    refused: Counter[str]


class FixUploads:
    def __init__(self, server: Anonymizer) -> None:
        self._server = server
        self._commit = GroupCommit(self._write)

    async def take(self, person: int, sent: Sequence[Fix], malformed: int = 0) -> Ints:
        """Store the usable fixes durably, and return a verdict on each."""
        now = self._server.clock.at_most()
        time = np.array([fix.time.timestamp() for fix in sent]).astype(np.int64)
        lat = np.array([fix.lat for fix in sent])
        lon = np.array([fix.lon for fix in sent])
        accuracy = np.array([fix.accuracy or 0.0 for fix in sent])
        verdicts = judge_each(time, time, lat, lon, now + CLOCK_SKEW, accuracy)

        usable = as_fixes(time, lat, lon, accuracy)[verdicts == Verdict.ADMITTED]
        batch = self._seal(person, usable, now) if len(usable) else None
        refused = refusals(verdicts)
        refused["malformed"] = malformed
        person_exists = await self._commit(_Upload(person, batch, refused))
        if not person_exists:
            raise people.erased_error()
        return verdicts

    def _seal(self, person: int, fixes: Fixes, now: int) -> waiting_fixes.Batch:
        server = self._server
        settles_at = int(fixes["time"].min()) + server.settings.fix_wait
        if settles_at > now:
            return waiting_fixes.seal(server.sealer, person, fixes, "on_time", settles_at)
        return waiting_fixes.seal(server.sealer, person, fixes, "backdated", intake.after_the_delay(server, now))

    def _write(self, uploads: Sequence[_Upload]) -> list[bool]:
        """Store the uploads of those who still exist, and return for each upload whether its owner does."""
        with self._server.database.write() as connection:
            existing = set(connection.scalars(_EXISTING_PEOPLE, {"people": [upload.person for upload in uploads]}))
            batches = []
            refused = defaultdict[int, Counter[str]](Counter)
            for upload in uploads:
                if upload.person not in existing:
                    continue
                refused[upload.person].update(upload.refused)
                if upload.batch is not None:
                    batches.append(upload.batch)
            waiting_fixes.store(connection, batches)
            outcomes.add(connection, "refused_fixes", refused)
        return [upload.person in existing for upload in uploads]
