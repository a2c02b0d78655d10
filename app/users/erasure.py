"""Erasing a user. Foreign keys take most rows with the account; this does the rest."""

import sqlalchemy as sa

from app import counters
from app.context import App
from app.users import friends, store
from app.users.tables import users
from app.visits import links
from hereabouts_core.limits import HOUR
from hereabouts_infra.jobs import enqueue


def erase(server: App, member: int) -> None:
    with server.database.write() as connection:
        links.pause_deliveries(connection)
        connection.execute(sa.select(users.c.member).where(users.c.member == member).with_for_update())
        links.unlink(connection, store.hold(connection, member))
        former_friends = friends.forget(connection, member)
        connection.execute(users.delete().where(users.c.member == member))
        # Others' lists of ties hide the member at once, and lose the number at this rebuild.
        enqueue(connection, "ties", server.clock() + HOUR, f"after-erasure-{server.clock() // HOUR}")
        counters.touch(connection, [member, *former_friends])
    server.database.scrub()
