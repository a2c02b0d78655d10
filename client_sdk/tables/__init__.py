"""How a CSV file is read, by the SDK and by the `hereabouts` commands alike. docs/files.md states the rules."""

from client_sdk.tables._columns import (
    BLANKS,
    COMMENT,
    HEAD_LINES,
    LAT,
    LON,
    TIME,
    USER_ID,
    Column,
    Hints,
    Layout,
    TableError,
    data_rows,
    find_layout,
    is_filler,
)
from client_sdk.tables._spellings import EARLIEST, EPOCH_UNITS, LATEST, MAX_INTEGER, Spelling, find_spelling, read_value

__all__ = [
    "BLANKS",
    "COMMENT",
    "EARLIEST",
    "EPOCH_UNITS",
    "HEAD_LINES",
    "LAT",
    "LATEST",
    "LON",
    "MAX_INTEGER",
    "TIME",
    "USER_ID",
    "Column",
    "Hints",
    "Layout",
    "Spelling",
    "TableError",
    "data_rows",
    "find_layout",
    "find_spelling",
    "is_filler",
    "read_value",
]
