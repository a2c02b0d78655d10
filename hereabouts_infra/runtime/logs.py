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
        if record.exc_info and (error := record.exc_info[1]):
            frames = traceback.extract_tb(error.__traceback__)
            line["error"] = kind_of(error)
            line["trace"] = [f"{'/'.join(Path(each.filename).parts[-2:])}:{each.lineno}" for each in frames]
        return to_json(line).decode()


def kind_of(error: BaseException) -> str:
    if isinstance(error, Reportable):
        return f"{type(error).__name__} ({error})"
    cause = error.__cause__
    code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None)
    return type(error).__name__ + (f" ({code})" if code else "")


def note(message: str, **facts: object) -> None:
    log.info(message, extra={"facts": facts})


def configure(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    log.setLevel(level.upper())
