"""Logs as JSON lines. An exception is logged by its type and place, since its message may quote a request."""

import logging
import traceback
from datetime import UTC, datetime
from pathlib import Path

from pydantic_core import to_json

log = logging.getLogger("hereabouts")


class Reportable(Exception):
    """An error whose message is written by us and quotes nothing that was sent, so it may be logged."""


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **getattr(record, "facts", {}),
        }
        error = record.exc_info[1] if record.exc_info else None
        if error:
            line["error"] = kind_of(error)
            line["trace"] = [_place_of(frame) for frame in traceback.extract_tb(error.__traceback__)]
        return to_json(line).decode()


def _place_of(frame: traceback.FrameSummary) -> str:
    file = Path(frame.filename)
    return f"{file.parent.name}/{file.name}:{frame.lineno}"


def kind_of(error: BaseException) -> str:
    """What may be said of an error: its type, and the database's code for it."""
    if isinstance(error, Reportable):
        return f"{type(error).__name__} ({error})"
    cause = error.__cause__
    code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None)
    return type(error).__name__ + (f" ({code})" if code else "")


def log_event(message: str, **facts: object) -> None:
    log.info(message, extra={"facts": facts})


def configure(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    log.setLevel(level.upper())
