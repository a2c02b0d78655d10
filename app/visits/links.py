"""Tying an account to its pseudonym. The app keeps only a pseudonym's hash."""

from collections.abc import Sequence

import sqlalchemy as sa

from app import facts
from app.context import App
from app.users import store as users_store
from app.users.store import User
from app.users.tables import users
from app.visits.tables import deleted_ranges, erased_pseudonyms, unclaimed_visits, used_link_codes, visits
from hereabouts_core.deliveries import LinkCode
from hereabouts_infra.db.inserts import insert, insert_columns, updating
from hereabouts_infra.db.locks import lock
from hereabouts_infra.db.queries import among
from hereabouts_infra.http.errors import Conflict, Invalid
from hereabouts_infra.runtime.tokens import digest

LINKS = "links"
"""Whatever adds visits shares this lock, so that no pseudonym changes hands and no range is deleted meanwhile."""


def link(server: App, member: int, link_code: str) -> User:
    now, readings = server.clock(), (LinkCode.verify(link_code, each) for each in server.keys.hashes("delivery"))
    if (code := next(filter(None, readings), None)) is None:
        raise Invalid(("link_code", "not issued by this app's anonymizer"))
    if code.expires_at <= now:
        raise Invalid(("link_code", "expired; get a fresh one from the anonymizer"))
    with server.database.write() as connection:
        lock(connection, LINKS)
        user, pseudonym = users_store.get(connection, member), digest(code.pseudonym)
        connection.execute(used_link_codes.delete().where(used_link_codes.c.expires_at <= now))
        use = insert(connection, used_link_codes).values(nonce=code.nonce, expires_at=code.expires_at)
        unused = connection.scalar(use.on_conflict_do_nothing().returning(used_link_codes.c.nonce))
        if user.pseudonym == pseudonym:
            return user
        if not unused:
            raise Conflict("link_code: already used")
        _require_free(connection, user, pseudonym)
        connection.execute(users.update().where(users.c.member == member).values(pseudonym=pseudonym))
        _claim_visits(connection, member, pseudonym)
        return users_store.get(connection, member)


def unlink(connection: sa.Connection, member: int) -> None:
    """Retire a user's pseudonym, if they have one."""
    lock(connection, LINKS)
    pseudonym_hash = users_store.get(connection, member).pseudonym
    if pseudonym_hash:
        retire(connection, pseudonym_hash)


def retire(connection: sa.Connection, pseudonym_hash: str) -> None:
    """Give a pseudonym up for good, and have the anonymizer erase it."""
    _mark_erased(connection, [pseudonym_hash], is_pending=True)
    facts.state(connection, facts.PseudonymRetired(pseudonym_hash))


def note_erased(connection: sa.Connection, hashes: Sequence[str]) -> None:
    """Take note of pseudonyms that the anonymizer has erased."""
    _mark_erased(connection, hashes, is_pending=False)
    facts.state(connection, facts.PseudonymsErased(hashes))


def _mark_erased(connection: sa.Connection, hashes: Sequence[str], *, is_pending: bool) -> None:
    """An account keeps its visits, and can be linked anew."""
    lock(connection, LINKS)
    settled = updating("is_pending")
    insert_columns(connection, erased_pseudonyms, {"hash": sorted(set(hashes)), "is_pending": is_pending}, settled)
    connection.execute(unclaimed_visits.delete().where(among(connection, unclaimed_visits.c.pseudonym, hashes)))
    connection.execute(users.update().where(among(connection, users.c.pseudonym, hashes)).values(pseudonym=None))


def ask_for_all_erasures_again(connection: sa.Connection) -> None:
    lock(connection, LINKS)
    connection.execute(erased_pseudonyms.update().values(is_pending=True))


def to_be_erased(connection: sa.Connection) -> list[str]:
    return list(connection.scalars(sa.select(erased_pseudonyms.c.hash).filter_by(is_pending=True).limit(1000)))


def _require_free(connection: sa.Connection, user: User, pseudonym: str) -> None:
    if user.pseudonym:
        raise Conflict("user_id: linked to another pseudonym; join that one with its recovery code, or unlink first")
    if connection.scalar(sa.select(users.c.member).where(users.c.pseudonym == pseudonym)):
        raise Conflict("link_code: its pseudonym is linked to another account")
    if connection.scalar(sa.select(erased_pseudonyms.c.hash).where(erased_pseudonyms.c.hash == pseudonym)):
        raise Conflict("link_code: its pseudonym was erased; enrol again")


def _claim_visits(connection: sa.Connection, member: int, pseudonym: str) -> None:
    theirs = unclaimed_visits.c.pseudonym == pseudonym
    was_deleted = sa.exists().where(
        deleted_ranges.c.member == member,
        deleted_ranges.c.since < unclaimed_visits.c.end,
        deleted_ranges.c.until > unclaimed_visits.c.start,
    )
    rows = sa.select(sa.literal(member), *list(unclaimed_visits.c)[1:]).where(theirs, ~was_deleted)
    connection.execute(insert(connection, visits).from_select(list(visits.c), rows).on_conflict_do_nothing())
    connection.execute(unclaimed_visits.delete().where(theirs))
    facts.state(connection, facts.VisitsAdded([member]))
