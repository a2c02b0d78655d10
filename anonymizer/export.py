"""Everything that the anonymizer holds about one person. Positions and times that still wait are counted, not shown."""

from datetime import datetime

import sqlalchemy as sa

from anonymizer import devices
from anonymizer.context import Anonymizer
from anonymizer.tables import marks, spans
from hereabouts_core.devices import DeviceStatus, DeviceView
from hereabouts_core.wire import Answer, to_time


class Export(Answer):
    exported_at: datetime
    pseudonym: str
    status: DeviceStatus
    devices: list[DeviceView]
    marks: int
    """Records, with no position, by which a retried stay or fix is recognised."""


def export(server: Anonymizer, device: devices.Device) -> Export:
    status = devices.status(server, device.person)
    with server.database.snapshot() as connection:
        counts = (sa.select(sa.func.count()).where(table.c.person == device.person) for table in (marks, spans))
        return Export(
            exported_at=to_time(server.clock()),
            pseudonym=devices.load(connection, device.person).pseudonym,
            status=status,
            devices=devices.of_person(connection, device),
            marks=sum(connection.execute(each).scalar_one() for each in counts),
        )
