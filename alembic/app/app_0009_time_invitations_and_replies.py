"""Time invitations, replies and reports, so that waves can learn from them"""

import sqlalchemy as sa
from alembic import op

revision = "app_0009"
down_revision = "app_0008"


def upgrade() -> None:
    op.add_column("invitations", sa.Column("sent_at", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("invitations", sa.Column("answered_at", sa.BigInteger(), nullable=True))
    op.add_column("invitations", sa.Column("eagerness", sa.Double(), nullable=False, server_default="1"))
    op.add_column("reports", sa.Column("saved_at", sa.BigInteger(), nullable=True))
    op.create_index(op.f("ix_attendance_at"), "attendance", ["at"])


def downgrade() -> None:
    op.drop_index(op.f("ix_attendance_at"), "attendance")
    op.drop_column("reports", "saved_at")
    op.drop_column("invitations", "eagerness")
    op.drop_column("invitations", "answered_at")
    op.drop_column("invitations", "sent_at")
