"""The anonymizer's own routes. None of them returns a position."""

from typing import Annotated

import numpy as np
import sqlalchemy as sa
from fastapi import APIRouter

from anonymizer import auth, delivery, devices, intake, release
from anonymizer.admission import REASONS, Verdict
from anonymizer.tables import stays
from hereabouts_core.arrays import Ints
from hereabouts_core.devices import DeviceStatus, Enrolment, K, Stay
from hereabouts_core.wire import Answer, Body, Receipt
from hereabouts_infra.api import example, problems
from hereabouts_infra.batches import Unchecked, sift_or_refuse

router = APIRouter(prefix="/v1", responses=problems(401))

_A_STAY = {"arrived": "2026-06-06T18:05:00Z", "left": "2026-06-06T18:50:00Z", "lat": 30.2672, "lon": -97.7431}


class NewDevice(Body):
    k: K | None = None
    """The smallest crowd in which this person's stays may be released. 5 unless the operator says otherwise."""


class DeviceChange(Body):
    k: K


class StayBatch(Body):
    stays: Unchecked[Stay]


class Release(Answer):
    released: int
    """Stays that found a crowd."""
    crowds: int
    waiting: int
    areas_skipped: int
    """Areas that another releaser was working on."""
    undelivered: int
    """Crowds still in the outbox. The worker keeps trying them."""
    delivery_error: str | None


@router.post("/devices", status_code=201, dependencies=[auth.enrolment_key], tags=["devices"])
def enrol_device(server: auth.Server, body: Annotated[NewDevice | None, example({"k": 5})] = None) -> Enrolment:
    """Start a new pseudonym, with its first device."""
    return devices.enrol(server, body.k if body else None)


@router.get("/devices/me", tags=["devices"])
def get_status(server: auth.Server, device: auth.Device) -> DeviceStatus:
    """Tell what has become of this person's stays."""
    return devices.status(server, device.person)


@router.patch("/devices/me", tags=["devices"])
def change_terms(
    server: auth.Server, device: auth.Device, body: Annotated[DeviceChange, example({"k": 5})]
) -> DeviceStatus:
    """A waiting stay is held to the larger of k at its upload and k now."""
    devices.change(server, device.person, body.k)
    return devices.status(server, device.person)


@router.delete("/devices/me", status_code=204, tags=["devices"])
def erase_person(server: auth.Server, device: auth.Device) -> None:
    """Erase the pseudonym, all its devices and everything waiting."""
    with server.database.read() as connection:
        pseudonym = devices.load(connection, device.person).pseudonym
    devices.erase(server, [pseudonym])


@router.post("/stays", status_code=202, tags=["uploads"])
def upload_stays(
    server: auth.Server, device: auth.Device, body: Annotated[StayBatch, example({"stays": [_A_STAY]})]
) -> Receipt:
    """Stays and check-ins of any age. A retry is safe. If no item is well-formed, the answer is a 422."""
    batch = sift_or_refuse(Stay, body.stays, "stays")
    verdicts = intake.take_stays(server, device.person, intake.Upload.of(batch.items), len(batch.malformed))
    return batch.receipt(_reasons(verdicts, "arrived"))


@router.post("/releases", dependencies=[auth.operator_key], tags=["operator"])
def release_now(server: auth.Server) -> Release:
    """Treat everything as due, release what has a crowd, and deliver it. The crowd rule holds as always."""
    counts, failure = release.release(server, everything=True), None
    try:
        delivery.deliver(server)
    except delivery.Undeliverable as error:
        failure = str(error)
    with server.database.read() as connection:
        waiting = connection.execute(sa.select(sa.func.count()).select_from(stays)).scalar_one()
        return Release(**counts, waiting=waiting, undelivered=delivery.undelivered(connection), delivery_error=failure)


def _reasons(verdicts: Ints, time_field: str) -> list[tuple[int, str]]:
    refused = np.flatnonzero(verdicts > Verdict.REPEATED).tolist()
    return [(row, REASONS[Verdict(verdicts[row])].format(time=time_field)) for row in refused]
