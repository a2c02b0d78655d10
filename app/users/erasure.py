"""Erasing a user. Foreign keys take most rows with the account; this does the rest."""

from app import counters
from app.changes import store as changes
from app.context import App
from app.events import lifecycle, seats
from app.users import friends
from app.users.tables import users
from app.visits import links
from hereabouts_core.limits import HOUR
from hereabouts_infra.jobs import enqueue


def erase(server: App, member: int) -> None:
    now = server.clock()
    with server.database.write(alone=True) as connection:
        links.unlink(connection, member)
        happenings = [*seats.give_up_all(connection, member, now), *lifecycle.cancel_all_by(connection, member, now)]
        former_friends = friends.forget(connection, member)
        connection.execute(users.delete().where(users.c.member == member))
        # Others' lists of ties hide the member at once, and lose the number when this job runs.
        enqueue(connection, "ties", now + HOUR, f"after-erasure-{now // HOUR}")
        changes.record(connection, now, [each for each in happenings if each.member != member])
        counters.touch(connection, former_friends)
        counters.note_erasure(connection, member)
    server.database.scrub()
