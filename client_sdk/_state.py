"""The device's one private file. It is an SQLite database, so a crash leaves the last whole change."""

import json
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from client_sdk._errors import StateError

FORMAT = 1
_APPLICATION_ID = 0x48455245
_TABLES = (
    "CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE queue (id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT, count INTEGER, items TEXT)",
)


class State:
    def __init__(self, path: Path) -> None:
        self.path, self._in_use = path, threading.RLock()
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
            self._database = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
        except (OSError, sqlite3.Error) as error:
            raise StateError(f"cannot open {path}: {error}") from None
        try:
            self._prepare()
        except StateError:
            self.close()
            raise

    def _prepare(self) -> None:
        self.run("PRAGMA secure_delete = ON")
        with self.changing():
            found = self.run("SELECT * FROM pragma_application_id, pragma_user_version")[0]
            if not self.run("SELECT 1 FROM sqlite_master"):
                for statement in (
                    *_TABLES,
                    f"PRAGMA application_id = {_APPLICATION_ID}",
                    f"PRAGMA user_version = {FORMAT}",
                ):
                    self.run(statement)
            elif found[0] != _APPLICATION_ID:
                raise StateError(f"{self.path} is not a Hereabouts state file")
            elif found[1] > FORMAT:
                raise StateError(f"{self.path} was written by a newer release; upgrade the SDK")
        self.path.chmod(0o600)

    def run(self, statement: str, *values: object) -> list[Any]:
        try:
            with self._in_use:
                return self._database.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise StateError(f"cannot use {self.path}: {error}") from None

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Make the changes inside all or nothing, and keep other threads and processes out meanwhile."""
        with self._in_use:
            self.run("BEGIN IMMEDIATE")
            try:
                yield
                self.run("COMMIT")
            except BaseException:
                self._database.rollback()
                raise

    def get(self, name: str, default: Any = None) -> Any:
        rows = self.run("SELECT value FROM facts WHERE name = ?", name)
        return json.loads(rows[0][0]) if rows else default

    def put(self, name: str, value: object) -> None:
        self.run("INSERT OR REPLACE INTO facts VALUES (?, ?)", name, to_json(value).decode())

    def drop(self, name: str) -> None:
        self.run("DELETE FROM facts WHERE name = ?", name)

    def close(self) -> None:
        self._database.close()
