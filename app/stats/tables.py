import sqlalchemy as sa

from app.counters import metadata
from hereabouts_infra.database import Id

snapshots = sa.Table(
    "snapshots",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("taken_at", sa.BigInteger, nullable=False),
    sa.Column("content", sa.LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)

# One row for each map ever drawn, which makes this the privacy budget's ledger too.
maps = sa.Table(
    "maps",
    metadata,
    sa.Column("drawn_at", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("epsilon", sa.Double, nullable=False),
    sa.Column("delta", sa.Double, nullable=False),
    sa.Column("content", sa.LargeBinary, nullable=False),
)
