"""Clear the ties' signatures and weights, whose features have changed. The lists stay up until the next rebuild"""

import sqlalchemy as sa
from alembic import op

revision = "app_0012"
down_revision = "app_0011"


def upgrade() -> None:
    op.execute(sa.table("tie_lists", sa.column("signature", sa.LargeBinary)).update().values(signature=b""))
    # No input has this version, so the next run is a full rebuild. It is due at once.
    op.execute("UPDATE tie_generations SET weights = NULL, input_version = -1")
    op.execute("UPDATE jobs SET run_at = 0 WHERE id = 'ties' AND status = 'queued'")


def downgrade() -> None:
    op.execute("DELETE FROM tie_lists")
    op.execute("UPDATE tie_generations SET weights = NULL, computed_at = NULL")
