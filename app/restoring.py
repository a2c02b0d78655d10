"""Doing again, in a restored database, what people took back after its backup was made."""

from collections.abc import Sequence

import sqlalchemy as sa

from app import counters
from app.profiles.tables import reports
from app.stats import activity_map
from app.stats.schemas import ActivityMap
from app.users import blocking, erasure, friends
from app.users import store as user_store
from app.users.tables import user_tokens, users
from app.visits import links
from app.visits import store as visits
from hereabouts_infra.http.time_ranges import TimeRange
from hereabouts_infra.runtime.journal import Entry


def reapply(connection: sa.Connection, entry: Entry) -> None:
    facts = entry.facts
    member = _member(connection, facts.get("user"))
    other = _member(connection, facts.get("other"))
    if ("user" in facts and not member) or ("other" in facts and not other):
        return  # they joined after the backup, or an earlier entry has erased them
    match entry.kind:
        case "user_erased":
            erasure.remove_user(connection, member, entry.at)
        case "visits_deleted":
            visits.delete(connection, member, TimeRange(facts["since"], facts["until"]), entry.at)
        case "token_revoked":
            connection.execute(user_tokens.delete().where(user_tokens.c.hash == facts["hash"]))
        case "pseudonym_retired":
            links.bury(connection, [facts["hash"]], is_pending=True)
        case "pseudonyms_erased":
            links.bury(connection, facts["hashes"])
        case "opted_out":
            user_store.update(connection, member, discoverable=False)
        case "field_withheld":  # the device sends the rest of its report again, at no cost
            connection.execute(reports.delete().where(reports.c.member == member))
            counters.touch(connection, [member])
        case "friendship_ended":
            friends.part(connection, member, other)
        case "dismissed":
            friends.avoid(connection, member, other, "dismissal")
        case "blocked":
            blocking.block(connection, member, other, entry.at)
        case "map_drawn":
            activity_map.save(connection, ActivityMap.model_validate(facts["map"]))
        case _:
            raise entry.unknown()


def finish(connection: sa.Connection) -> None:
    """A backup holds no ties, so their generations count from one again."""
    has_marks = (users.c.parted_in > 0) | (users.c.visits_deleted_in > 0)
    connection.execute(users.update().where(has_marks).values(parted_in=0, visits_deleted_in=0))


def _member(connection: sa.Connection, journal_name: Sequence[int] | None) -> int:
    """0 if the database has no such user."""
    if journal_name is None:
        return 0
    member, created_at = journal_name
    return connection.scalar(sa.select(users.c.member).filter_by(member=member, created_at=created_at)) or 0
