"""Accounts."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from app.users.schemas import NewUser, UserView
from app.users.tables import users
from hereabouts_core.wire import to_time
from hereabouts_infra.database import among, insert, insert_columns
from hereabouts_infra.errors import Conflict, NotFound
from hereabouts_infra.tokens import digest, new_token


class User(NamedTuple):
    member: int
    id: str
    discoverable: bool
    community: str | None
    pseudonym: str | None
    created_at: int

    def view(self) -> UserView:
        return UserView(
            id=self.id,
            discoverable=self.discoverable,
            community=self.community,
            linked=self.pseudonym is not None,
            created_at=to_time(self.created_at),
        )


_USERS = sa.select(*users.c[User._fields])
_BY_ID = _USERS.where(users.c.id == sa.bindparam("id"))
_BY_TOKEN = _USERS.where(users.c.token_hash == sa.bindparam("hash"))


def find(connection: sa.Connection, user_id: str) -> User | None:
    row = connection.execute(_BY_ID, {"id": user_id}).first()
    return User(*row) if row else None


def get(connection: sa.Connection, user_id: str, field: str = "user_id") -> User:
    if not (user := find(connection, user_id)):
        raise no_such_user(field)
    return user


def hold(connection: sa.Connection, member: int, field: str = "user_id") -> User:
    """Load a user afresh. Inside a write, nobody is erased until it ends."""
    row = connection.execute(_USERS.where(users.c.member == member)).first()
    if not row:
        raise no_such_user(field)
    return User(*row)


def no_such_user(field: str) -> NotFound:
    return NotFound(f"{field}: no such user")


def by_token(connection: sa.Connection, token: str) -> User | None:
    row = connection.execute(_BY_TOKEN, {"hash": digest(token)}).first()
    return User(*row) if row else None


def members_by_id(connection: sa.Connection, ids: Iterable[str]) -> dict[str, int]:
    """Look up those of the ids that exist."""
    query = sa.select(users.c.id, users.c.member).where(among(connection, users.c.id, set(ids)))
    return dict(connection.execute(query).all())


def create(connection: sa.Connection, new: NewUser, now: int) -> tuple[int, str]:
    token = new_token("user")
    statement = insert(connection, users).values(**new.model_dump(), token_hash=digest(token), created_at=now)
    if (member := connection.scalar(statement.on_conflict_do_nothing().returning(users.c.member))) is None:
        raise Conflict("id: a user with this id exists")
    return member, token


def create_missing(connection: sa.Connection, new: Sequence[NewUser], now: int) -> list[int]:
    """Create those of the users who do not exist, with no token, and return their member numbers."""
    existing = members_by_id(connection, (each.id for each in new))
    missing = sorted((each for each in new if each.id not in existing), key=lambda each: each.id)
    columns = {name: [getattr(each, name) for each in missing] for name in NewUser.model_fields}
    insert_columns(connection, users, {**columns, "created_at": now}, "DO NOTHING")
    return list(members_by_id(connection, columns["id"]).values())


def replace_token(connection: sa.Connection, member: int) -> str:
    token = new_token("user")
    update(connection, member, token_hash=digest(token))
    return token


def update(connection: sa.Connection, member: int, **values: object) -> User:
    if values:
        connection.execute(users.update().where(users.c.member == member).values(values))
    return hold(connection, member)
