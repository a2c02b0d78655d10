"""Tying an account to its pseudonym."""

import sqlalchemy as sa

from app.context import App
from app.users import store as users_store
from app.users.store import User
from app.users.tables import users
from app.visits.tables import tombstones, unclaimed_visits, used_link_codes, visits
from hereabouts_core.deliveries import LinkCode
from hereabouts_infra.database import insert, lock
from hereabouts_infra.errors import Conflict, Invalid
from hereabouts_infra.tokens import digest

LINKS = "links"
"""Deliveries share this lock, so that a pseudonym does not change hands in the middle of one."""


def pause_deliveries(connection: sa.Connection) -> None:
    lock(connection, LINKS)


def link(server: App, member: int, link_code: str) -> User:
    now, code = server.clock(), LinkCode.verify(link_code, server.settings.delivery_key_sha256)
    if code is None:
        raise Invalid(("link_code", "not issued by this app's anonymizer"))
    if code.expires_at <= now:
        raise Invalid(("link_code", "expired; get a fresh one from the anonymizer"))
    with server.database.write() as connection:
        pause_deliveries(connection)
        user = users_store.hold(connection, member)
        connection.execute(used_link_codes.delete().where(used_link_codes.c.expires_at <= now))
        use = insert(connection, used_link_codes).values(nonce=code.nonce, expires_at=code.expires_at)
        unused = connection.scalar(use.on_conflict_do_nothing().returning(used_link_codes.c.nonce))
        if user.pseudonym == code.pseudonym:
            return user
        if not unused:
            raise Conflict("link_code: already used")
        _require_free(connection, user, code.pseudonym)
        _claim_visits(connection, member, code.pseudonym)
        return users_store.update(connection, member, pseudonym=code.pseudonym)


def unlink(connection: sa.Connection, user: User) -> None:
    """Retire a user's pseudonym for good. No delivery may be under way."""
    if user.pseudonym:
        connection.execute(tombstones.insert().values(hash=digest(user.pseudonym)))
        users_store.update(connection, user.member, pseudonym=None)


def _require_free(connection: sa.Connection, user: User, pseudonym: str) -> None:
    if user.pseudonym:
        raise Conflict("user_id: linked to another pseudonym; join that one with its recovery code, or unlink first")
    if connection.scalar(sa.select(users.c.member).where(users.c.pseudonym == pseudonym)):
        raise Conflict("link_code: its pseudonym is linked to another account")
    if connection.scalar(sa.select(tombstones).where(tombstones.c.hash == digest(pseudonym))):
        raise Conflict("link_code: its pseudonym was erased; enrol again")


def _claim_visits(connection: sa.Connection, member: int, pseudonym: str) -> None:
    theirs = unclaimed_visits.c.pseudonym == pseudonym
    rows = sa.select(sa.literal(member), *unclaimed_visits.c["start", "end", "tile"]).where(theirs)
    connection.execute(insert(connection, visits).from_select(list(visits.c), rows).on_conflict_do_nothing())
    connection.execute(unclaimed_visits.delete().where(theirs))
