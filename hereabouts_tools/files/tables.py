"""A whole CSV file as a frame, for every file command.

`client_sdk.tables` opens the file and holds every rule. Polars is here for speed alone: it splits the rows where it
can, and converts the plain cells. Each distinct cell that is left goes to `read_value`.
"""

import gzip
import shutil
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import polars as pl

from client_sdk.tables import (
    CELL_BOUNDARY,
    Column,
    Hints,
    PlainTimes,
    Table,
    TableError,
    find_spelling,
    open_table,
    plain_times_like,
    read_value,
)
from hereabouts_core.unpacking import ExpansionMeter, TooLarge, open_unpacked
from hereabouts_tools.files.flags import FLAGS
from hereabouts_tools.files.table_blocks import IrregularRows, read_blocks
from hereabouts_tools.files.table_writing import unguarded

_TYPES = {"text": pl.String, "integer": pl.Int64, "number": pl.Float64, "time": pl.Int64}
_BATCH_ROWS = 100_000  # rows held as Python lists at one time
_MICROSECONDS = 10**6  # in a second
_NO_HINTS = Hints()


class _Fault(NamedTuple):
    row: int
    message: str


def read_table(path: Path, columns: Sequence[Column], hints: Hints = _NO_HINTS) -> pl.DataFrame:
    """Read the wanted columns under their own names, with times as epoch seconds. Raises `TableError`."""
    try:
        with _rereadable(path) as source:
            return _read(source, columns, replace(hints, wording=FLAGS))
    except (TableError, TooLarge) as error:
        raise TableError(f"{path.name}: {error}") from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise TableError(f"{path.name}: the gzip data are cut short or damaged; copy the file again") from None
    except OSError as error:
        raise TableError(f"{path}: cannot be read ({error.strerror or error})") from None


@contextmanager
def _rereadable(path: Path) -> Iterator[Path]:
    """A table takes several passes, so a pipe is first copied to a file."""
    if path.is_file():
        yield path
        return
    with path.open("rb") as pipe, TemporaryDirectory() as folder:
        copy = Path(folder, "table")
        with copy.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        yield copy


def _read(path: Path, columns: Sequence[Column], hints: Hints) -> pl.DataFrame:
    meter = ExpansionMeter()
    table = open_table(partial(open_unpacked, path, meter), columns, hints, meter)
    frame = _read_other_cells(_read_plain_cells(path, table, hints), table, hints)
    for column in columns:
        if column not in table.columns:
            frame = frame.with_columns(pl.lit(None, _TYPES[column.kind]).alias(column.name))
    return frame.select(column.name for column in columns)


def _read_plain_cells(path: Path, table: Table, hints: Hints) -> pl.DataFrame:
    """A row for each of `table.rows()`. Where a cell is not plain its value is null, and its text is in `_unread`."""
    plain_values = _plain_values(table, hints)

    def convert(cells: pl.LazyFrame) -> pl.DataFrame:
        names = [column.name for column in table.columns]
        texts = cells.select(pl.col(name).alias(_unread(name)) for name in names)
        only_if_unread = [pl.when(pl.col(name).is_null()).then(_unread(name)).alias(_unread(name)) for name in names]
        return texts.with_columns(plain_values).with_columns(only_if_unread).collect(engine="streaming")

    if _polars_can_split(table):
        try:
            return pl.concat(convert(_split_by_polars(block, table)) for block in read_blocks(path, table.layout))
        except TooLarge:
            raise
        except (IrregularRows, pl.exceptions.PolarsError, OSError, ValueError):
            pass  # The table's own rows either cope with the file, or name the line that is at fault.
    return pl.concat(convert(batch) for batch in _split_by_table(table))


def _unread(name: str) -> str:
    """The name of the frame's column that holds a wanted column's cells until they are read."""
    return f"<unread>{name}"


def _polars_can_split(table: Table) -> bool:
    """Not if a time is kept in two columns, lines end in a lone carriage return, or a quote follows a space."""
    if any(len(positions) > 1 for positions in table.layout.positions.values()):
        return False
    quote_after_space = f'{table.layout.separator} "'
    return not any(line.endswith("\r") or quote_after_space in line for line in table.head)


def _split_by_polars(block: bytes, table: Table) -> pl.LazyFrame:
    layout = table.layout
    rows = pl.scan_csv(
        block,
        has_header=False,
        separator=layout.separator,
        schema={str(position): pl.String for position in range(layout.width)},
        missing_columns="insert",
        truncate_ragged_lines=False,
    ).fill_null("")
    is_filler = pl.concat_str(pl.all(), separator=CELL_BOUNDARY).str.contains(layout.filler_pattern)
    wanted = [pl.nth(position).str.strip_chars().alias(name) for name, (position,) in layout.positions.items()]
    return rows.filter(~is_filler).select(wanted)


def _split_by_table(table: Table) -> Iterator[pl.LazyFrame]:
    """In batches, of which there is at least one."""
    schema = {column.name: pl.String for column in table.columns}
    rows = table.rows()
    while True:
        batch = [cells for _, cells in islice(rows, _BATCH_ROWS)]
        yield pl.LazyFrame(batch, schema, orient="row")
        if len(batch) < _BATCH_ROWS:
            return


def _plain_values(table: Table, hints: Hints) -> list[pl.Expr]:
    """For each column, its value where the cell is plain, and otherwise null."""
    with closing(table.rows()) as rows:
        _, first_row = next(rows, (0, [""] * len(table.columns)))
    values = []
    for column, sample in zip(table.columns, first_row, strict=True):
        cell = pl.col(_unread(column.name))
        value: pl.Expr
        if column.kind == "text":
            value = pl.when(cell != "").then(unguarded(cell))
        elif column.kind == "time":
            value = _plain_time(cell, plain_times_like(sample, hints))
        else:
            number = cell.cast(_TYPES[column.kind], strict=False)
            value = pl.when(number.is_between(*column.limits)).then(number)
        values.append(value.alias(column.name))
    return values


def _plain_time(cell: pl.Expr, plain: PlainTimes) -> pl.Expr:
    if plain.format:
        time = cell.str.to_datetime(plain.format, time_unit="us", strict=False, cache=False)
        seconds = time.to_physical() // _MICROSECONDS
    else:
        seconds = cell.cast(pl.Int64, strict=False) // plain.ticks_per_second
    return pl.when(seconds.is_between(plain.seconds.start, plain.seconds.stop, closed="left")).then(seconds)


def _read_other_cells(frame: pl.DataFrame, table: Table, hints: Hints) -> pl.DataFrame:
    """Fill in the values of the cells that are not plain, or raise for the first row that has a bad one."""
    distinct = {
        column: frame[_unread(column.name)].drop_nulls().unique(maintain_order=True) for column in table.columns
    }
    times = (cell for column, cells in distinct.items() if column.kind == "time" for cell in cells)
    numbers = (cell for column, cells in distinct.items() if column.kind in ("integer", "number") for cell in cells)
    spelling = find_spelling(times, numbers, hints)

    faults = []
    for column, cells in distinct.items():
        unread = frame[_unread(column.name)]
        values = []
        for cell in cells:
            try:
                values.append(read_value(cell, column, spelling))
            except TableError as error:
                faults.append(_Fault(row=(unread == cell).arg_true()[0], message=str(error)))
                break
        if values and not faults:
            other_values = unread.replace_strict(cells, values, default=None, return_dtype=_TYPES[column.kind])
            frame = frame.with_columns(frame[column.name].fill_null(other_values))
    if faults:
        first = min(faults, key=lambda fault: fault.row)
        raise TableError(f"line {_line_of(first.row, table)}: {first.message}")
    return frame


def _line_of(row: int, table: Table) -> int:
    """Filler rows and quoted line breaks lie between the rows, so only splitting the file again can tell."""
    with closing(table.rows()) as rows:
        line, _ = next(islice(rows, row, None))
    return line
