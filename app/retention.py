"""What the app lets go of as time passes."""

from app.blocks import blocking
from app.changes import store as changes
from app.console import session
from app.context import App
from app.users import store as users
from app.visits import store as visits
from hereabouts_core.limits import DAY

_MEMBERS_PER_TRANSACTION = 5000  # so that other writers never wait long


def expire(server: App) -> dict[str, int]:
    """A visit's age counts from when it arrived, so that imported history gets its full time too."""
    now = server.clock()
    oldest_day_kept = now // DAY - server.settings.visit_retention_days
    with server.database.write() as connection:
        session.forget_expired(connection, now)
        changes.expire(connection, now)
        expired = visits.expire_unclaimed(connection, oldest_day_kept)
        highest_member = users.highest_member(connection)
    for first in range(0, highest_member + 1, _MEMBERS_PER_TRANSACTION):
        with server.database.write() as connection:
            expired += visits.expire(connection, range(first, first + _MEMBERS_PER_TRANSACTION), oldest_day_kept)
    server.database.scrub()
    blocking.finish_blocks(server.database, now)
    return {"visits_expired": expired}
