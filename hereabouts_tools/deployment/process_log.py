"""A child process's output, copied to a log file that is rotated."""

import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

FILE_BYTES = 10 << 20  # some 50,000 requests
OLDER_FILES = 4
_READ_BYTES = 64 << 10  # what a pipe holds on Linux
_DRAIN_SECONDS = 5  # the pipe ends with the process, unless a child of that process holds it open


class ProcessLog:
    """Whatever is written to `pipe` is kept, so also what bypasses the process's logging, such as a crash's traceback.

    Give `pipe` to the process as its output, and then close it.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._last_line = ""
        self._file = _RotatingFile(path)
        self._source, write_end = os.pipe()
        self.pipe = os.fdopen(write_end, "wb")
        self._copier = threading.Thread(target=self._copy, daemon=True)
        self._copier.start()

    def finish(self) -> str:
        """Once the process has ended: wait for the rest of its output, and return the last line."""
        self._copier.join(_DRAIN_SECONDS)
        return self._last_line

    def _copy(self) -> None:
        """All the lines in hand make one record. One at a time, a busy main thread would hold the process up."""
        for lines in _batches_of_lines(self._source):
            self._last_line = lines[-1].decode(errors="replace")
            text = b"\n".join(lines).decode(errors="replace")
            self._file.handle(logging.makeLogRecord({"msg": text}))
        os.close(self._source)
        with suppress(OSError):  # closing repeats a write that has failed, and that was reported
            self._file.close()


class _RotatingFile(RotatingFileHandler):
    def __init__(self, path: Path) -> None:
        super().__init__(path, maxBytes=FILE_BYTES, backupCount=OLDER_FILES, encoding="utf-8")
        self._has_failed = False

    def handleError(self, record: logging.LogRecord) -> None:
        """Say so once. On a full disk the default would print a traceback for every request."""
        if not self._has_failed:
            print(f"hereabouts: lines are missing from {self.baseFilename}: {sys.exception()}", file=sys.stderr)
        self._has_failed = True


def _batches_of_lines(descriptor: int) -> Iterator[list[bytes]]:
    """Lines as they arrive, until the pipe ends. A line is cut only if it is longer than one read."""
    unfinished = b""
    while chunk := os.read(descriptor, _READ_BYTES):
        lines = (unfinished + chunk).split(b"\n")
        unfinished = lines.pop()
        if len(unfinished) > _READ_BYTES:
            lines.append(unfinished)
            unfinished = b""
        if lines:
            yield [line.removesuffix(b"\r") for line in lines]
    if unfinished:
        yield [unfinished]
