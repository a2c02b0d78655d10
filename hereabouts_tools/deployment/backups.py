"""A backup is one SQLite file, whichever database it came from, so it also moves a deployment between the two."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from urllib.parse import quote

import sqlalchemy as sa

from hereabouts_infra.db import migrations
from hereabouts_infra.db.database import Database
from hereabouts_infra.db.inserts import insert_columns
from hereabouts_infra.db.queries import fetch_columns
from hereabouts_infra.runtime import keys
from hereabouts_infra.runtime.journal import Entry, Journal, Reading, mark_applied
from hereabouts_infra.runtime.tables import journal_files
from hereabouts_tools.files.atomic import replacing
from hereabouts_tools.terminal import Failure

_ROWS_AT_ONCE = 5000
_LEFT_OUT = {
    # A backup would keep positions past their retention, and a restore would release them a second time.
    *("unsealed_stays", "waiting_stays", "fix_batches"),
    # These are worked out again.
    *("jobs", "rate_counts", "server_state", "tie_backlog", "tie_generations", "tie_lists"),
    "console_sessions",  # a restore would bring back those that were signed out since
}


class Restored(NamedTuple):
    rows: int
    journal: Reading


def back_up(party: str, source: Database, out: Path) -> dict[str, int]:
    with replacing(out) as draft:
        draft.chmod(0o600)
        with closing(_opened(draft)) as target:
            migrations.migrate(target, party)
            with source.snapshot() as reading, target.write() as writing:
                counts = _copy(_tables(party), reading, writing)
                if party == "anonymizer":
                    _count_as_dropped(reading, writing)
    return counts


def restore(
    party: str,
    backup: Path,
    target: Database,
    journal: Journal,
    more_journal_folders: Sequence[Path] = (),
    *,
    ignore_missing_journal: bool = False,
) -> Restored:
    """Fill an empty database, all or nothing, and do again what the journal says was taken back since.

    An older release's backup is migrated on the way.
    """
    with TemporaryDirectory() as folder, closing(_opened(Path(shutil.copy(backup, folder)))) as source:
        with source.read() as reading:
            if not sa.inspect(reading).has_table("alembic_version"):
                raise Failure(f"{backup.name} is not a backup")
        migrations.migrate(source, party)
        migrations.migrate(target, party)
        with source.snapshot() as reading, target.write(alone=True) as writing:
            for table in _tables(party):
                if writing.execute(sa.select(table).limit(1)).first():
                    raise Failure(f"the {party}'s database already has {table.name}; restore into an empty one")
            since = journal.read_since(reading, more_journal_folders)
            if since.missing_files and not ignore_missing_journal:
                raise Failure(
                    f"the journal {since.missing_files[0]} is not here, so whatever was erased after this backup would "
                    "come back; name its folder with --journal, or if it is lost add --ignore-missing-journal"
                )
            # The backup names the journal's files for this restore to read. Each process then names its own.
            tables = [table for table in _tables(party) if table.name != journal_files.name]
            rows = sum(_copy(tables, reading, writing).values())
            _reapply(party, writing, since.entries)
    target.scrub()
    return Restored(rows, since)


def _reapply(party: str, connection: sa.Connection, entries: Sequence[Entry]) -> None:
    restoring = import_module(f"{party}.restoring")
    for entry in entries:
        if entry.kind == keys.REVOKED:
            keys.revoke(connection, entry.facts["key_id"], entry.at)
        else:
            restoring.reapply(connection, entry)
    mark_applied(connection, entries)
    restoring.finish(connection)


def _opened(path: Path) -> Database:
    return Database(f"sqlite:///{quote(str(path))}")


def _tables(party: str) -> list[sa.Table]:
    return [table for table in import_module(f"{party}.tables").metadata.sorted_tables if table.name not in _LEFT_OUT]


def _copy(tables: Sequence[sa.Table], reading: sa.Connection, writing: sa.Connection) -> dict[str, int]:
    counts = {}
    for table in tables:
        counts[table.name] = 0
        for rows in _in_order(reading, table):
            insert_columns(writing, table, dict(zip(table.c.keys(), map(list, zip(*rows, strict=True)), strict=True)))
            counts[table.name] += len(rows)
        if writing.dialect.name == "postgresql" and (number := table.autoincrement_column) is not None:
            sequence = sa.func.pg_get_serial_sequence(table.name, number.name)
            writing.execute(sa.select(sa.func.setval(sequence, sa.func.max(number))))
    return counts


def _in_order(reading: sa.Connection, table: sa.Table) -> Iterator[Sequence[Any]]:
    """A page at a time by primary key, so that no table is held whole. JSON comes as its text."""
    columns = (sa.cast(each, sa.Text) if isinstance(each.type, sa.JSON) else each for each in table.c)
    key, query = list(table.primary_key), sa.select(*columns).order_by(*table.primary_key).limit(_ROWS_AT_ONCE)
    rows = reading.execute(query).all()
    while rows:
        yield rows
        last = sa.tuple_(*(sa.literal(rows[-1]._mapping[column], column.type) for column in key))
        rows = reading.execute(query.where(sa.tuple_(*key) > last)).all()


def _count_as_dropped(reading: sa.Connection, writing: sa.Connection) -> None:
    """After a restore, a person's status still accounts for every stay."""
    from anonymizer import outcomes
    from anonymizer.tables import unsealed_stays, waiting_stays

    for table in (unsealed_stays, waiting_stays):
        owners = fetch_columns(reading, sa.select(table.c.person))[0]
        outcomes.add_for_people(writing, owners, "dropped", "not_in_the_backup")
