"""The journal: files beside the database that list what a restore must not undo, such as erasures and revocations.

An entry is written to the file, and its id to the database, in the transaction that makes the change. So the entries
whose ids a backup lacks are exactly those made after it. The files outlive the database, and name nobody: they hold
hashes, numbers and times.
"""

import os
import secrets
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, ValidationError

from hereabouts_infra.db.database import sqlite_file
from hereabouts_infra.db.inserts import insert_columns, upsert
from hereabouts_infra.runtime.folders import state_folder
from hereabouts_infra.runtime.tables import journal_entries, journal_files, keys
from hereabouts_infra.runtime.tokens import digest
from hereabouts_infra.setup_error import SetupError

_ID_BYTES = 12
_NAME_DIGITS = 12


class Entry(BaseModel):
    id: str
    at: int
    kind: str
    details: dict[str, Any]

    def unknown(self) -> SetupError:
        return SetupError(f"the journal has an entry of the kind {self.kind!r}, from a newer release")


@dataclass(frozen=True)
class Reading:
    entries: list[Entry]
    """Those that the database lacks, oldest first."""
    missing_files: list[str]
    damaged_lines: int


def folder_setting(party: str) -> str:
    return f"HEREABOUTS_{party.upper()}_JOURNAL_FOLDER"


class Journal:
    def __init__(self, party: str, database_url: str, folder: Path | None) -> None:
        """With no folder named it lies beside an SQLite database, or for PostgreSQL in the user's state folder."""
        if folder is None:
            database_file = sqlite_file(database_url)
            folder = database_file.parent if database_file else state_folder(folder_setting(party))
        self._party = party
        self._folder = folder.absolute()
        self._known_file: Path | None = None

    def require_writable(self) -> None:
        with suppress(OSError):  # reported below
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (self._folder.is_dir() and os.access(self._folder, os.W_OK)):
            setting = folder_setting(self._party)
            raise SetupError(f"{setting}: cannot write to {self._folder}; name a folder that outlasts the database")

    def open(self, connection: sa.Connection) -> Path:
        """Find or make this folder's file, and name it in the database."""
        if self._known_file is None or not self._known_file.exists():
            self.require_writable()
            prefix = self._prefixes(connection)[0]
            fresh = self._folder / f"{prefix}{secrets.token_hex(4)}.jsonl"
            self._known_file = min(self._folder.glob(f"{prefix}*.jsonl"), default=fresh)
            self._known_file.touch(mode=0o600)
            _sync_folder(self._folder)
        row = {"name": self._known_file.name, "folder": str(self._folder)}
        if not connection.execute(sa.select(journal_files).filter_by(**row)).first():
            upsert(connection, journal_files, **row)
        return self._known_file

    def record(self, connection: sa.Connection, now: int, kind: str, **details: object) -> None:
        """Call it once the change is sure to be made. If the commit then fails, a restore makes the change anyway."""
        entry = Entry(id=secrets.token_hex(_ID_BYTES), at=now, kind=kind, details=details)
        path = self.open(connection)
        mark_applied(connection, [entry])
        with path.open("ab", buffering=0) as file:
            # One write, so that processes do not interleave. The first line break ends a line that a crash cut short.
            line = b"\n" + entry.model_dump_json().encode() + b"\n"
            if file.write(line) != len(line):
                raise OSError(f"the disk that holds {path} is full")
            os.fsync(file.fileno())

    def read_since(self, backup: sa.Connection, more_folders: Iterable[Path] = ()) -> Reading:
        """What was recorded after a backup: in this folder, in those that the backup names, and in any others."""
        expected = backup.execute(sa.select(journal_files)).all()
        folders = {self._folder, *more_folders, *(Path(row.folder) for row in expected)}
        prefixes = self._prefixes(backup)
        files = sorted({file for folder in folders for prefix in prefixes for file in folder.glob(f"{prefix}*.jsonl")})
        entries, damaged_lines = _read_entries(files)
        applied = set(backup.scalars(sa.select(journal_entries.c.id)))
        later = sorted((entry for entry in entries if entry.id not in applied), key=lambda entry: entry.at)
        found = {file.name for file in files}
        missing = [str(Path(row.folder, row.name)) for row in expected if row.name not in found]
        return Reading(later, missing, damaged_lines)

    def _prefixes(self, connection: sa.Connection) -> list[str]:
        """How this deployment's files may be named, the usual way first.

        A deployment is known by its oldest key, whose row is never deleted and so is in every backup, however old.
        """
        rows = connection.execute(sa.select(keys.c.hash, keys.c.created_at).order_by(keys.c.created_at, keys.c.hash))
        deployments = [digest(f"{row.hash} {row.created_at}")[:_NAME_DIGITS] for row in rows]
        return [f"{self._party}-journal-{each}-" for each in deployments or ["unstarted"]]


def mark_applied(connection: sa.Connection, entries: Sequence[Entry]) -> None:
    insert_columns(connection, journal_entries, {"id": [entry.id for entry in entries]})


def _read_entries(files: Iterable[Path]) -> tuple[list[Entry], int]:
    """Each entry once, though a file may have been copied, and the number of lines that hold none."""
    by_id = {}
    damaged_lines = 0
    for file in files:
        with file.open("rb") as lines:
            for line in filter(bytes.strip, lines):
                try:
                    entry = Entry.model_validate_json(line)
                    by_id[entry.id] = entry
                except ValidationError:
                    damaged_lines += 1
    return list(by_id.values()), damaged_lines


def _sync_folder(folder: Path) -> None:
    """Make a new file's name as durable as its content. Windows has no need, and cannot open a folder."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
