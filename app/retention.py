"""What the app lets go of as time passes."""

import sqlalchemy as sa

from app.changes import store as changes
from app.console import session
from app.context import App
from app.ties import forgetting
from app.users import blocking
from app.users.tables import users
from app.visits.tables import unclaimed_visits, visits
from hereabouts_core.limits import DAY

_MEMBERS_A_TRANSACTION = 5000


def expire(server: App) -> dict[str, int]:
    """A visit's age counts from when it arrived, so that imported history gets its full time too."""
    now = server.clock()
    oldest = now // DAY - server.settings.visit_retention_days
    with server.database.write() as connection:
        session.forget_expired(connection, now)
        changes.forget_old(connection, now)
        expired = connection.execute(unclaimed_visits.delete().where(unclaimed_visits.c.received_day < oldest)).rowcount
        last = connection.scalar(sa.select(sa.func.max(users.c.member))) or 0
    for first in range(0, last + 1, _MEMBERS_A_TRANSACTION):
        these = visits.c.member.between(first, first + _MEMBERS_A_TRANSACTION - 1)
        with server.database.write() as connection:
            if count := connection.execute(visits.delete().where(these, visits.c.received_day < oldest)).rowcount:
                forgetting.after_expired_visits(connection, server.clock())
            expired += count
    server.database.scrub()
    blocking.finish_blocks(server.database, now)
    return {"visits_expired": expired}
