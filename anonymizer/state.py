"""The few numbers that the anonymizer keeps about itself. A backup leaves them out."""

from typing import Literal

import sqlalchemy as sa

from anonymizer.tables import server_state
from hereabouts_infra.db.inserts import upsert

Name = Literal[
    "secret_fingerprint",  # of the secret that everything is sealed under
    "released_until",  # the last whole hour for which the clock's release has run
    "restored",  # set from a restore until the app has named its erased pseudonyms again
    "detection_failures",  # people whose fixes the latest run had to skip
    "recognition_failures",  # people whose new stays it had to skip
    "release_failures",  # areas, week by week, that it had to skip
]


def get(connection: sa.Connection, name: Name) -> int | None:
    value: int | None = connection.scalar(sa.select(server_state.c.value).where(server_state.c.name == name))
    return value


def put(connection: sa.Connection, name: Name, value: int) -> None:
    upsert(connection, server_state, name=name, value=value)


def clear(connection: sa.Connection, name: Name) -> None:
    connection.execute(server_state.delete().where(server_state.c.name == name))
