"""What has become of everything that a person has sent."""

import numpy as np
import sqlalchemy as sa

from anonymizer import outcomes, people, waiting, waiting_fixes
from anonymizer.cloaking import next_window_end
from anonymizer.context import Anonymizer
from anonymizer.tables import fix_batches, waiting_stays
from hereabouts_core.devices import DeviceStatus


def status(server: Anonymizer, person: int) -> DeviceStatus:
    with server.database.snapshot() as connection:
        terms = people.get(connection, person)
        why_waiting = _why_waiting(server, connection, person)
        counts = outcomes.read(connection, person)
        fixes_waiting = waiting_fixes.count(connection, fix_batches.c.person == person)
    return DeviceStatus(
        k=terms.k,
        finest_zoom=terms.finest_zoom,
        waiting=sum(why_waiting.values()),
        released=sum(counts["released"].values()),
        dropped=sum(counts["dropped"].values()),
        fixes_waiting=fixes_waiting,
        why={
            "waiting": why_waiting,
            "dropped": counts["dropped"],
            "refused": counts["refused"],
            "refused_fixes": counts["refused_fixes"],
        },
    )


def _why_waiting(server: Anonymizer, connection: sa.Connection, person: int) -> dict[str, int]:
    now = server.clock()
    settings = server.settings
    loaded = waiting.load(connection, server.sealer, waiting_stays.c.person == person)
    stays = loaded.stays
    next_end = next_window_end(stays["tile"], stays["arrived"], stays["left"], settings.ladder, now - settings.delay)
    has_a_rung_to_come = next_end > 0
    not_due = int(np.count_nonzero((stays["ready_at"] > now) | has_a_rung_to_come))
    counts = {"not_due": not_due, "no_crowd_yet": len(stays) - not_due, "unreadable": len(loaded.unreadable_ids)}
    return {reason: count for reason, count in counts.items() if count}
