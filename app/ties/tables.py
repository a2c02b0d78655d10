import sqlalchemy as sa

from app.metadata import metadata
from app.users.tables import member_column
from hereabouts_infra.db.database import Id

# A rebuild fills a new generation bit by bit. Readers use the newest that has a `computed_at`.
generations = sa.Table(
    "tie_generations",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("computed_at", sa.BigInteger),
    sa.Column("method", sa.Text, nullable=False),
    sa.Column("weights", sa.JSON),
    sa.Column("built_at", sa.BigInteger, nullable=False),
    # Of the visit removals and the places that it was built on. Once that has moved, a refresh will not do.
    sa.Column("input_version", sa.BigInteger, nullable=False),
    sa.Column("refreshed_members", sa.BigInteger, nullable=False),  # since it was built
    sqlite_autoincrement=True,
)

tie_lists = sa.Table(
    "tie_lists",
    metadata,
    sa.Column("generation", sa.BigInteger, primary_key=True),
    member_column(primary_key=True, index=True),
    sa.Column("entries", sa.LargeBinary, nullable=False),
    sa.Column("signature", sa.LargeBinary, nullable=False),
)

backlog = sa.Table(
    "tie_backlog",
    metadata,
    member_column(primary_key=True),
    sa.Column("change_count", sa.BigInteger, nullable=False),
    sqlite_with_rowid=False,
)
