"""Signing in with the backend key. The cookie is a random token that opens the console and nothing else.

The database holds only the token's hash. So any replica can end a session, and reading the database opens none.
"""

import sqlalchemy as sa
from fastapi import Request

from app.console.tables import console_sessions
from app.context import App
from hereabouts_core.limits import HOUR
from hereabouts_infra.http.credentials import bearer_token
from hereabouts_infra.runtime.tokens import digest, new_token

COOKIE = "hereabouts_console"
LIFE = 8 * HOUR
"""A working day."""


def cookie_for(server: App, key: str) -> str | None:
    """Start a session, if this is a backend key."""
    if server.keys.role_of(key) != "backend":
        return None
    token = new_token("console")
    now = server.clock()
    row = {"token_hash": digest(token), "key_hash": digest(key), "expires_at": now + LIFE}
    with server.database.write() as connection:
        forget_expired(connection, now)
        connection.execute(console_sessions.insert(), row)
    return token


def is_signed_in(server: App, request: Request) -> bool:
    """Revoking a key ends its sessions."""
    if server.keys.role_of(bearer_token(request.headers.get("authorization", ""))) == "backend":
        return True
    query = sa.select(console_sessions.c.key_hash).where(
        _named_by_the_cookie(request), console_sessions.c.expires_at > server.clock()
    )
    with server.database.read() as connection:
        key_hash = connection.scalar(query)
    return key_hash in server.keys.hashes("backend")


def end(server: App, request: Request) -> None:
    """End the session that the request's cookie names, for every copy of that cookie."""
    if COOKIE in request.cookies:
        with server.database.write() as connection:
            connection.execute(console_sessions.delete().where(_named_by_the_cookie(request)))


def forget_expired(connection: sa.Connection, now: int) -> None:
    connection.execute(console_sessions.delete().where(console_sessions.c.expires_at <= now))


def _named_by_the_cookie(request: Request) -> sa.ColumnElement[bool]:
    return console_sessions.c.token_hash == digest(request.cookies.get(COOKIE, ""))
