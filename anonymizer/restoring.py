"""Doing again, in a restored database, what people took back after its backup was made."""

import sqlalchemy as sa

from anonymizer import devices, state
from anonymizer.tables import devices as devices_table
from anonymizer.tables import people, tickets
from hereabouts_infra.runtime.journal import Entry


def reapply(connection: sa.Connection, entry: Entry) -> None:
    facts = entry.facts
    match entry.kind:
        case "people_erased":
            devices.remove_people(connection, facts["pseudonym_hashes"], entry.at)
        case "device_revoked":
            connection.execute(devices_table.delete().where(devices_table.c.token_hash == facts["token_hash"]))
        case "ticket_used":
            connection.execute(tickets.delete().where(tickets.c.hash == facts["ticket_hash"]))
        case "person_changed":
            whose = people.c.pseudonym_hash == facts["pseudonym_hash"]
            connection.execute(people.update().where(whose).values(facts["values"]))
        case _:
            raise entry.unknown()


def finish(connection: sa.Connection) -> None:
    """The app remembers every erased pseudonym too, so nothing is released until it has named them all again."""
    state.put(connection, "restored", 1)
