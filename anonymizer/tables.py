"""Everything that the anonymizer stores. Times are seconds since 1970."""

import sqlalchemy as sa

from hereabouts_infra.database import Id, new_metadata
from hereabouts_infra.server import add_shared_tables

metadata = new_metadata()
add_shared_tables(metadata)


def _owner(*, primary_key: bool = False) -> sa.Column[int]:
    owner = sa.ForeignKey("people.id", ondelete="CASCADE")
    return sa.Column("person", sa.BigInteger, owner, nullable=False, primary_key=primary_key, index=not primary_key)


people = sa.Table(
    "people",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("pseudonym", sa.Text, nullable=False, unique=True),
    sa.Column("pseudonym_hash", sa.Text, nullable=False, unique=True),  # how the app names a person to erase
    sa.Column("recovery_hash", sa.Text, nullable=False, unique=True),
    sa.Column("k", sa.Integer, nullable=False),
    sa.Column("finest_zoom", sa.Integer, nullable=False),
    sqlite_autoincrement=True,
)

devices = sa.Table(
    "devices",
    metadata,
    sa.Column("id", Id, primary_key=True),
    _owner(),
    sa.Column("token_hash", sa.Text, nullable=False, unique=True),
    sa.Column("name", sa.Text),
    sa.Column("enrolled_at", sa.BigInteger, nullable=False),
    sqlite_autoincrement=True,
)

tickets = sa.Table(
    "tickets",
    metadata,
    sa.Column("hash", sa.Text, primary_key=True),
    sa.Column("expires_at", sa.BigInteger, nullable=False),
)

stays = sa.Table(
    "stays",
    metadata,
    sa.Column("id", Id, primary_key=True),
    _owner(),
    sa.Column("cell", sa.BigInteger, nullable=False, index=True),  # area and week; no crowd reaches beyond one
    sa.Column("tile", sa.BigInteger, nullable=False),  # at zoom 17; the position itself is never stored
    sa.Column("arrived", sa.BigInteger, nullable=False),
    sa.Column("left", sa.BigInteger, nullable=False),
    sa.Column("k", sa.Integer, nullable=False),
    sa.Column("finest_zoom", sa.Integer, nullable=False),
    sa.Column("ready_at", sa.BigInteger, nullable=False),  # before this only the operator can release it
    sa.Column("due_at", sa.BigInteger, index=True),  # its next rung; null at the top of the ladder
    sa.Column("expires_at", sa.BigInteger, nullable=False, index=True),
)

marks = sa.Table(
    "marks",
    metadata,
    _owner(primary_key=True),
    sa.Column("begins", sa.BigInteger, primary_key=True),
    sa.Column("ends", sa.BigInteger, nullable=False),
    sa.Column("hash", sa.BigInteger, nullable=False),
    sa.Column("expires_at", sa.BigInteger, nullable=False, index=True),
    sqlite_with_rowid=False,
)

fix_batches = sa.Table(
    "fix_batches",
    metadata,
    sa.Column("id", Id, primary_key=True),
    _owner(),
    sa.Column("kind", sa.Text, nullable=False),  # on_time, backdated, or the tail of an open visit
    sa.Column("count", sa.Integer, nullable=False),
    sa.Column("ready_at", sa.BigInteger, nullable=False, index=True),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
)

# The stretches of time whose fixes have been read for stays, shifted as marks are.
spans = sa.Table(
    "spans",
    metadata,
    _owner(primary_key=True),
    sa.Column("begins", sa.BigInteger, primary_key=True),
    sa.Column("ends", sa.BigInteger, nullable=False),
    sa.Column("expires_at", sa.BigInteger, nullable=False, index=True),
    sqlite_with_rowid=False,
)

tallies = sa.Table(
    "tallies",
    metadata,
    _owner(primary_key=True),
    sa.Column("outcome", sa.Text, primary_key=True),
    sa.Column("reason", sa.Text, primary_key=True),
    sa.Column("count", sa.BigInteger, nullable=False),
)

outbox = sa.Table(
    "outbox",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("crowds", sa.Integer, nullable=False),
    sa.Column("body", sa.LargeBinary, nullable=False),
    sa.Column("released_at", sa.BigInteger, nullable=False),
    sqlite_autoincrement=True,
)
