"""Scope events by community, and let one outlast its organizer

SQLite changes a column only by making its table anew, and dropping `events` deletes the invitations. So they are put
aside meanwhile, and the table's sequence is carried over.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa
from alembic import op

revision = "app_0005"
down_revision = "app_0004"


def _member_foreign_key(table: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(["member"], ["users.member"], name=op.f(f"fk_{table}_member"), ondelete="CASCADE")


@contextmanager
def _keeping_invitations() -> Iterator[None]:
    if op.get_bind().dialect.name != "sqlite":
        yield
        return
    op.execute("CREATE TABLE invitations_aside AS SELECT * FROM invitations")
    op.execute("CREATE TABLE sequence_aside AS SELECT * FROM sqlite_sequence WHERE name = 'events'")
    op.execute("DELETE FROM invitations")
    yield
    op.execute("INSERT INTO invitations SELECT * FROM invitations_aside")
    op.execute("DELETE FROM sqlite_sequence WHERE name = 'events'")
    op.execute("INSERT INTO sqlite_sequence SELECT * FROM sequence_aside")
    op.drop_table("invitations_aside")
    op.drop_table("sequence_aside")


def _change_organizer(*, nullable: bool, ondelete: str) -> None:
    with _keeping_invitations(), op.batch_alter_table("events", table_kwargs={"sqlite_autoincrement": True}) as events:
        events.alter_column("organizer", existing_type=sa.BigInteger(), nullable=nullable)
        events.drop_constraint(op.f("fk_events_organizer"), type_="foreignkey")
        events.create_foreign_key(op.f("fk_events_organizer"), "users", ["organizer"], ["member"], ondelete=ondelete)


def _new_event_columns() -> list[sa.Column]:
    return [
        sa.Column("community", sa.Text()),
        sa.Column("audience", sa.Text(), server_default="invited", nullable=False),
        sa.Column("within_km", sa.Double()),
        sa.Column("description", sa.Text()),
        sa.Column("details", sa.Text()),
        sa.Column("series_id", sa.Text()),
        sa.Column("opens_at", sa.BigInteger(), server_default="0", nullable=False),
    ]


def upgrade() -> None:
    op.create_table(
        "memberships",
        sa.Column("community", sa.Text(), nullable=False),
        sa.Column("member", sa.BigInteger(), nullable=False),
        sa.Column("is_host", sa.Boolean(), nullable=False),
        sa.Column("is_listed", sa.Boolean(), nullable=False),
        _member_foreign_key("memberships"),
        sa.PrimaryKeyConstraint("community", "member", name=op.f("pk_memberships")),
        sqlite_with_rowid=False,
    )
    op.create_index(op.f("ix_memberships_member"), "memberships", ["member"])
    op.execute("INSERT INTO memberships SELECT community, member, false, false FROM users WHERE community IS NOT NULL")

    _change_organizer(nullable=True, ondelete="SET NULL")
    for column in _new_event_columns():
        op.add_column("events", column)
    op.create_index(op.f("ix_events_community_respond_by"), "events", ["community", "respond_by"])
    op.create_index(op.f("ix_events_series_id"), "events", ["series_id"])
    op.add_column("invitations", sa.Column("if_friends", sa.Boolean(), server_default=sa.false(), nullable=False))

    op.create_table(
        "cohosts",
        sa.Column("event", sa.BigInteger(), nullable=False),
        sa.Column("member", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["event"], ["events.number"], name=op.f("fk_cohosts_event"), ondelete="CASCADE"),
        _member_foreign_key("cohosts"),
        sa.PrimaryKeyConstraint("event", "member", name=op.f("pk_cohosts")),
        sqlite_with_rowid=False,
    )
    op.create_index(op.f("ix_cohosts_member"), "cohosts", ["member"])

    op.create_table(
        "attendance",
        sa.Column("is_imported", sa.Boolean(), nullable=False),
        sa.Column("event_id", sa.Text(), nullable=False),
        sa.Column("member", sa.BigInteger(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("came", sa.Boolean(), nullable=False),
        _member_foreign_key("attendance"),
        sa.PrimaryKeyConstraint("is_imported", "event_id", "member", name=op.f("pk_attendance")),
        sqlite_with_rowid=False,
    )
    op.create_index(op.f("ix_attendance_member"), "attendance", ["member"])


def downgrade() -> None:
    op.drop_table("attendance")
    op.drop_table("cohosts")
    op.drop_column("invitations", "if_friends")
    op.drop_index(op.f("ix_events_series_id"), "events")
    op.drop_index(op.f("ix_events_community_respond_by"), "events")
    for column in _new_event_columns():
        op.drop_column("events", column.name)
    op.execute("DELETE FROM events WHERE organizer IS NULL")
    _change_organizer(nullable=False, ondelete="CASCADE")
    op.drop_table("memberships")
