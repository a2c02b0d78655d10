"""How a person joins: tickets, recovery codes and link codes."""

import sqlalchemy as sa

from anonymizer import devices, people, tables
from anonymizer.context import Anonymizer
from anonymizer.settings import LINK_CODE_LIFE, MOST_TICKETS, RETRY_WHEN_FULL, TICKET_LIFE
from anonymizer.tables import tickets
from hereabouts_core.deliveries import LinkCode
from hereabouts_core.devices import Enrolment, FreshLinkCode, Terms
from hereabouts_core.wire import to_time
from hereabouts_infra.http.errors import TooManyRequests, Unauthorized
from hereabouts_infra.runtime.tokens import digest, new_token


def issue_ticket(server: Anonymizer) -> tuple[str, int]:
    """Return a ticket, and when it expires."""
    with server.database.read() as connection:
        unused = connection.execute(sa.select(sa.func.count()).select_from(tickets)).scalar_one()
    if unused >= MOST_TICKETS:
        raise TooManyRequests(f"{MOST_TICKETS:,} tickets are unused; each expires after a day", RETRY_WHEN_FULL)
    ticket = new_token("ticket")
    expires_at = server.clock() + TICKET_LIFE
    with server.database.write() as connection:
        connection.execute(tickets.insert().values(hash=digest(ticket), expires_at=expires_at))
    return ticket, expires_at


def may_enrol(server: Anonymizer, credential: str) -> bool:
    """Whether it is the enrolment key, a ticket or a recovery code. `enrol` decides for good."""
    if _is_enrolment_key(server, credential):
        return True
    is_ticket = sa.exists().where(_has_ticket(server, credential))
    is_recovery_code = sa.exists().where(_has_recovery_code(credential))
    with server.database.read() as connection:
        return bool(connection.scalar(sa.select(is_ticket | is_recovery_code)))


def enrol(server: Anonymizer, credential: str, terms: Terms, name: str | None) -> Enrolment:
    """Add a device: to a new person for the enrolment key or a ticket, or to the owner of a recovery code."""
    is_enrolment_key = _is_enrolment_key(server, credential)
    with server.database.write() as connection:
        person = connection.scalar(sa.select(tables.people.c.id).where(_has_recovery_code(credential)))
        if person is None:
            recovery_code = new_token("recovery")
            person = people.create(server, connection, terms, recovery_code)
            if not is_enrolment_key:
                _use_ticket(server, connection, credential)
        else:
            recovery_code = credential
            people.change_terms(server, connection, person, terms)
        device = devices.add(server, connection, person, name)
        link = link_code(server, connection, person)
    return Enrolment(
        device_id=device.device_id,
        device_token=device.device_token,
        recovery_code=recovery_code,
        link_code=link.link_code,
        link_code_expires_at=link.link_code_expires_at,
    )


def _use_ticket(server: Anonymizer, connection: sa.Connection, ticket: str) -> None:
    deletion = connection.execute(tickets.delete().where(_has_ticket(server, ticket)))
    if deletion.rowcount == 0:
        raise Unauthorized("the ticket has been used")
    server.journal.record(connection, server.clock(), "ticket_used", ticket_hash=digest(ticket))


def _is_enrolment_key(server: Anonymizer, credential: str) -> bool:
    return server.keys.role_of(credential) == "enrolment"


def _has_ticket(server: Anonymizer, credential: str) -> sa.ColumnElement[bool]:
    return (tickets.c.hash == digest(credential)) & (tickets.c.expires_at > server.clock.at_least())


def _has_recovery_code(credential: str) -> sa.ColumnElement[bool]:
    return tables.people.c.recovery_hash == digest(credential)


def link_code(server: Anonymizer, connection: sa.Connection, person: int) -> FreshLinkCode:
    code = LinkCode.draw(people.get(connection, person).pseudonym, server.clock() + LINK_CODE_LIFE)
    signed = code.sign(digest(server.settings.delivery_key.get_secret_value()))
    return FreshLinkCode(link_code=signed, link_code_expires_at=to_time(code.expires_at))


def replace_recovery_code(server: Anonymizer, person: int) -> str:
    code = new_token("recovery")
    with server.database.write() as connection:
        owner = people.lock(connection, person)
        people.update(server, connection, owner, {"recovery_hash": digest(code)})
    return code
