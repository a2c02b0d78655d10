import sqlalchemy as sa

from app.counters import metadata
from app.users.tables import member_column
from hereabouts_infra.database import Id

# Every schema that has been served, since a report can only be read under the one it was drawn with.
schemas = sa.Table(
    "profile_schemas",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("content", sa.Text, nullable=False),
)

reports = sa.Table(
    "reports",
    metadata,
    member_column(primary_key=True),
    sa.Column("schema_id", sa.Text, nullable=False),
    sa.Column("preset", sa.Text, nullable=False),
    sa.Column("codes", sa.LargeBinary, nullable=False),
)

snapshots = sa.Table(
    "snapshots",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("taken_at", sa.BigInteger, nullable=False),
    sa.Column("content", sa.LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)
