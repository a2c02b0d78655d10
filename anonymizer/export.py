"""Everything that the anonymizer holds about one person. Positions and times that still wait are counted, not shown."""

from datetime import datetime

from pydantic import Field

from anonymizer import devices, people, recognition
from anonymizer.context import Anonymizer
from anonymizer.repeats import DELETED_RANGES, FINGERPRINTS, READ_RANGES
from anonymizer.sealed_records import RecordStore
from anonymizer.status import status
from hereabouts_core.devices import DeviceStatus, DeviceView
from hereabouts_core.wire import Answer, to_time


class Export(Answer):
    exported_at: datetime
    pseudonym: str = Field(examples=["9b1f5d3a7c20e846b1d9f04c6a8e2735"])
    status: DeviceStatus
    devices: list[DeviceView]
    marks: int = Field(examples=[44])
    """Records, with no position, by which a retried or deleted stay or fix is recognised."""
    own_places: int = Field(examples=[2])
    """The homes and workplaces at which every stay starts at a coarse tile."""
    sightings: int = Field(examples=[1])
    """Nights, and ends of workouts, at spots that may turn out to be a home."""


def export(server: Anonymizer, device: devices.Device) -> Export:
    now = server.clock()
    device_status = status(server, device.person)
    with server.database.snapshot() as connection:
        records = RecordStore(connection, server.sealer, now)
        memory = recognition.load_memory(records, [device.person])
        repeat_counts = [records.count(kind, device.person) for kind in (FINGERPRINTS, READ_RANGES, DELETED_RANGES)]
        return Export(
            exported_at=to_time(now),
            pseudonym=people.get(connection, device.person).pseudonym,
            status=device_status,
            devices=devices.of_person(connection, device),
            marks=sum(repeat_counts),
            own_places=len(memory.homes) + len(memory.workplaces),
            sightings=len(memory.sightings),
        )
