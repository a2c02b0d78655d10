"""Keep what was deleted deleted"""

import sqlalchemy as sa
from alembic import op

revision = "app_0002"
down_revision = "app_0001"


def upgrade() -> None:
    op.create_table(
        "journal_entries",
        sa.Column("id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_journal_entries")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "journal_files",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("folder", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_journal_files")),
    )
    op.create_table(
        "deleted_ranges",
        sa.Column("member", sa.BigInteger(), nullable=False),
        sa.Column("since", sa.BigInteger(), nullable=False),
        sa.Column("until", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(
            ["member"], ["users.member"], name=op.f("fk_deleted_ranges_member"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("member", "since", name=op.f("pk_deleted_ranges")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "console_sessions",
        sa.Column("token_hash", sa.Text(), nullable=False),
        sa.Column("key_hash", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("token_hash", name=op.f("pk_console_sessions")),
    )
    op.create_table(
        "snapshot_states",
        sa.Column("snapshot_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["snapshot_id"], ["snapshots.id"], name=op.f("fk_snapshot_states_snapshot_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("snapshot_id", name=op.f("pk_snapshot_states")),
    )
    op.add_column("users", sa.Column("visits_deleted_in", sa.BigInteger(), server_default="0", nullable=False))


def downgrade() -> None:
    op.drop_column("users", "visits_deleted_in")

    op.drop_table("snapshot_states")
    op.drop_table("console_sessions")
    op.drop_table("deleted_ranges")
    op.drop_table("journal_files")
    op.drop_table("journal_entries")
