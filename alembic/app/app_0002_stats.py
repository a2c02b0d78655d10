"""Remember each group's last publication"""

import sqlalchemy as sa
from alembic import op

revision = "app_0002_stats"
down_revision = "app_0001"


def upgrade() -> None:
    op.create_table(
        "snapshot_states",
        sa.Column("snapshot_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["snapshot_id"], ["snapshots.id"], name=op.f("fk_snapshot_states_snapshot_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("snapshot_id", name=op.f("pk_snapshot_states")),
    )


def downgrade() -> None:
    op.drop_table("snapshot_states")
