"""People and their devices. One person is one pseudonym, however many devices they carry."""

import secrets
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from anonymizer import tallies
from anonymizer.context import Anonymizer
from anonymizer.settings import LINK_CODE_LIFE
from anonymizer.tables import devices, people, stays
from hereabouts_core.deliveries import LinkCode
from hereabouts_core.devices import DeviceStatus, Enrolment
from hereabouts_core.limits import FINEST_ZOOM
from hereabouts_core.wire import to_time
from hereabouts_infra.database import among, lock
from hereabouts_infra.errors import Invalid, Unauthorized
from hereabouts_infra.tokens import digest, new_token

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
    with server.database.read() as connection:
        row = connection.execute(_BY_TOKEN, {"hash": digest(token)}).first()
    return Device(*row) if row else None


def load(connection: sa.Connection, person: int) -> Person:
    if not (row := connection.execute(_PERSON, {"id": person}).first()):
        raise Unauthorized("this person has been erased")
    return Person(*row)


def hold(connection: sa.Connection, person: int) -> Person:
    """Load a person, and keep their other requests waiting until this transaction ends."""
    lock(connection, "person", person)
    return load(connection, person)


def enrol(server: Anonymizer, k: int | None) -> Enrolment:
    pseudonym, recovery_code, token = secrets.token_hex(16), new_token("recovery"), new_token("device")
    k = _allowed(server, k) if k else max(server.settings.default_k, server.settings.min_k)
    with server.database.write() as connection:
        row = {"pseudonym": pseudonym, "recovery_hash": digest(recovery_code), "k": k, "finest_zoom": FINEST_ZOOM}
        person = connection.execute(people.insert().values(row).returning(people.c.id)).scalar_one()
        connection.execute(devices.insert().values(person=person, token_hash=digest(token), enrolled_at=server.clock()))
    code = LinkCode.draw(pseudonym, server.clock() + LINK_CODE_LIFE)
    return Enrolment(
        device_token=token,
        link_code=code.sign(digest(server.settings.delivery_key.get_secret_value())),
        link_code_expires_at=to_time(code.expires_at),
        recovery_code=recovery_code,
    )


def status(server: Anonymizer, person: int) -> DeviceStatus:
    with server.database.snapshot() as connection:
        k, counts = load(connection, person).k, tallies.read(connection, person)
    totals = {outcome: sum(counts[outcome].values()) for outcome in ("waiting", "released", "dropped")}
    del counts["released"]
    return DeviceStatus(k=k, why=counts, **totals)


def change(server: Anonymizer, person: int, k: int) -> None:
    with server.database.write() as connection:
        lock(connection, EVERYONE)
        hold(connection, person)
        connection.execute(people.update().where(people.c.id == person).values(k=_allowed(server, k)))
        # On easier terms, a stay at the top of the ladder may have a crowd after all.
        at_the_top = stays.update().where(stays.c.person == person, stays.c.due_at.is_(None))
        connection.execute(at_the_top.values(due_at=stays.c.ready_at))


def erase(server: Anonymizer, pseudonyms: Sequence[str]) -> None:
    """Remove people with all that is theirs. Crowds already in the outbox still go out whole."""
    with server.database.write() as connection:
        lock(connection, EVERYONE)
        query = sa.select(people.c.id).where(among(connection, people.c.pseudonym, pseudonyms)).order_by(people.c.id)
        for person in connection.scalars(query).all():
            lock(connection, "person", person)
            connection.execute(people.delete().where(people.c.id == person))
    server.database.scrub()


def _allowed(server: Anonymizer, k: int) -> int:
    if k < server.settings.min_k:
        raise Invalid(("k", f"this service needs at least {server.settings.min_k}"))
    return k
