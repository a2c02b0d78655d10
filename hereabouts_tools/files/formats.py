"""The tables that the commands read and write, as arrays. People are numbered in the order of their ids."""

import gzip
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from pydantic_core import from_json

from client_sdk.tables import LAT, LON, TIME, USER_ID, Column, Hints
from hereabouts_core import tiles
from hereabouts_core.arrays import Floats, Ints, run_starts
from hereabouts_core.limits import AREA_ZOOM, EARLIEST_TIME, FINEST_ZOOM, HOUR, LATEST_TIME, MAX_K, MIN_K
from hereabouts_tools.files.table_writing import repeated, write_table
from hereabouts_tools.files.tables import read_table
from hereabouts_tools.terminal import Failure

_LEFT = Column("left", "time", ("left_at", "departed", "departure", "checkout_time", "end_time"), required=False)
_K = Column("k", "integer", required=False, low=MIN_K, high=MAX_K)
_FRIENDS = (
    Column("user_a", "text", ("a", "user1", "user_id", "user", "from", "source", "node1", "id1", "user_id1")),
    Column(
        "user_b", "text", ("b", "user2", "friend_id", "friend", "other_id", "to", "target", "node2", "id2", "user_id2")
    ),
)
_SIDES = [
    Column(name, "number", low=-limit, high=limit)
    for name, limit in zip(tiles.Bounds._fields, (90, 180) * 2, strict=True)
]
_CLOAKS = (USER_ID, Column("start", "time"), Column("end", "time"), *_SIDES)


@dataclass(frozen=True, repr=False)
class Checkins:
    ids: pl.Series
    person: Ints
    arrived: Ints
    left: Ints
    lat: Floats
    lon: Floats
    k: Ints


@dataclass(frozen=True)
class Visits:
    ids: pl.Series
    person: Ints
    tile: Ints
    start: Ints
    end: Ints


def read_checkins(path: Path, hints: Hints, default_k: int) -> Checkins:
    frame = read_table(path, (USER_ID, TIME, LAT, LON, _LEFT, _K), hints)
    ids = frame["user_id"].unique().sort()
    person = numbers(frame["user_id"], ids)
    # A k that is written on some of a person's rows only must not leave the others less protected.
    stated, theirs = frame["k"].fill_null(0).to_numpy(), np.zeros(len(ids), dtype=np.int64)
    np.maximum.at(theirs, person, stated)
    k = np.where(stated > 0, stated, np.maximum(theirs[person], default_k))
    left = frame["left"].fill_null(frame["time"]).to_numpy()
    return Checkins(ids, person, frame["time"].to_numpy(), left, frame["lat"].to_numpy(), frame["lon"].to_numpy(), k)


def read_friends(path: Path | None, hints: Hints) -> pl.DataFrame:
    if path is None:
        return pl.DataFrame(schema={"user_a": pl.String, "user_b": pl.String})
    # SNAP's edge lists have no header either, and --columns can describe only the check-ins beside them.
    for_friends = Hints(("user_a", "user_b")) if hints.columns and "user_a" not in hints.columns else hints
    return read_table(path, _FRIENDS, for_friends).filter(pl.col("user_a") != pl.col("user_b"))


def numbers(column: pl.Series, ids: pl.Series) -> Ints:
    """Each id's place in `ids`, or -1."""
    return column.cast(pl.Enum(ids), strict=False).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()


def read_visits(path: Path, hints: Hints) -> Visits:
    frame = read_table(path, _CLOAKS, hints)
    sides, start, end = frame.select(tiles.Bounds._fields), frame["start"], frame["end"]
    number, first = _distinct(sides)
    box = tiles.Bounds(*(side.to_numpy() for side in sides[first]))
    zoom = np.rint(np.log2(360 / np.maximum(box.east - box.west, 1e-9))).astype(np.int64)
    tile = tiles.locate((box.south + box.north) / 2, (box.west + box.east) / 2, np.clip(zoom, AREA_ZOOM, FINEST_ZOOM))
    # A spreadsheet rounds the edges, so a twentieth of the tile's width is allowed.
    off = np.max([np.abs(given - exact) for given, exact in zip(box, tiles.bounds(tile), strict=True)], axis=0)
    is_off = off > 18 / 2.0**zoom
    bad_window = (start >= end) | (start % HOUR > 0) | (end % HOUR > 0) | (start < EARLIEST_TIME) | (end > LATEST_TIME)
    faults = {
        f"south, west, north and east are not a map tile of zoom {AREA_ZOOM} to {FINEST_ZOOM}": is_off[number],
        "start and end are not whole hours from 1981 to 2079, in that order": bad_window.to_numpy(),
    }
    for fault, rows in faults.items():
        if rows.any():
            raise Failure(f"{path.name}: data row {rows.argmax() + 1}: {fault}; use the output of `hereabouts cloak`")
    ids = frame["user_id"].unique().sort()
    return Visits(ids, numbers(frame["user_id"], ids), tile[number], start.to_numpy(), end.to_numpy())


def write_visits(visits: Visits, path: Path) -> int:
    """Write each (person, cloak) once, in an order that tells nothing of the input's. Return the number of rows."""
    cloak, first = _distinct(pl.DataFrame({"start": visits.start, "end": visits.end, "tile": visits.tile}))
    rows = np.sort(visits.person << 32 | cloak)
    person, cloak = np.divmod(rows[run_starts(rows)], 1 << 32)
    times = {name: pl.from_epoch(pl.Series(getattr(visits, name)[first]), "s") for name in ("start", "end")}
    by_cloak = pl.DataFrame(times | tiles.bounds(visits.tile[first])._asdict())
    write_table(
        pl.DataFrame([repeated(visits.ids.alias("user_id"), person), *(repeated(each, cloak) for each in by_cloak)]),
        path,
    )
    return len(person)


def _distinct(frame: pl.DataFrame) -> tuple[Ints, Ints]:
    """Number the distinct rows in sorted order. Return each row's number, and a row for each number."""
    alike = frame.with_row_index().select(pl.col("index").first().over(frame.columns))[:, 0].to_numpy()
    firsts, number = np.flatnonzero(alike == np.arange(len(alike))), np.empty(len(alike), dtype=np.int64)
    firsts = firsts[frame[firsts].select(pl.arg_sort_by(frame.columns))[:, 0].to_numpy()]
    number[firsts] = np.arange(len(firsts))
    return number[alike], firsts


def read_reports(path: Path) -> pl.DataFrame:
    """JSON Lines of `{user_id, report}`, as each user's id beside the line itself."""
    ids, lines = [], []
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            for line in filter(str.strip, file):
                ids.append(str(from_json(line)["user_id"]))
                lines.append(line)
    except (ValueError, KeyError, TypeError, EOFError):
        raise Failure(
            f"{path.name}: report {len(lines) + 1} is not JSON with a user_id; use `hereabouts perturb`"
        ) from None
    return pl.DataFrame({"user_id": ids, "line": lines}, dict.fromkeys(("user_id", "line"), pl.String))
