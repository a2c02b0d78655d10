"""Erasing a user. Foreign keys take most rows with the account; this does the rest."""

import sqlalchemy as sa

from app import facts
from app.context import App
from app.events import seats
from app.events.hosting import succession
from app.friends import store as friends
from app.users import quotas
from app.users import store as user_store
from app.users.tables import users
from app.visits import links


def erase(server: App, member: int) -> None:
    with server.database.write(alone=True) as connection:
        remove_user(connection, member, server.clock())
    server.database.scrub()


def remove_user(connection: sa.Connection, member: int, now: int) -> None:
    """The transaction must be the only writer."""
    user = user_store.get(connection, member)
    seats.give_up_all(connection, member, now)
    succession.pass_on_or_cancel(connection, member, now)
    succession.leave_stubs(connection, member)
    former_friends = friends.remove_from_friends_lists(connection, member)
    quotas.forget_person(connection, member)
    connection.execute(users.delete().where(users.c.member == member))
    facts.declare(connection, facts.UserErased(member, user.created_at, former_friends))
    if user.pseudonym:
        links.retire(connection, user.pseudonym)
