"""The tables that both servers' databases have."""

import sqlalchemy as sa

from hereabouts_infra.db.database import new_metadata

_metadata = new_metadata()

jobs = sa.Table(
    "jobs",
    _metadata,
    sa.Column("id", sa.Text, primary_key=True),  # a scheduled job has one lasting row, named after its kind
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),  # queued, running, done or failed
    sa.Column("arguments", sa.JSON, nullable=False),
    sa.Column("run_at", sa.BigInteger),  # when it can next be claimed; while it runs, the end of its lease
    sa.Column("lease", sa.Text),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("finished_at", sa.BigInteger),
    sa.Column("result", sa.JSON),
    sa.Column("error", sa.Text),
    sa.Index(None, "kind", "run_at"),
)

keys = sa.Table(
    "keys",
    _metadata,
    sa.Column("hash", sa.Text, primary_key=True),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("created_at", sa.BigInteger, nullable=False),
    # A revoked key keeps its row, so that a replica whose settings still name it cannot bring it back.
    sa.Column("revoked_at", sa.BigInteger),
)

# The ids of the journal's entries whose changes this database holds.
journal_entries = sa.Table(
    "journal_entries", _metadata, sa.Column("id", sa.Text, primary_key=True), sqlite_with_rowid=False
)

# Every file that a process has opened, so that a restore can tell when one is missing.
journal_files = sa.Table(
    "journal_files",
    _metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("folder", sa.Text, nullable=False),
)

rate_counts = sa.Table(
    "rate_counts",
    _metadata,
    sa.Column("minute", sa.BigInteger, primary_key=True),
    sa.Column("caller", sa.Text, primary_key=True),
    sa.Column("count", sa.BigInteger, nullable=False),
)


def add_shared_tables(metadata: sa.MetaData) -> None:
    for table in _metadata.tables.values():
        table.to_metadata(metadata)
