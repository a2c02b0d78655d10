"""Give tables and columns plain names

SQLite cannot rename a constraint, so a renamed table is made anew and its rows are copied. No foreign key points at
any of the four, and none has a sequence. Columns are renamed in place: making `users` anew would cascade.
"""

import sqlalchemy as sa
from alembic import op

revision = "app_0003"
down_revision = "app_0002"


def _member_foreign_key(table: str, column: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([column], ["users.member"], name=op.f(f"fk_{table}_{column}"), ondelete="CASCADE")


def _create_invitation_stats(name: str) -> None:
    op.create_table(
        name,
        sa.Column("member", sa.BigInteger(), nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.Column("week", sa.Integer(), nullable=False),
        sa.Column("invited_that_week", sa.Integer(), nullable=False),
        sa.Column("thousandths_shown", sa.BigInteger(), nullable=False),
        sa.Column("accepted", sa.Integer(), nullable=False),
        _member_foreign_key(name, "member"),
        sa.PrimaryKeyConstraint("member", name=op.f(f"pk_{name}")),
    )
    op.create_index(op.f(f"ix_{name}_revision"), name, ["revision"])


def _create_member_revisions(name: str) -> None:
    op.create_table(
        name,
        sa.Column("member", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("revision", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("member", name=op.f(f"pk_{name}")),
    )
    op.create_index(op.f(f"ix_{name}_revision"), name, ["revision"])


def _create_erased_pseudonyms(name: str) -> None:
    op.create_table(
        name,
        sa.Column("hash", sa.Text(), nullable=False),
        sa.Column("is_pending", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("hash", name=op.f(f"pk_{name}")),
    )
    op.create_index(op.f(f"ix_{name}_is_pending"), name, ["is_pending"])


def _create_blocks_and_dismissals(name: str) -> None:
    op.create_table(
        name,
        sa.Column("member", sa.BigInteger(), nullable=False),
        sa.Column("other", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        _member_foreign_key(name, "member"),
        _member_foreign_key(name, "other"),
        sa.PrimaryKeyConstraint("member", "other", "kind", name=op.f(f"pk_{name}")),
    )
    op.create_index(op.f(f"ix_{name}_other"), name, ["other"])


# The old name, the new name, and what makes the table under either.
_TABLES = [
    ("standings", "invitation_stats", _create_invitation_stats),
    ("touched", "member_revisions", _create_member_revisions),
    ("tombstones", "erased_pseudonyms", _create_erased_pseudonyms),
    ("avoidances", "blocks_and_dismissals", _create_blocks_and_dismissals),
]

# The table, the old name and the new name.
_COLUMNS = [
    ("users", "parted_in", "friend_lost_in_generation"),
    ("users", "visits_deleted_in", "visits_deleted_in_generation"),
    ("tie_generations", "basis", "input_version"),
    ("tie_generations", "refreshed", "refreshed_members"),
    ("tie_backlog", "changes", "change_count"),
]


def _move_rows(source: str, target: str) -> None:
    """The two have the same columns in the same order."""
    op.execute(f"INSERT INTO {target} SELECT * FROM {source}")
    op.drop_table(source)


def upgrade() -> None:
    for old, new, create in _TABLES:
        create(new)
        _move_rows(old, new)
    for table, old, new in _COLUMNS:
        op.alter_column(table, old, new_column_name=new)


def downgrade() -> None:
    for table, old, new in _COLUMNS:
        op.alter_column(table, new, new_column_name=old)
    for old, new, create in _TABLES:
        create(old)
        _move_rows(new, old)
