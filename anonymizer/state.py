"""The few numbers that the anonymizer keeps about itself. A backup holds only those about the secret."""

from typing import Literal

import sqlalchemy as sa

from anonymizer.tables import server_state
from hereabouts_infra.db.inserts import upsert

Name = Literal[
    "secret_fingerprint",  # of the secret under which things are being sealed
    "previous_secret_fingerprint",  # set during a rotation, until nothing needs that secret
    "secret_forgotten",  # set from `keys forget-secret` until the next start
    "released_until",  # the last whole hour for which the clock's release has run
    "restored",  # set from a restore until the app has named its erased pseudonyms again
    "detection_failures",  # people whose fixes the latest run had to skip
    "recognition_failures",  # people whose new stays it had to skip
    "release_failures",  # areas, week by week, that it had to skip
]
_ABOUT_THE_SECRET: tuple[Name, ...] = ("secret_fingerprint", "previous_secret_fingerprint", "secret_forgotten")
_IS_ABOUT_THE_SECRET = sa.or_(*(server_state.c.name == name for name in _ABOUT_THE_SECRET))
_ROWS_ABOUT_THE_SECRET = sa.select(server_state.c.name, server_state.c.value).where(_IS_ABOUT_THE_SECRET)


def get(connection: sa.Connection, name: Name) -> int | None:
    value: int | None = connection.scalar(sa.select(server_state.c.value).where(server_state.c.name == name))
    return value


def put(connection: sa.Connection, name: Name, value: int) -> None:
    upsert(connection, server_state, name=name, value=value)


def clear(connection: sa.Connection, name: Name) -> None:
    connection.execute(server_state.delete().where(server_state.c.name == name))


def secret_fingerprints(connection: sa.Connection) -> tuple[int | None, int | None]:
    """The secret's and the previous secret's, in one query."""
    values = dict(connection.execute(_ROWS_ABOUT_THE_SECRET).all())
    return values.get("secret_fingerprint"), values.get("previous_secret_fingerprint")


def forget_secret(connection: sa.Connection) -> None:
    connection.execute(server_state.delete().where(_IS_ABOUT_THE_SECRET))
    put(connection, "secret_forgotten", 1)


def copy_secret_fingerprints(source: sa.Connection, target: sa.Connection) -> None:
    """They go wherever the sealed rows go, so that a restored database refuses a wrong secret too."""
    target.execute(server_state.delete().where(_IS_ABOUT_THE_SECRET))
    for name, value in source.execute(_ROWS_ABOUT_THE_SECRET).all():
        put(target, name, value)
