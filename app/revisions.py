"""The revision at which each member's account, friends or report last changed.

It lets each process bring its caches up to date by reading only the members who changed.
"""

from collections.abc import Collection

import sqlalchemy as sa

from app.metadata import metadata
from hereabouts_core.arrays import Ints
from hereabouts_infra.db.inserts import insert_columns, updating
from hereabouts_infra.db.queries import among, fetch_columns

member_revisions = sa.Table(
    "member_revisions",
    metadata,
    sa.Column("member", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("revision", sa.BigInteger, nullable=False, index=True),
)


def stamp(connection: sa.Connection, members: Collection[int], revision: int) -> None:
    insert_columns(
        connection, member_revisions, {"member": sorted(members), "revision": revision}, updating("revision")
    )


def remove(connection: sa.Connection, erased_members: Collection[int]) -> None:
    """Not even an erased member's number is kept. A cache notices that `counters.ERASURES` has moved."""
    if erased_members:
        connection.execute(
            member_revisions.delete().where(among(connection, member_revisions.c.member, erased_members))
        )


def members_changed_after(connection: sa.Connection, revision: int) -> Ints:
    query = sa.select(member_revisions.c.member).where(member_revisions.c.revision > revision)
    members: Ints = fetch_columns(connection, query)[0]
    return members
