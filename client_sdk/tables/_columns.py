"""Work out from a table's first lines which cell of a row holds which wanted column."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal

HEAD_LINES = 100
"""How many of a file's lines `find_layout` needs."""

COMMENT = "# "
"""Starts a comment line. The space is what tells one from an id such as #42."""

BLANKS = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"})
"""What people and programs put, in any letter case, for a number or time that they do not have."""

_SEPARATORS = ",;\t|"
_UNIT = re.compile(r"[(\[](°|deg|degrees|utc|s|ms|m|years)[)\]]")
_CLOCK_ALONE = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)?\s*([ap]\.?m\.?)?\s*(z|utc|[+-][\d:]+)?", re.IGNORECASE)


class TableError(ValueError):
    """A table cannot be read as it stands. The message is one line that says where, why and what to do."""


@dataclass(frozen=True)
class Column:
    """A column that a command wants. One that is not required may be absent, or have empty cells."""

    name: str
    kind: Literal["text", "integer", "number", "time"]
    aliases: tuple[str, ...] = ()
    required: bool = True
    low: float | None = None
    high: float | None = None
    in_header: bool = False
    """The column must be there, though it may have empty cells."""


@dataclass(frozen=True)
class Hints:
    """What a file cannot say for itself: --columns, --day-first or --month-first, and --timezone."""

    columns: tuple[str, ...] | None = None
    day_first: bool | None = None
    timezone: str | None = None


@dataclass(frozen=True)
class Layout:
    """Where a table's values are.

    The data begin after `skip_lines` lines, and cells past `width` must be empty. `positions` has the wanted columns
    that the file holds; a time kept as a date and a clock has two positions, whose cells are joined with a space.
    """

    separator: str
    skip_lines: int
    header: tuple[str, ...]
    width: int
    positions: dict[str, tuple[int, ...]]


USER_ID = Column("user_id", "text", ("user", "uid", "username", "person", "person_id", "member", "member_id"))
TIME = Column(
    "time",
    "time",
    (
        *("timestamp", "datetime", "date", "ts", "epoch", "unix_time", "timestamp_ms", "time_utc", "utc_time"),
        *("local_time", "arrived", "arrived_at", "arrival", "checkin_time", "created_at", "recorded_at", "tracked_at"),
    ),
)
LAT = Column("lat", "number", ("latitude", "lat_deg", "latitude_deg"), low=-90, high=90)
LON = Column("lon", "number", ("longitude", "lng", "long", "lon_deg", "longitude_deg"), low=-180, high=180)


@dataclass(frozen=True)
class _Row:
    first_line: int
    last_line: int
    cells: list[str]


def find_layout(lines: Sequence[str], columns: Sequence[Column], hints: Hints) -> Layout:
    """Find the separator, the header and the wanted columns in a file's first `HEAD_LINES` lines."""
    if binary := next((number for number, line in enumerate(lines, 1) if "\0" in line), None):
        raise TableError(f"line {binary} holds a NUL byte, so this is not UTF-8 text; save it as CSV UTF-8")
    declared = re.fullmatch(r'"?sep=(.)"?[\r\n]*', lines[0]) if lines else None
    tables = {mark: list(_rows(lines, mark, bool(declared))) for mark in (declared[1] if declared else _SEPARATORS)}
    if not any(tables.values()):
        raise TableError(f"the file is empty; it needs a header row with {_names(columns)}")
    if hints.columns and not _absent(hints.columns, columns):
        return _named_layout(tables, hints.columns, columns)
    # One command may read several kinds of file, so --columns for another kind does not hide a good header.
    separator, header = min(
        ((mark, row) for mark, rows in tables.items() for row in rows),
        key=lambda found: (len(_absent(found[1].cells, columns)), found[1].first_line, -len(found[1].cells)),
    )
    if absent := _absent(header.cells, columns):
        if hints.columns:
            raise TableError(f"--columns lacks {_names(_absent(hints.columns, columns))}; name each column, in order")
        raise TableError(
            f"line {header.first_line}: no column is named {_names(absent)} in {quoted(', '.join(header.cells))}; "
            "add or correct the header row, or name the file's columns in order with --columns"
        )
    _refuse_data_above(header, tables[separator])
    below = [row for row in tables[separator] if row.first_line > header.last_line]
    positions = _positions(header.cells, columns, below, f"line {header.first_line}")
    return Layout(separator, header.last_line, tuple(header.cells), len(header.cells), positions)


def data_rows(lines: Iterator[str], layout: Layout) -> Iterator[tuple[int, list[str]]]:
    """Split a whole file into (line number, `layout.width` cells), one pair for each row under the header.

    Rows that hold no data are among them: see `is_filler`.
    """
    reader = csv.reader(
        islice(lines, layout.skip_lines, None), delimiter=layout.separator, skipinitialspace=True, strict=True
    )
    line, width = layout.skip_lines + 1, layout.width
    try:
        for cells in reader:
            if len(cells) > width and (surplus := "".join(cells[width:]).strip()):
                raise TableError(
                    f"line {line}: {quoted(surplus)} lies beyond the {width} named columns; name every column, "
                    f"and put double quotes around a value that holds {layout.separator!r}"
                )
            yield line, cells if len(cells) == width else (cells + [""] * width)[:width]
            line = layout.skip_lines + reader.line_num + 1
    except csv.Error as error:
        raise TableError(f"line {line}: the row cannot be split into cells ({error}); check its quotes") from None


def is_filler(cells: Sequence[str], layout: Layout) -> bool:
    """Whether a row is empty, a comment, or the header again, as in files that were joined end to end."""
    if len(cells) > 1 and (last := cells[-1].strip()) and (last,) != layout.header[-1:]:
        return False
    first, *rest = (cell.strip() for cell in cells)
    return (first, *rest) == layout.header or (not any(rest) and (not first or first.startswith(COMMENT)))


def quoted(value: str) -> str:
    """A cell as messages show it: short, and on one line."""
    return repr(value if len(value) <= 80 else value[:77] + "...")


def _rows(lines: Sequence[str], separator: str, skip_first: bool) -> Iterator[_Row]:
    """The rows that hold anything, without their trailing empty cells."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells and not (skip_first and line == 1):
                yield _Row(line, reader.line_num, cells)
            line = reader.line_num + 1
    except csv.Error:
        return  # Either this is the wrong separator, or `data_rows` will name the line.


def _refuse_data_above(header: _Row, rows: Sequence[_Row]) -> None:
    # Sorting a sheet can move its header down, and the rows above it would pass for a title.
    for row in rows[: rows.index(header)]:
        if len(row.cells) == len(header.cells) and sum(cell.lstrip("-")[:1].isdigit() for cell in row.cells) > 1:
            raise TableError(
                f"line {row.first_line}: data lie above the header on line {header.first_line}; move it up"
            )


def _named_layout(tables: dict[str, list[_Row]], names: Sequence[str], columns: Sequence[Column]) -> Layout:
    # Commas come last because they may be decimal commas.
    marks = sorted(tables, key=lambda mark: mark == ",")
    separator = max(marks, key=lambda mark: sum(len(row.cells) > 1 for row in tables[mark]))
    rows = [row for row in tables[separator] if row.cells != ["#"] and not row.cells[0].startswith(COMMENT)]
    positions = _positions(names, columns, rows, "--columns")
    top = next((row for row in rows if len(row.cells) > 1), None)
    header = top if top and _is_header(top.cells, positions, columns) else None
    if header:
        skip_lines = header.last_line
        positions = _positions(names, columns, rows[rows.index(header) + 1 :], "--columns")
    else:
        skip_lines = rows[0].first_line - 1 if rows else tables[separator][-1].last_line
    # Between commas, more cells than names may be numbers split at their decimal commas.
    width = max(len(names), len(top.cells) if top and (header or separator != ",") else 0)
    return Layout(separator, skip_lines, tuple(header.cells) if header else (), width, positions)


def _is_header(cells: Sequence[str], positions: dict[str, tuple[int, ...]], columns: Sequence[Column]) -> bool:
    """Whether a row cannot be data: it has the columns' names, or different words where numbers and times belong."""
    if not _absent(cells, columns):
        return True
    places = [at for column in columns if column.kind != "text" for at in positions.get(column.name, ())]
    words = {cells[at].casefold() for at in places if at < len(cells) and re.fullmatch(r"\D+\d?", cells[at])} - BLANKS
    # One word alone may be a slip in a data row, such as "unknown" for an age.
    return len(words) == len(places) > 1


def _positions(
    names: Sequence[str], columns: Sequence[Column], rows: Sequence[_Row], where: str
) -> dict[str, tuple[int, ...]]:
    keys = [_key(name) for name in names]
    positions: dict[str, tuple[int, ...]] = {}
    for column in columns:
        found = _candidates(keys, column, columns)
        if len(found) > 1:
            rivals = " and ".join(f"{quoted(names[at])} (column {at + 1})" for at in found)
            raise TableError(f"{where}: {rivals} could each be {column.name}; give that name to just one of them")
        if found and column.kind == "time" and keys.count("date") == 1 and _holds_clocks(rows, found[0]):
            found.insert(0, keys.index("date"))
        if found:
            positions[column.name] = tuple(found)
    return positions


def _candidates(keys: Sequence[str], column: Column, columns: Sequence[Column]) -> list[int]:
    aliases = {_key(alias) for alias in column.aliases} - {_key(other.name) for other in columns}
    # Beside a fuller time, a date is only a part of it.
    for wanted in ({_key(column.name)}, aliases - {"date"}, aliases):
        if found := [at for at, key in enumerate(keys) if key in wanted]:
            return found
    return []


def _holds_clocks(rows: Sequence[_Row], at: int) -> bool:
    return any(_CLOCK_ALONE.fullmatch(row.cells[at]) for row in rows if at < len(row.cells))


def _absent(names: Sequence[str], columns: Sequence[Column]) -> list[Column]:
    keys = [_key(name) for name in names]
    return [
        column for column in columns if (column.required or column.in_header) and not _candidates(keys, column, columns)
    ]


def _key(name: str) -> str:
    return re.sub(r"[\s_#\ufeff\u200b-]", "", _UNIT.sub("", name.casefold()))


def _names(columns: Sequence[Column]) -> str:
    return ", ".join(column.name for column in columns if column.required or column.in_header)
