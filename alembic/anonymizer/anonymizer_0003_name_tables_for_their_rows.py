"""Name tables for their rows

Indexes, constraints and sequences are renamed with their tables, so that each still has its conventional name.
"""

from typing import NamedTuple

from alembic import op

revision = "anonymizer_0003"
down_revision = "anonymizer_0002"


class Table(NamedTuple):
    old_name: str
    new_name: str
    primary_key: list[str]
    indexed_columns: list[str]
    sqlite_with_rowid: bool = True


TABLES = [
    Table("tallies", "outcome_counts", primary_key=["person", "outcome", "reason"], indexed_columns=[]),
    Table("stays", "unsealed_stays", primary_key=["id"], indexed_columns=["cell", "due_at", "expires_at", "person"]),
    Table(
        "marks",
        "unsealed_fingerprints",
        primary_key=["person", "begins"],
        indexed_columns=["expires_at"],
        sqlite_with_rowid=False,
    ),
    Table(
        "spans",
        "unsealed_read_ranges",
        primary_key=["person", "begins"],
        indexed_columns=["expires_at"],
        sqlite_with_rowid=False,
    ),
]


def upgrade() -> None:
    for table in TABLES:
        _rename_table(table, table.old_name, table.new_name)
    _rename_column_of_waiting_stays("cell", "area_week")


def downgrade() -> None:
    _rename_column_of_waiting_stays("area_week", "cell")
    for table in TABLES:
        _rename_table(table, table.new_name, table.old_name)


def _rename_column_of_waiting_stays(old: str, new: str) -> None:
    op.drop_index(f"ix_waiting_stays_{old}", "waiting_stays")
    op.alter_column("waiting_stays", old, new_column_name=new)
    op.create_index(f"ix_waiting_stays_{new}", "waiting_stays", [new])


def _rename_table(table: Table, old: str, new: str) -> None:
    for column in table.indexed_columns:
        op.drop_index(f"ix_{old}_{column}", old)
    op.rename_table(old, new)
    if op.get_bind().dialect.name == "postgresql":
        op.execute(f"ALTER TABLE {new} RENAME CONSTRAINT pk_{old} TO pk_{new}")
        op.execute(f"ALTER TABLE {new} RENAME CONSTRAINT fk_{old}_person TO fk_{new}_person")
        if table.primary_key == ["id"]:
            op.execute(f"ALTER SEQUENCE {old}_id_seq RENAME TO {new}_id_seq")
    else:
        # SQLite cannot rename a constraint, so the table is rebuilt.
        with op.batch_alter_table(new, table_kwargs={"sqlite_with_rowid": table.sqlite_with_rowid}) as batch:
            batch.drop_constraint(f"pk_{old}", type_="primary")
            batch.drop_constraint(f"fk_{old}_person", type_="foreignkey")
            batch.create_primary_key(f"pk_{new}", table.primary_key)
            batch.create_foreign_key(f"fk_{new}_person", "people", ["person"], ["id"], ondelete="CASCADE")
    for column in table.indexed_columns:
        op.create_index(f"ix_{new}_{column}", new, [column])
