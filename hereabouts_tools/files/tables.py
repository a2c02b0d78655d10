"""The CSV reader behind every file command.

Polars splits the rows and converts the plain values. What it cannot read goes to `hereabouts_core`, which alone
decides what an unusual spelling means and what is an error.
"""

import gzip
import io
import re
import shutil
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, TextIO

import polars as pl

from client_sdk.tables import (
    COMMENT,
    EARLIEST,
    EPOCH_UNITS,
    HEAD_LINES,
    LATEST,
    MAX_INTEGER,
    Column,
    Hints,
    Layout,
    Spelling,
    TableError,
    data_rows,
    find_layout,
    find_spelling,
    read_value,
)
from hereabouts_tools.files.table_writing import unguarded

_TYPES = {"text": pl.String, "integer": pl.Int64, "number": pl.Float64, "time": pl.Int64}
_ROW, _ODD = "<row>", "<odd>"
_BATCH_ROWS = 100_000
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d(?::?\d\d)?)?")


class _Value(NamedTuple):
    cell: pl.Expr
    plain: pl.Expr
    """Null where the cell holds no plain value."""


def read_table(path: Path, columns: Sequence[Column], hints: Hints = Hints()) -> pl.DataFrame:  # noqa: B008
    """Read the wanted columns under their own names, with times as epoch seconds. Raises `TableError`."""
    try:
        with _rereadable(path) as source:
            return _read(source, columns, hints)
    except TableError as error:
        raise TableError(f"{path.name}: {error}") from None
    except UnicodeDecodeError:
        raise TableError(f"{path.name}: this is not UTF-8 text; save it as CSV UTF-8") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise TableError(f"{path.name}: the gzip data are cut short or damaged; copy the file again") from None
    except OSError as error:
        raise TableError(f"{path}: cannot be read ({error.strerror or error})") from None


@contextmanager
def _rereadable(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
        return
    with path.open("rb") as pipe, TemporaryDirectory() as folder:
        copy = Path(folder, "table")
        with copy.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        yield copy


def _open_text(path: Path) -> TextIO:
    with path.open("rb") as file:
        zipped = file.read(2) == b"\x1f\x8b"
    return io.TextIOWrapper(gzip.open(path) if zipped else path.open("rb"), encoding="utf-8-sig", newline="")


def _read(path: Path, columns: Sequence[Column], hints: Hints) -> pl.DataFrame:
    with _open_text(path) as file:
        head = list(islice(file, HEAD_LINES))
    layout = find_layout(head, columns, hints)
    present = [column for column in columns if column.name in layout.positions]
    first_row = "".join(head[layout.skip_lines : layout.skip_lines + 1]).split(layout.separator)
    values = {column.name: _value(column, layout, first_row, hints) for column in present}
    frame = _scan(path, layout, values) if _suits_polars(head, layout) else None
    if frame is None:
        frame = pl.concat(_convert(batch.lazy(), layout, values) for batch in _batches(path, layout))
    frame = _read_odd_cells(frame, present, hints, path, layout)
    absent = [pl.lit(None, _TYPES[column.kind]).alias(column.name) for column in columns if column not in present]
    return frame.with_columns(absent).select(column.name for column in columns)


def _suits_polars(head: Sequence[str], layout: Layout) -> bool:
    # Polars knows neither a lone carriage return as a line's end nor a quote after a space.
    return not any(line.endswith("\r") or f'{layout.separator} "' in line for line in head)


def _scan(path: Path, layout: Layout, values: Mapping[str, _Value]) -> pl.DataFrame | None:
    """The converted rows, or None if it takes the csv module to read them or to say what is wrong."""
    try:
        cells = pl.scan_csv(
            path.absolute(),
            has_header=False,
            separator=layout.separator,
            skip_lines=layout.skip_lines,
            schema={str(at): pl.String for at in range(layout.width)},
            missing_columns="insert",
            truncate_ragged_lines=False,
            glob=False,
        )
        return _convert(cells.with_row_index(_ROW), layout, values)
    except (pl.exceptions.PolarsError, OSError, ValueError):
        return None


def _batches(path: Path, layout: Layout) -> Iterator[pl.DataFrame]:
    schema = {str(at): pl.String for at in range(layout.width)}
    with _open_text(path) as file:
        rows, offset = (cells for _, cells in data_rows(file, layout)), 0
        while (batch := list(islice(rows, _BATCH_ROWS))) or offset == 0:
            yield pl.DataFrame(batch, schema, orient="row").with_row_index(_ROW, offset)
            offset += _BATCH_ROWS


def _convert(cells: pl.LazyFrame, layout: Layout, values: Mapping[str, _Value]) -> pl.DataFrame:
    """Drop the rows that `is_filler` describes, and convert the others, keeping the text of odd cells."""
    cells = cells.with_columns(pl.col(pl.String).str.strip_chars().fill_null(""))
    first, *rest = (pl.col(str(at)) for at in range(layout.width))
    filler = pl.all_horizontal((first == "") | first.str.starts_with(COMMENT), *(cell == "" for cell in rest))
    if layout.header:
        filler |= pl.all_horizontal(pl.col(str(at)) == name for at, name in enumerate(layout.header))
    cells = cells.filter(~filler).with_columns(each.plain.alias(name) for name, each in values.items())
    odd = (pl.when(pl.col(name).is_null()).then(each.cell).alias(_ODD + name) for name, each in values.items())
    return cells.select(_ROW, *values, *odd).collect(engine="streaming")


def _value(column: Column, layout: Layout, first_row: Sequence[str], hints: Hints) -> _Value:
    at, *clock_at = layout.positions[column.name]
    cell = pl.col(str(at))
    if clock_at:
        # A date whose clock is missing must not pass for midnight.
        clock = pl.col(str(clock_at[0]))
        cell = pl.when(clock == "").then(clock).otherwise(cell + " " + clock)
    if column.kind == "text":
        value = pl.when(cell == "").then(None).otherwise(unguarded(cell))
    elif column.kind == "time":
        value = _plain_time(cell, first_row[at].strip().strip('"') if at < len(first_row) else "", hints)
    else:
        value = _plain_number(cell, column)
    return _Value(cell, value)


def _plain_number(cell: pl.Expr, column: Column) -> pl.Expr:
    value = cell.cast(pl.Float64, strict=False)
    fits = value.is_finite()
    if column.kind == "integer":
        fits &= (value == value.floor()) & (value.abs() <= MAX_INTEGER)
    if column.low is not None:
        fits &= value >= column.low
    if column.high is not None:
        fits &= value <= column.high
    return pl.when(fits).then(value).cast(_TYPES[column.kind])


def _plain_time(cell: pl.Expr, sample: str, hints: Hints) -> pl.Expr:
    """Convert the times that are spelled like the sample, if that is as an epoch time or by RFC 3339."""
    iso = _ISO_TIME.fullmatch(sample)
    if iso and (iso[3] or not hints.timezone):
        zone = "" if not iso[3] else "Z" if iso[3] == "Z" else "%#z"
        spelling = f"%Y-%m-%d{iso[1]}%H:%M:%S{'%.f' if iso[2] else ''}{zone}"
        value = cell.str.to_datetime(spelling, time_unit="us", strict=False, cache=False).to_physical() // 10**6
        return pl.when(value.is_between(EARLIEST, LATEST, closed="left")).then(value)
    # From 2001 to 2030 only, because later epoch times may look like dates without their hyphens.
    value = cell.cast(pl.Int64, strict=False) // EPOCH_UNITS.get(len(sample), 1)
    return pl.when(value.is_between(10**9, 19 * 10**8, closed="left")).then(value)


def _read_odd_cells(
    frame: pl.DataFrame, columns: Sequence[Column], hints: Hints, path: Path, layout: Layout
) -> pl.DataFrame:
    odd = {column: frame[_ODD + column.name].drop_nulls().unique(maintain_order=True) for column in columns}
    times = (cell for column in columns if column.kind == "time" for cell in odd[column])
    numbers = (cell for column in columns if column.kind in ("integer", "number") for cell in odd[column])
    spelling = find_spelling(times, numbers, hints)
    faults = []
    for column, cells in odd.items():
        values, fault = _read_until_fault(cells, column, spelling)
        written = frame[_ODD + column.name]
        if fault:
            faults.append((frame[_ROW].filter(written == cells[len(values)])[0], fault))
        elif values:
            mended = written.replace_strict(cells, values, default=None, return_dtype=_TYPES[column.kind])
            frame = frame.with_columns(frame[column.name].fill_null(mended))
    if faults:
        row, fault = min(faults, key=lambda found: found[0])
        raise TableError(f"line {_line_of(row, path, layout)}: {fault}")
    return frame


def _read_until_fault(cells: pl.Series, column: Column, spelling: Spelling) -> tuple[list[str | float | None], str]:
    values = []
    try:
        for cell in cells:
            values.append(read_value(cell, column, spelling))
    except TableError as error:
        return values, str(error)
    return values, ""


def _line_of(row: int, path: Path, layout: Layout) -> int:
    # Quoted cells may hold line breaks, so only splitting the file again can tell.
    with _open_text(path) as file:
        return next(islice(data_rows(file, layout), row, None))[0]
