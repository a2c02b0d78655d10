import sqlalchemy as sa

from app.metadata import metadata
from hereabouts_infra.db.database import Id

snapshots = sa.Table(
    "snapshots",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("taken_at", sa.BigInteger, nullable=False),
    sa.Column("content", sa.LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)

# What the next snapshot needs to know of this one. It would undo the noise, so no figure is ever computed from it.
snapshot_states = sa.Table(
    "snapshot_states",
    metadata,
    sa.Column(
        "snapshot_id",
        sa.BigInteger,
        sa.ForeignKey("snapshots.id", ondelete="CASCADE"),
        primary_key=True,
        autoincrement=False,
    ),
    sa.Column("content", sa.LargeBinary, nullable=False),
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
