"""Tracks as CSV, read by the same rules as every other table."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from operator import itemgetter
from typing import TextIO

from client_sdk._readers import values
from client_sdk._readers.containers import NotATrack, Source
from client_sdk._records import Point
from client_sdk.tables import (
    HEAD_LINES,
    LAT,
    LON,
    TIME,
    Column,
    Hints,
    Layout,
    Spelling,
    TableError,
    data_rows,
    find_layout,
    find_spelling,
    is_filler,
    read_value,
)

_COLUMNS = (TIME, LAT, LON, Column("accuracy", "number", ("acc", "horizontal_accuracy"), required=False))
_MAY_BE_EMPTY = [replace(column, required=False) for column in _COLUMNS]
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)?")
_LONGEST_LINE = 1 << 20


def read(source: Source, hints: Hints) -> Iterator[Point]:
    try:
        with _lines(source) as lines:
            layout = find_layout(list(islice(lines, HEAD_LINES)), _COLUMNS, hints)
    except UnicodeDecodeError:
        raise NotATrack("it is not GPX, TCX, FIT, JSON, or a table in UTF-8") from None
    except TableError as error:
        raise NotATrack(str(error)) from None
    spelling, is_settled = find_spelling((), (), hints), False
    for line, cells in _rows(source, layout):
        try:
            try:
                point = _point(cells, spelling, hints)
            except TableError:
                if is_settled:
                    raise
                # The rest of the file may tell the order of day and month, or what a comma means.
                times, numbers = (map(itemgetter(at), map(itemgetter(1), _rows(source, layout))) for at in (0, 1))
                spelling, is_settled = find_spelling(times, numbers, hints), True
                point = _point(cells, spelling, hints)
        except ValueError as error:
            raise TableError(f"line {line}: {error}") from None
        if point:
            yield point


@contextmanager
def _lines(source: Source) -> Iterator[Iterator[str]]:
    with source.open() as stream, io.TextIOWrapper(stream, encoding="utf-8-sig", newline="") as text:
        yield _bounded(text)


def _bounded(text: TextIO) -> Iterator[str]:
    while line := text.readline(_LONGEST_LINE):
        if len(line) == _LONGEST_LINE:
            raise TableError(f"a line is longer than {_LONGEST_LINE:,} characters")
        yield line


def _rows(source: Source, layout: Layout) -> Iterator[tuple[int, list[str]]]:
    (*day, clock), (lat,), (lon,), accuracy = (layout.positions.get(column.name, ()) for column in _COLUMNS)
    with _lines(source) as lines:
        for line, cells in data_rows(lines, layout):
            if not is_filler(cells, layout):
                time = f"{cells[day[0]]} {cells[clock]}" if day else cells[clock]
                yield line, [time.strip(), cells[lat], cells[lon], cells[accuracy[0]].strip() if accuracy else ""]


def _point(cells: list[str], spelling: Spelling, hints: Hints) -> Point | None:
    is_plain = (iso := _ISO.fullmatch(cells[0])) and (iso[2] or not hints.timezone)
    lat, lon = values.number(cells[1]), values.number(cells[2])
    if is_plain and lat is not None and lon is not None and abs(lat) <= 90 and abs(lon) <= 180:
        return Point(
            values.seconds(cells[0]), lat, lon, values.number(cells[3].replace(",", ".")) if cells[3] else None
        )
    time, north, east = (
        read_value(cell, column, spelling) for cell, column in zip(cells[:3], _MAY_BE_EMPTY, strict=False)
    )
    return values.point(cells[0] if is_plain else time, north, east, cells[3].replace(",", "."))
