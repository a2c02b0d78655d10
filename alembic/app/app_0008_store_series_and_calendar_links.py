"""Store series, those named for an event, and calendar links"""

import sqlalchemy as sa
from alembic import op

revision = "app_0008"
down_revision = "app_0007"


def _member_foreign_key(table: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(["member"], ["users.member"], name=op.f(f"fk_{table}_member"), ondelete="CASCADE")


def upgrade() -> None:
    op.add_column("events", sa.Column("repeat", sa.Text()))
    op.create_table(
        "series",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("pattern", sa.Text(), nullable=False),
        sa.Column("until_day", sa.Integer()),
        sa.Column("remaining", sa.Integer()),
        sa.Column("last_day", sa.Integer(), nullable=False),
        sa.Column("start_offset", sa.BigInteger(), nullable=False),
        sa.Column("opens_ahead", sa.BigInteger(), nullable=False),
        sa.Column("has_more", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_series")),
    )
    op.create_table(
        "named_invitees",
        sa.Column("event", sa.BigInteger(), nullable=False),
        sa.Column("member", sa.BigInteger(), nullable=False),
        sa.Column("needs_friendship", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["event"], ["events.number"], name=op.f("fk_named_invitees_event"), ondelete="CASCADE"),
        _member_foreign_key("named_invitees"),
        sa.PrimaryKeyConstraint("event", "member", name=op.f("pk_named_invitees")),
        sqlite_with_rowid=False,
    )
    op.create_index(op.f("ix_named_invitees_member"), "named_invitees", ["member"])
    op.create_table(
        "calendar_links",
        sa.Column("member", sa.BigInteger(), nullable=False),
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        _member_foreign_key("calendar_links"),
        sa.PrimaryKeyConstraint("member", name=op.f("pk_calendar_links")),
        sa.UniqueConstraint("hash", name=op.f("uq_calendar_links_hash")),
        sqlite_with_rowid=False,
    )


def downgrade() -> None:
    op.drop_table("calendar_links")
    op.drop_table("named_invitees")
    op.drop_table("series")
    op.drop_column("events", "repeat")
