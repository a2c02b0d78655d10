"""Remember who was removed from a community"""

import sqlalchemy as sa
from alembic import op

revision = "app_0006"
down_revision = "app_0005"


def upgrade() -> None:
    op.create_table(
        "community_removals",
        sa.Column("member", sa.BigInteger(), nullable=False),
        sa.Column("community", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["member"], ["users.member"], name=op.f("fk_community_removals_member"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("member", "community", name=op.f("pk_community_removals")),
        sqlite_with_rowid=False,
    )


def downgrade() -> None:
    op.drop_table("community_removals")
