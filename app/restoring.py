"""Doing again, in a restored database, what people took back after its backup was made."""

from collections.abc import Sequence

import sqlalchemy as sa

from app import consequences
from app.attendance import store as attendance
from app.blocks import blocking
from app.communities import membership_rule
from app.communities import store as communities
from app.communities.tables import memberships
from app.data_rights import erasure
from app.events import store as event_store
from app.events.hosting import cohosting, guest_removal
from app.events.tables import events
from app.friends import store as friends
from app.memberships import leaving
from app.profiles import store as profiles
from app.stats import activity_map
from app.stats.schemas import ActivityMap
from app.users import store as user_store
from app.users.schemas import UserChange
from app.users.tables import users
from app.visits import links
from app.visits import store as visits
from hereabouts_infra.http.time_ranges import TimeRange
from hereabouts_infra.runtime.journal import Entry
from hereabouts_infra.runtime.tokens import digest

_NOBODY = 0  # member numbers start at 1


def reapply(connection: sa.Connection, entry: Entry) -> None:
    """Make the entry's change with the code that first made it. The journal has it already, so is not written."""
    with consequences.acting_on_facts(connection, lambda: entry.at, journal=None):
        _make_change(connection, entry)


def _make_change(connection: sa.Connection, entry: Entry) -> None:
    details = entry.details
    member = _member(connection, details.get("user"))
    other = _member(connection, details.get("other"))
    if ("user" in details and member == _NOBODY) or ("other" in details and other == _NOBODY):
        return  # they joined after the backup, or an earlier entry has erased them
    community = ""
    if "community_hash" in details:
        community = _community(connection, member, details["community_hash"])
        if not community:
            return  # it had no member at the time of the backup, or has none left
    match entry.kind:
        case "user_erased":
            erasure.remove_user(connection, member, entry.at)
        case "visits_deleted":
            visits.delete(connection, member, TimeRange(details["since"], details["until"]), entry.at)
        case "attendance_deleted":
            attendance.delete_for_good(connection, member, details["hash"])
        case "token_revoked":
            user_store.revoke_token_by_hash(connection, details["hash"])
        case "pseudonym_retired":
            links.retire(connection, details["hash"])
        case "pseudonyms_erased":
            links.note_erased(connection, details["hashes"])
        case "opted_out":
            user_store.change(connection, member, UserChange(discoverable=False))
        case "field_withheld":  # the device sends the rest of its report again, at no cost
            profiles.delete(connection, member)
        case "friendship_ended":
            friends.unfriend(connection, member, other)
        case "unfriended":  # the friendship may be newer than the backup
            friends.add_unfriending(connection, member, other)
        case "dismissed":
            friends.add_dismissal(connection, member, other)
        case "blocked":
            blocking.block(connection, member, other, entry.at)
        case "left_community":
            leaving.leave(connection, member, community, entry.at)
        case "removed_from_community":
            leaving.remove(connection, member, community, entry.at)
        case "host_role_ended":
            communities.end_host_role(connection, member, community)
        case "cohost_removed" | "event_handed_over" | "guest_removed":
            _change_event(connection, entry, member)
        case "map_drawn":
            activity_map.save(connection, ActivityMap.model_validate(details["map"]))
        case _:
            raise entry.unknown()


def _change_event(connection: sa.Connection, entry: Entry, member: int) -> None:
    number = connection.scalar(sa.select(events.c.number).filter_by(id=entry.details["event"]))
    if number is None:
        return  # it was created after the backup
    event = event_store.lock(connection, number)
    if member == event.organizer:
        return
    if entry.kind == "cohost_removed":
        cohosting.remove(connection, event, member)
    elif entry.kind == "guest_removed":
        guest_removal.remove(connection, event, member, entry.at)
    elif event.organizer != event_store.NOBODY:
        cohosting.hand_over(connection, event, member, entry.at, stays_as_cohost=entry.details["stays_as_cohost"])


def finish(connection: sa.Connection) -> None:
    """A backup holds no ties, so their generations count from one again."""
    names_a_generation = users.c.visits_deleted_in_generation > 0
    reset = users.update().values(visits_deleted_in_generation=0)
    connection.execute(reset.where(names_a_generation))


def _member(connection: sa.Connection, journal_name: Sequence[int] | None) -> int:
    """The user whom the journal names by number and time of joining, if the database has them."""
    if journal_name is None:
        return _NOBODY
    member, created_at = journal_name
    return connection.scalar(sa.select(users.c.member).filter_by(member=member, created_at=created_at)) or _NOBODY


def _community(connection: sa.Connection, member: int, name_hash: str) -> str:
    """The community whose name has this hash, or "". It is nearly always one of the member's own."""
    for names in (membership_rule.communities_of(member), sa.select(memberships.c.community).distinct()):
        for name in connection.scalars(names).all():
            if digest(name) == name_hash:
                return str(name)
    return ""
