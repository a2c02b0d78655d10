"""Doing again, in a restored database, what people took back after its backup was made."""

import sqlalchemy as sa

from anonymizer import people, set_aside, state, tables
from hereabouts_infra.runtime.journal import Entry


def reapply(connection: sa.Connection, entry: Entry) -> None:
    facts = entry.facts
    match entry.kind:
        case "people_erased":
            people.delete(connection, facts["pseudonym_hashes"], entry.at)
        case "device_revoked":
            connection.execute(tables.devices.delete().where(tables.devices.c.token_hash == facts["token_hash"]))
        case "ticket_used":
            connection.execute(tables.tickets.delete().where(tables.tickets.c.hash == facts["ticket_hash"]))
        case "person_changed":
            is_the_person = tables.people.c.pseudonym_hash == facts["pseudonym_hash"]
            connection.execute(tables.people.update().where(is_the_person).values(facts["values"]))
        case "delivery_dropped":
            set_aside.delete(connection, facts["entry_id"], facts["released_at"])
        case _:
            raise entry.unknown()


def finish(connection: sa.Connection) -> None:
    """The app remembers every erased pseudonym too, so nothing is released until it has named them all again."""
    state.put(connection, "restored", 1)
