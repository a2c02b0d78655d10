"""What has become of everything that a person has sent."""

import sqlalchemy as sa

from anonymizer import devices, outcomes, waiting
from anonymizer.cloaking import next_window_end
from anonymizer.context import Anonymizer
from anonymizer.tables import fix_batches, waiting_stays
from hereabouts_core.devices import DeviceStatus


def status(server: Anonymizer, person: int) -> DeviceStatus:
    fix_count = sa.select(sa.func.sum(fix_batches.c["count"])).where(fix_batches.c.person == person)
    with server.database.snapshot() as connection:
        terms = devices.load(connection, person)
        why = {"waiting": _why_waiting(server, connection, person), **outcomes.read(connection, person)}
        fixes_waiting = connection.scalar(fix_count) or 0
    released = why.pop("released")
    return DeviceStatus(
        k=terms.k,
        finest_zoom=terms.finest_zoom,
        waiting=sum(why["waiting"].values()),
        released=sum(released.values()),
        dropped=sum(why["dropped"].values()),
        fixes_waiting=fixes_waiting,
        why=why,
    )


def _why_waiting(server: Anonymizer, connection: sa.Connection, person: int) -> dict[str, int]:
    now = server.clock()
    settings = server.settings
    _, stays, unreadable = waiting.load(connection, server.sealer, waiting_stays.c.person == person)
    next_end = next_window_end(stays["tile"], stays["arrived"], stays["left"], settings.ladder, now - settings.delay)
    not_due = int(((stays["ready_at"] > now) | (next_end > 0)).sum())
    counts = {"not_due": not_due, "no_crowd_yet": len(stays) - not_due, "unreadable": len(unreadable)}
    return {reason: count for reason, count in counts.items() if count}
