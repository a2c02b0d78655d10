"""A table of who came to which event."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from client_sdk.tables import TIME, USER_ID, Column, Hints
from hereabouts_tools.files.tables import read_table
from hereabouts_tools.terminal import Failure, say

_COLUMNS = (
    Column("event_id", "text", ("event",)),
    USER_ID,
    Column("time", "time", (*TIME.aliases, "starts_at", "start", "start_time", "event_time", "event_date")),
    Column("came", "text", ("attended", "response", "rsvp"), required=False),
)
_CAME = ("true", "yes", "y", "t", "1")
_DID_NOT_COME = ("false", "no", "n", "f", "0", "maybe", "waitlist", "")


def read_attendance(path: Path, hints: Hints) -> pl.DataFrame:
    """`event_id`, `user_id` and `time` in seconds: one row for each event and person, with their earliest time.

    An export of replies also lists those who said no. If the file has a column for that, only the yeses are kept.
    """
    # --columns may describe another file of the same command.
    if hints.columns and "event_id" not in hints.columns:
        hints = replace(hints, columns=None)
    frame = read_table(path, _COLUMNS, hints)
    if frame["came"].is_not_null().any():
        frame = _those_who_came(frame, path)
    return frame.group_by("event_id", "user_id").agg(pl.col("time").min()).sort("event_id", "user_id")


def _those_who_came(frame: pl.DataFrame, path: Path) -> pl.DataFrame:
    came = frame["came"].str.to_lowercase().fill_null("")
    unknown = came.filter(~came.is_in(_CAME + _DID_NOT_COME))
    if len(unknown):
        raise Failure(f"{path.name}: whether someone came is given as {unknown[0]!r}; write yes or no")
    kept = frame.filter(came.is_in(_CAME))
    if len(kept) < len(frame):
        say(f"{path.name}: left out {len(frame) - len(kept):,} rows that do not say yes.")
    return kept
