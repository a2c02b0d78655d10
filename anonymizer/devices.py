"""Devices and their tokens. One person is one pseudonym, however many devices they carry."""

from typing import NamedTuple

import sqlalchemy as sa

from anonymizer import people
from anonymizer.context import Anonymizer
from anonymizer.settings import MOST_DEVICES
from anonymizer.tables import devices
from hereabouts_core.devices import DeviceToken, DeviceView
from hereabouts_core.wire import to_time
from hereabouts_infra.http.errors import Conflict, NotFound
from hereabouts_infra.runtime.tokens import digest, new_token


class Device(NamedTuple):
    id: int
    person: int


_BY_TOKEN = sa.select(*devices.c[Device._fields]).where(devices.c.token_hash == sa.bindparam("hash"))


def find(server: Anonymizer, token: str) -> Device | None:
    rows = server.database.rows(_BY_TOKEN, hash=digest(token))
    return Device(*rows[0]) if rows else None


def add(server: Anonymizer, connection: sa.Connection, person: int, name: str | None) -> DeviceToken:
    people.lock(connection, person)
    count = connection.execute(sa.select(sa.func.count()).where(devices.c.person == person)).scalar_one()
    if count >= MOST_DEVICES:
        raise Conflict(f"a person can have {MOST_DEVICES} devices; revoke one first")
    token = new_token("device")
    statement = devices.insert().values(person=person, token_hash=digest(token), name=name, enrolled_at=server.clock())
    device_id = connection.execute(statement.returning(devices.c.id)).scalar_one()
    return DeviceToken(device_id=device_id, device_token=token)


def name_of(connection: sa.Connection, device: Device) -> str | None:
    name: str | None = connection.scalar(sa.select(devices.c.name).where(devices.c.id == device.id))
    return name


def of_person(connection: sa.Connection, asking: Device) -> list[DeviceView]:
    """All devices of the person whose device is asking."""
    rows = connection.execute(sa.select(devices).where(devices.c.person == asking.person).order_by(devices.c.id))
    return [
        DeviceView(id=row.id, name=row.name, enrolled_at=to_time(row.enrolled_at), is_this_one=row.id == asking.id)
        for row in rows
    ]


def revoke(server: Anonymizer, person: int, device_id: int) -> None:
    statement = devices.delete().where(devices.c.person == person, devices.c.id == device_id)
    with server.database.write() as connection:
        token_hash = connection.scalar(statement.returning(devices.c.token_hash))
        if token_hash is None:
            raise NotFound("device_id: this person has no such device")
        server.journal.record(connection, server.clock(), "device_revoked", token_hash=token_hash)
