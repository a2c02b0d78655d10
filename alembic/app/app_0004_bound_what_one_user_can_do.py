"""Bound what one user can do"""

import sqlalchemy as sa
from alembic import op

revision = "app_0004"
down_revision = "app_0003"


def upgrade() -> None:
    op.create_table(
        "quota_counts",
        sa.Column("member", sa.BigInteger(), nullable=False),
        sa.Column("quota", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("resets_at", sa.BigInteger(), nullable=False),
        sa.Column("remaining", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["member"], ["users.member"], name=op.f("fk_quota_counts_member"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("member", "quota", "subject", "resets_at", name=op.f("pk_quota_counts")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "feed_gaps",
        sa.Column("first_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("last_id", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("first_id", name=op.f("pk_feed_gaps")),
    )
    op.add_column("events", sa.Column("wave_failures", sa.Integer(), server_default="0", nullable=False))
    op.add_column("invitations", sa.Column("week", sa.Integer(), server_default="0", nullable=False))


def downgrade() -> None:
    op.drop_column("invitations", "week")
    op.drop_column("events", "wave_failures")
    op.drop_table("feed_gaps")
    op.drop_table("quota_counts")
