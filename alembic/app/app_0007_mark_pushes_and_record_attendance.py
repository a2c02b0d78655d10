"""Mark each change with its push, remind guests, and record attendance"""

import sqlalchemy as sa
from alembic import op

revision = "app_0007"
down_revision = "app_0006"

_MARK_VISIBLE = """
    UPDATE changes SET push = 'visible'
    WHERE invitation_id IS NULL OR kind != 'invitation.created' AND invitation_id IN (
        SELECT id FROM invitations WHERE status = 'declined' OR status != 'pending' AND turn IS NOT NULL
    )
"""
# Of each member's other entries the newest, so that a reader who is behind still wakes them once.
_MARK_WAKES = """
    UPDATE changes SET push = 'wake' WHERE id IN (SELECT max(id) FROM changes WHERE push = 'none' GROUP BY member)
"""


def _new_event_columns() -> list[sa.Column]:
    return [
        sa.Column("remind_hours_before", sa.Integer(), server_default="24", nullable=False),
        sa.Column("reminded_of_start", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("is_attendance_recorded", sa.Boolean(), server_default=sa.false(), nullable=False),
    ]


def upgrade() -> None:
    op.add_column("changes", sa.Column("push", sa.Text(), server_default="none", nullable=False))
    op.execute(_MARK_VISIBLE)
    op.execute(_MARK_WAKES)

    for column in _new_event_columns():
        op.add_column("events", column)
    op.create_index(op.f("ix_events_starts_at"), "events", ["starts_at"])
    op.create_index(op.f("ix_events_is_attendance_recorded_ends_at"), "events", ["is_attendance_recorded", "ends_at"])

    op.add_column("attendance", sa.Column("received_day", sa.Integer(), server_default="0", nullable=False))
    op.create_table(
        "deleted_attendance",
        sa.Column("member", sa.BigInteger(), nullable=False),
        sa.Column("event_hash", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["member"], ["users.member"], name=op.f("fk_deleted_attendance_member"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("member", "event_hash", name=op.f("pk_deleted_attendance")),
        sqlite_with_rowid=False,
    )


def downgrade() -> None:
    op.drop_table("deleted_attendance")
    op.drop_column("attendance", "received_day")
    op.drop_index(op.f("ix_events_is_attendance_recorded_ends_at"), "events")
    op.drop_index(op.f("ix_events_starts_at"), "events")
    for column in _new_event_columns():
        op.drop_column("events", column.name)
    op.execute("DELETE FROM changes WHERE kind = 'event.reminder'")
    op.drop_column("changes", "push")
