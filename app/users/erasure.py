"""Erasing a user. Foreign keys take most rows with the account; this does the rest."""

import sqlalchemy as sa

from app import counters
from app.changes import store as changes
from app.context import App
from app.events import lifecycle, seats
from app.ties import forgetting
from app.users import friends, store
from app.users.tables import users
from app.visits import links


def erase(server: App, member: int) -> None:
    now = server.clock()
    with server.database.write(alone=True) as connection:
        user = store.hold(connection, member)
        remove_user(connection, member, now)
        server.journal.record(connection, now, "user_erased", user=user.journal_name)
        # In an older backup the pseudonym may not be linked yet, and have visits that wait for an account.
        if user.pseudonym:
            server.journal.record(connection, now, "pseudonym_retired", hash=user.pseudonym)
    server.database.scrub()


def remove_user(connection: sa.Connection, member: int, now: int) -> None:
    """The transaction must be the only writer."""
    links.unlink(connection, member)
    happenings = [*seats.give_up_all(connection, member, now), *lifecycle.cancel_all_by(connection, member, now)]
    former_friends = friends.forget(connection, member)
    connection.execute(users.delete().where(users.c.member == member))
    # Others' lists of ties hide the member at once, and lose the number when this job runs.
    forgetting.rebuild_within_the_hour(connection, now)
    changes.record(connection, now, [each for each in happenings if each.member != member])
    counters.touch(connection, former_friends)
    counters.note_erasure(connection, member)
