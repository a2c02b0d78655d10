"""What the app lets go of as time passes."""

import sqlalchemy as sa

from app.blocks import blocking
from app.changes import store as changes
from app.console import session
from app.context import App
from app.users.tables import users
from app.visits import store as visits
from hereabouts_core.limits import DAY

_MEMBERS_A_TRANSACTION = 5000


def expire(server: App) -> dict[str, int]:
    """A visit's age counts from when it arrived, so that imported history gets its full time too."""
    now = server.clock()
    oldest = now // DAY - server.settings.visit_retention_days
    with server.database.write() as connection:
        session.forget_expired(connection, now)
        changes.forget_old(connection, now)
        expired = visits.expire_unclaimed(connection, oldest)
        last = connection.scalar(sa.select(sa.func.max(users.c.member))) or 0
    for first in range(0, last + 1, _MEMBERS_A_TRANSACTION):
        with server.database.write() as connection:
            expired += visits.expire(connection, range(first, first + _MEMBERS_A_TRANSACTION), oldest)
    server.database.scrub()
    blocking.finish_blocks(server.database, now)
    return {"visits_expired": expired}
