"""Note which occurrences hold seats for newcomers, and which have new regulars to ask"""

import sqlalchemy as sa
from alembic import op

revision = "app_0010"
down_revision = "app_0009"


def upgrade() -> None:
    op.add_column("events", sa.Column("seats_held_until", sa.BigInteger(), nullable=True))
    op.add_column("events", sa.Column("has_new_regulars", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_index(op.f("ix_events_seats_held_until"), "events", ["seats_held_until"])
    op.create_index(op.f("ix_events_has_new_regulars"), "events", ["has_new_regulars"])


def downgrade() -> None:
    op.drop_index(op.f("ix_events_has_new_regulars"), "events")
    op.drop_index(op.f("ix_events_seats_held_until"), "events")
    op.drop_column("events", "has_new_regulars")
    op.drop_column("events", "seats_held_until")
