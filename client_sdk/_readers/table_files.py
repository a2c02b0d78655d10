"""Tracks as CSV, read by the same rules as every other table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from client_sdk._readers.containers import NotATrack, Source
from client_sdk._records import Point
from client_sdk.tables import (
    LAT,
    LON,
    TIME,
    Column,
    Hints,
    NotANumber,
    Spelling,
    Table,
    TableError,
    find_spelling,
    open_table,
    read_number,
    read_plain_time,
    read_value,
)

# A logger that has lost its signal writes rows with no position. They are passed over.
_TIME = replace(TIME, required=False, in_header=True)
_LAT = replace(LAT, required=False, in_header=True)
_LON = replace(LON, required=False, in_header=True)
_ACCURACY = Column("accuracy", "number", ("acc", "horizontal_accuracy"), required=False)


def read(source: Source, hints: Hints) -> Iterator[Point]:
    try:
        table = open_table(source.open, (_TIME, _LAT, _LON, _ACCURACY), hints, source.meter)
    except TableError as error:
        raise NotATrack(f"it is not GPX, TCX, FIT or JSON, and as a table: {error}") from None
    reader = _PointReader(table, hints)
    for line, cells in table.rows():
        if point := reader.read(line, cells):
            yield point


class _PointReader:
    """Reads a table's rows in turn. It looks through the whole file only if a row cannot be read by itself."""

    def __init__(self, table: Table, hints: Hints) -> None:
        self._table = table
        self._hints = hints
        self._spelling = find_spelling((), (), hints)
        self._has_seen_whole_file = False

    def read(self, line: int, cells: Sequence[str]) -> Point | None:
        try:
            return _point(cells, self._spelling, self._hints)
        except TableError as error:
            if self._has_seen_whole_file:
                raise TableError(f"line {line}: {error}") from None
        # The other rows may tell the order of day and month, or what a comma means.
        times = (row[0] for _, row in self._table.rows())
        numbers = (cell for _, row in self._table.rows() for cell in row[1:])
        self._spelling = find_spelling(times, numbers, self._hints)
        self._has_seen_whole_file = True
        return self.read(line, cells)


def _point(cells: Sequence[str], spelling: Spelling, hints: Hints) -> Point | None:
    """The cells are a time, a latitude, a longitude and, if the table has that column, an accuracy."""
    time = read_plain_time(cells[0], hints) or read_value(cells[0], _TIME, spelling)
    lat = read_number(cells[1], _LAT, spelling)
    lon = read_number(cells[2], _LON, spelling)
    if time is None or lat is None or lon is None:
        return None
    accuracy = _accuracy(cells[3], spelling) if len(cells) > 3 else None
    return Point(float(time), lat, lon, accuracy)


def _accuracy(cell: str, spelling: Spelling) -> float | None:
    try:
        return read_number(cell, _ACCURACY, spelling)
    except NotANumber:
        return None  # Some apps write a word, such as "high".
