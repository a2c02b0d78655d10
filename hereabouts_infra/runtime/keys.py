"""A server's own keys. A role can have several at once, which is how one is replaced with no downtime."""

import time
from collections.abc import Mapping, Sequence

import sqlalchemy as sa
from anyio.to_thread import run_sync

from hereabouts_infra.db.database import Database
from hereabouts_infra.db.inserts import insert
from hereabouts_infra.db.queries import Row
from hereabouts_infra.runtime.tables import keys
from hereabouts_infra.runtime.tokens import digest, new_token
from hereabouts_infra.setup_error import SetupError

NOTICED_WITHIN = 1.0
"""Seconds until every replica knows of a new or revoked key."""

KEY_ID_DIGITS = 12

REVOKED = "key_revoked"
"""The kind of a journal entry."""

_LIVE = sa.select(keys.c.hash, keys.c.role).where(keys.c.revoked_at.is_(None))


class KeyRing:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._read_at = -NOTICED_WITHIN
        self._roles: dict[str, str] = {}

    def adopt(self, roles: Mapping[str, str], now: int) -> None:
        """Take in the keys that the settings name, given as each role's hash."""
        if len(set(roles.values())) < len(roles):
            raise SetupError(f"the {' and '.join(roles)} keys must all differ")
        with self._database.write() as connection:
            rows = [{"hash": key_hash, "role": role, "created_at": now} for role, key_hash in roles.items()]
            connection.execute(insert(connection, keys).on_conflict_do_nothing(), rows)

    def role_of(self, token: str) -> str | None:
        return self._live().get(digest(token)) if token else None

    async def role_of_from_async(self, token: str) -> str | None:
        """The same, without waiting for the database on the event loop."""
        if token and self._is_stale():
            return await run_sync(self.role_of, token)
        return self._roles.get(digest(token))

    def hashes(self, role: str) -> list[str]:
        return [key_hash for key_hash, its_role in self._live().items() if its_role == role]

    def _is_stale(self) -> bool:
        return time.monotonic() >= self._read_at + NOTICED_WITHIN

    def _live(self) -> dict[str, str]:
        """Each live key's role, by its hash."""
        if self._is_stale():
            began = time.monotonic()
            self._roles = {row.hash: row.role for row in self._database.rows(_LIVE)}
            self._read_at = began
        return self._roles


def key_id(key_hash: str) -> str:
    return key_hash[:KEY_ID_DIGITS]


def listed(connection: sa.Connection) -> Sequence[Row]:
    return connection.execute(sa.select(keys).order_by(keys.c.role, keys.c.created_at)).all()


def add(connection: sa.Connection, role: str, now: int) -> str:
    key = new_token(role)
    connection.execute(keys.insert().values(hash=digest(key), role=role, created_at=now))
    return key


def revoke(connection: sa.Connection, wanted_id: str, now: int) -> bool:
    """Return whether there is such a key."""
    found = [row.hash for row in listed(connection) if key_id(row.hash) == wanted_id]
    connection.execute(keys.update().where(keys.c.hash.in_(found), keys.c.revoked_at.is_(None)).values(revoked_at=now))
    return bool(found)
