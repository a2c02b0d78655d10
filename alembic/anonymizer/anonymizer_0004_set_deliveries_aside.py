"""Set deliveries aside, and recognise a repeated batch of fixes"""

import sqlalchemy as sa
from alembic import op

revision = "anonymizer_0004"
down_revision = "anonymizer_0003"


def upgrade() -> None:
    op.add_column("outbox", sa.Column("set_aside_at", sa.BigInteger))
    op.add_column("outbox", sa.Column("refused_with", sa.Integer))
    op.add_column("outbox", sa.Column("retry_at", sa.BigInteger))
    op.add_column("fix_batches", sa.Column("fingerprint", sa.BigInteger))
    op.create_index("ix_fix_batches_person_fingerprint", "fix_batches", ["person", "fingerprint"], unique=True)
    op.drop_index("ix_fix_batches_person", "fix_batches")


def downgrade() -> None:
    op.create_index("ix_fix_batches_person", "fix_batches", ["person"])
    op.drop_index("ix_fix_batches_person_fingerprint", "fix_batches")
    op.drop_column("fix_batches", "fingerprint")
    op.drop_column("outbox", "retry_at")
    op.drop_column("outbox", "refused_with")
    op.drop_column("outbox", "set_aside_at")
