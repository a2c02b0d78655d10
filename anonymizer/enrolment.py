"""How a person joins: tickets, recovery codes and link codes."""

import secrets

import sqlalchemy as sa

from anonymizer import devices
from anonymizer.context import Anonymizer
from anonymizer.settings import LINK_CODE_LIFE, TICKET_LIFE
from anonymizer.tables import people, tickets
from hereabouts_core.deliveries import LinkCode
from hereabouts_core.devices import Enrolment, FreshLinkCode, Terms
from hereabouts_core.limits import FINEST_ZOOM
from hereabouts_core.wire import to_time
from hereabouts_infra.http.errors import Unauthorized
from hereabouts_infra.runtime.tokens import digest, new_token


def issue_ticket(server: Anonymizer) -> tuple[str, int]:
    ticket, expires_at = new_token("ticket"), server.clock() + TICKET_LIFE
    with server.database.write() as connection:
        connection.execute(tickets.insert().values(hash=digest(ticket), expires_at=expires_at))
    return ticket, expires_at


def may_enrol(server: Anonymizer, token: str) -> bool:
    """Whether a token is the enrolment key, a ticket or a recovery code. `enrol` decides for good."""
    known = sa.exists().where(_is_ticket(server, token)) | sa.exists().where(people.c.recovery_hash == digest(token))
    with server.database.read() as connection:
        return server.keys.role_of(token) == "enrolment" or bool(connection.scalar(sa.select(known)))


def enrol(server: Anonymizer, credential: str, terms: Terms, name: str | None) -> Enrolment:
    """Add a device: to a new person for the enrolment key or a ticket, or to the owner of a recovery code."""
    recovery_code, by_key = credential, server.keys.role_of(credential) == "enrolment"
    with server.database.write() as connection:
        if person := connection.scalar(sa.select(people.c.id).where(people.c.recovery_hash == digest(credential))):
            devices.change_terms(server, connection, person, terms)
        else:
            recovery_code = new_token("recovery")
            person = new_person(server, connection, terms, recovery_code)
            if not by_key:
                _use_ticket(server, connection, credential)
        device, link = devices.add_device(server, connection, person, name), link_code(server, connection, person)
    return Enrolment(recovery_code=recovery_code, **device.model_dump(), **link.model_dump())


def _use_ticket(server: Anonymizer, connection: sa.Connection, ticket: str) -> None:
    if not connection.execute(tickets.delete().where(_is_ticket(server, ticket))).rowcount:
        raise Unauthorized("the ticket has been used")
    server.journal.record(connection, server.clock(), "ticket_used", ticket_hash=digest(ticket))


def _is_ticket(server: Anonymizer, token: str) -> sa.ColumnElement[bool]:
    return (tickets.c.hash == digest(token)) & (tickets.c.expires_at > server.clock())


def new_person(server: Anonymizer, connection: sa.Connection, terms: Terms, recovery_code: str) -> int:
    row = {"k": max(server.settings.default_k, server.settings.min_k), "finest_zoom": FINEST_ZOOM}
    secret = {
        "pseudonym": (name := secrets.token_hex(16)),
        "pseudonym_hash": digest(name),
        "recovery_hash": digest(recovery_code),
    }
    statement = people.insert().values(**row | devices.allowed(server, terms), **secret)
    return int(connection.execute(statement.returning(people.c.id)).scalar_one())


def link_code(server: Anonymizer, connection: sa.Connection, person: int) -> FreshLinkCode:
    code = LinkCode.draw(devices.load(connection, person).pseudonym, server.clock() + LINK_CODE_LIFE)
    signed = code.sign(digest(server.settings.delivery_key.get_secret_value()))
    return FreshLinkCode(link_code=signed, link_code_expires_at=to_time(code.expires_at))


def replace_recovery_code(server: Anonymizer, person: int) -> str:
    code = new_token("recovery")
    with server.database.write() as connection:
        devices.update(server, connection, devices.hold(connection, person), {"recovery_hash": digest(code)})
    return code
