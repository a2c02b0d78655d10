"""A server's own keys. A role can have several at once, which is how one is replaced with no downtime."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from anyio.to_thread import run_sync

from hereabouts_infra.db.database import Database, new_metadata
from hereabouts_infra.db.inserts import insert
from hereabouts_infra.runtime.tokens import digest, new_token
from hereabouts_infra.setup_error import SetupError

NOTICED_WITHIN = 1.0
"""Seconds until every replica knows of a new or revoked key."""

REVOKED = "key_revoked"
"""The kind of a journal entry."""

keys = sa.Table(
    "keys",
    new_metadata(),
    sa.Column("hash", sa.Text, primary_key=True),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("created_at", sa.BigInteger, nullable=False),
    # A revoked key keeps its row, so that a replica whose settings still name it cannot bring it back.
    sa.Column("revoked_at", sa.BigInteger),
)

_LIVE = sa.select(keys.c.hash, keys.c.role).where(keys.c.revoked_at.is_(None))


class KeyRing:
    def __init__(self, database: Database) -> None:
        self._database, self._read_at = database, -NOTICED_WITHIN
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
    return key_hash[:12]


def listed(connection: sa.Connection) -> Sequence[Any]:
    return connection.execute(sa.select(keys).order_by(keys.c.role, keys.c.created_at)).all()


def add(connection: sa.Connection, role: str, now: int) -> str:
    connection.execute(keys.insert().values(hash=digest(key := new_token(role)), role=role, created_at=now))
    return key


def revoke(connection: sa.Connection, wanted: str, now: int) -> bool:
    found = [row.hash for row in listed(connection) if key_id(row.hash) == wanted]
    connection.execute(keys.update().where(keys.c.hash.in_(found), keys.c.revoked_at.is_(None)).values(revoked_at=now))
    return bool(found)
