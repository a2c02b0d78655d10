"""Drop the note of when a user last lost a friend: mutual friends are counted at each read"""

import sqlalchemy as sa
from alembic import op

revision = "app_0011"
down_revision = "app_0010"


def upgrade() -> None:
    op.drop_column("users", "friend_lost_in_generation")


def downgrade() -> None:
    op.add_column("users", sa.Column("friend_lost_in_generation", sa.BigInteger(), nullable=False, server_default="0"))
