"""Seal waiting stays

A migration has no secret, so the rows of `stays`, `marks` and `spans` are sealed when the anonymizer next starts.
The downgrade cannot open what is sealed, and drops it.
"""

import sqlalchemy as sa
from alembic import op

revision = "anonymizer_0002"
down_revision = "anonymizer_0001"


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
        "protected_places",
        sa.Column("area", sa.BigInteger(), nullable=False),
        sa.Column("layer", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("outline", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("area", "layer", "number", name=op.f("pk_protected_places")),
    )
    op.create_table(
        "server_state",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_server_state")),
    )
    op.create_table(
        "sealed_records",
        sa.Column("person", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("period", sa.Integer(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["person"], ["people.id"], name=op.f("fk_sealed_records_person"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("person", "kind", "period", name=op.f("pk_sealed_records")),
    )
    with op.batch_alter_table("sealed_records", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_sealed_records_expires_at"), ["expires_at"], unique=False)

    op.create_table(
        "waiting_stays",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("person", sa.BigInteger(), nullable=False),
        sa.Column("cell", sa.BigInteger(), nullable=False),
        sa.Column("is_new", sa.Boolean(), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["person"], ["people.id"], name=op.f("fk_waiting_stays_person"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_waiting_stays")),
    )
    with op.batch_alter_table("waiting_stays", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_waiting_stays_cell"), ["cell"], unique=False)
        batch_op.create_index(batch_op.f("ix_waiting_stays_person"), ["person"], unique=False)

    op.add_column("outbox", sa.Column("is_sealed", sa.Boolean(), server_default=sa.false(), nullable=False))
    op.execute("DELETE FROM jobs WHERE kind = 'compact'")


def downgrade() -> None:
    op.execute("DELETE FROM outbox WHERE is_sealed")
    op.drop_column("outbox", "is_sealed")

    with op.batch_alter_table("waiting_stays", schema=None) as batch_op:
        batch_op.drop_index(batch_op.f("ix_waiting_stays_person"))
        batch_op.drop_index(batch_op.f("ix_waiting_stays_cell"))

    op.drop_table("waiting_stays")
    with op.batch_alter_table("sealed_records", schema=None) as batch_op:
        batch_op.drop_index(batch_op.f("ix_sealed_records_expires_at"))

    op.drop_table("sealed_records")
    op.drop_table("server_state")
    op.drop_table("protected_places")
    op.drop_table("journal_files")
    op.drop_table("journal_entries")
