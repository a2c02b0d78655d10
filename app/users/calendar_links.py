"""The secret in the address of a member's calendar. It opens nothing else, and only its hash is stored."""

from datetime import datetime

import sqlalchemy as sa

from app.users import store
from app.users.tables import calendar_links
from hereabouts_core.wire import to_time
from hereabouts_infra.db.locks import lock
from hereabouts_infra.http.errors import NotFound
from hereabouts_infra.runtime.tokens import digest, new_token


def issue(connection: sa.Connection, member: int, now: int) -> str:
    """A member has one, so this revokes the one before."""
    revoke(connection, member)
    store.get(connection, member)
    secret = new_token("calendar")
    connection.execute(calendar_links.insert(), {"member": member, "hash": digest(secret), "created_at": now})
    return secret


def revoke(connection: sa.Connection, member: int) -> None:
    lock(connection, "account", member)
    secret_hash = connection.scalar(sa.select(calendar_links.c.hash).filter_by(member=member))
    if secret_hash:
        store.revoke_token_by_hash(connection, secret_hash)


def owner(connection: sa.Connection, secret: str) -> int:
    member: int | None = connection.scalar(sa.select(calendar_links.c.member).filter_by(hash=digest(secret)))
    if member is None:
        raise NotFound("secret: no such calendar; its link may have been revoked")
    return member


def created_at(connection: sa.Connection, member: int) -> datetime | None:
    seconds = connection.scalar(sa.select(calendar_links.c.created_at).filter_by(member=member))
    return to_time(seconds) if seconds else None
