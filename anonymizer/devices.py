"""People and their devices. One person is one pseudonym, however many devices they carry."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa
from pydantic_core import to_json

from anonymizer.context import Anonymizer
from anonymizer.settings import MOST_DEVICES
from anonymizer.tables import devices, outbox, people
from hereabouts_core.devices import DeviceToken, DeviceView, Terms
from hereabouts_core.wire import to_time
from hereabouts_infra.db.locks import lock, lock_all
from hereabouts_infra.db.queries import among
from hereabouts_infra.http.errors import Conflict, Invalid, NotFound, Unauthorized
from hereabouts_infra.runtime.tokens import digest, new_token

EVERYONE = "everyone"
"""Releasers share this lock. Whatever changes a waiting stay's terms, or removes it, takes it alone."""


class Device(NamedTuple):
    id: int
    person: int


class Person(NamedTuple):
    id: int
    pseudonym: str
    k: int
    finest_zoom: int


_BY_TOKEN = sa.select(devices.c.id, devices.c.person).where(devices.c.token_hash == sa.bindparam("hash"))
_PERSON = sa.select(*people.c[Person._fields]).where(people.c.id == sa.bindparam("id"))


def find(server: Anonymizer, token: str) -> Device | None:
    rows = server.database.rows(_BY_TOKEN, hash=digest(token))
    return Device(*rows[0]) if rows else None


def load(connection: sa.Connection, person: int) -> Person:
    if not (row := connection.execute(_PERSON, {"id": person}).first()):
        raise erased()
    return Person(*row)


def erased() -> Unauthorized:
    return Unauthorized("this person has been erased")


def hold(connection: sa.Connection, person: int) -> Person:
    """Load a person, and keep their other requests waiting until this transaction ends."""
    lock(connection, "person", person)
    return load(connection, person)


def hold_all(connection: sa.Connection, numbers: Sequence[int]) -> dict[int, Person]:
    """The same for several people. Those who have been erased are left out."""
    lock_all(connection, "person", numbers)
    rows = connection.execute(sa.select(*people.c[Person._fields]).where(among(connection, people.c.id, numbers)))
    return {row.id: Person(*row) for row in rows}


def add_device(server: Anonymizer, connection: sa.Connection, person: int, name: str | None) -> DeviceToken:
    if len(of_person(connection, Device(0, hold(connection, person).id))) >= MOST_DEVICES:
        raise Conflict(f"a person can have {MOST_DEVICES} devices; revoke one first")
    row = {
        "person": person,
        "token_hash": digest(token := new_token("device")),
        "name": name,
        "enrolled_at": server.clock(),
    }
    return DeviceToken(
        device_id=connection.execute(devices.insert().values(row).returning(devices.c.id)).scalar_one(),
        device_token=token,
    )


def of_person(connection: sa.Connection, asking: Device) -> list[DeviceView]:
    rows = connection.execute(sa.select(devices).where(devices.c.person == asking.person).order_by(devices.c.id))
    return [
        DeviceView(id=r.id, name=r.name, enrolled_at=to_time(r.enrolled_at), is_this_one=r.id == asking.id)
        for r in rows
    ]


def revoke(server: Anonymizer, person: int, device: int) -> None:
    removal = devices.delete().where(devices.c.person == person, devices.c.id == device)
    with server.database.write() as connection:
        if not (token_hash := connection.scalar(removal.returning(devices.c.token_hash))):
            raise NotFound("device_id: this person has no such device")
        server.journal.record(connection, server.clock(), "device_revoked", token_hash=token_hash)


def change_terms(server: Anonymizer, connection: sa.Connection, person: int, terms: Terms) -> None:
    lock(connection, EVERYONE)
    before = hold(connection, person)
    if values := {name: value for name, value in allowed(server, terms).items() if value != getattr(before, name)}:
        update(server, connection, before, values)


def update(server: Anonymizer, connection: sa.Connection, person: Person, values: Mapping[str, object]) -> None:
    """A restore must bring back neither a lower k nor an old recovery code, so the change goes in the journal."""
    connection.execute(people.update().where(people.c.id == person.id).values(dict(values)))
    pseudonym_hash = digest(person.pseudonym)
    server.journal.record(connection, server.clock(), "person_changed", pseudonym_hash=pseudonym_hash, values=values)


def erase(server: Anonymizer, hashes: Sequence[str]) -> None:
    """Erase people, named by their pseudonyms' hashes."""
    with server.database.write(alone=True) as connection:
        if removed := remove_people(connection, hashes, server.clock()):
            server.journal.record(connection, server.clock(), "people_erased", pseudonym_hashes=removed)
    server.database.scrub()


def remove_people(connection: sa.Connection, hashes: Sequence[str], now: int) -> Sequence[str]:
    """Delete all their rows, tell the app, and return those who existed. Crowds in the outbox still go out whole."""
    connection.execute(outbox.insert().values(crowds=0, body=to_json({"erased_hashes": hashes}), released_at=now))
    removal = people.delete().where(among(connection, people.c.pseudonym_hash, hashes))
    return connection.scalars(removal.returning(people.c.pseudonym_hash)).all()


def allowed(server: Anonymizer, terms: Terms) -> dict[str, int]:
    if terms.k is not None and terms.k < server.settings.min_k:
        raise Invalid(("k", f"this service needs at least {server.settings.min_k}"))
    return terms.model_dump(include=set(Terms.model_fields), exclude_none=True)
