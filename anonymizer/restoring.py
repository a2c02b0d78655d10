"""Doing again, in a restored database, what people took back after its backup was made."""

import sqlalchemy as sa

from anonymizer import people, set_aside, state, tables
from hereabouts_infra.runtime.journal import Entry


def reapply(connection: sa.Connection, entry: Entry) -> None:
    details = entry.details
    match entry.kind:
        case "people_erased":
            people.delete(connection, details["pseudonym_hashes"], entry.at)
        case "device_revoked":
            connection.execute(tables.devices.delete().where(tables.devices.c.token_hash == details["token_hash"]))
        case "ticket_used":
            connection.execute(tables.tickets.delete().where(tables.tickets.c.hash == details["ticket_hash"]))
        case "person_changed":
            is_the_person = tables.people.c.pseudonym_hash == details["pseudonym_hash"]
            connection.execute(tables.people.update().where(is_the_person).values(details["values"]))
        case "delivery_dropped":
            set_aside.delete(connection, details["entry_id"], details["released_at"])
        case _:
            raise entry.unknown()


def finish(connection: sa.Connection) -> None:
    """The app remembers every erased pseudonym too, so nothing is released until it has named them all again."""
    state.put(connection, "restored", 1)
