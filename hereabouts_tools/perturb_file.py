"""`hereabouts perturb`: the SDK's noise, on a file of true profiles."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json

from client_sdk._ledger import require_safe
from hereabouts_core.areas import home_area
from hereabouts_core.columns import BLANKS, LAT, LON, USER_ID, Column, Hints
from hereabouts_core.default_schema import DEFAULT_SCHEMA
from hereabouts_core.noise import RandBelow, randomness_in_bulk
from hereabouts_core.profiles import AREA, ProfileSchema, Report, SchemaError
from hereabouts_core.wire import explain
from hereabouts_tools.atomic import appending
from hereabouts_tools.tables import read_table
from hereabouts_tools.terminal import Failure, progress

_ALIASES = {"sex": ("gender",), "activity": ("activities", "sport", "sports"), "free_time": ("free_times",)}
_OLDEST = 125
_HOME = [replace(column, aliases=(*column.aliases, f"home_{column.name}"), required=False) for column in (LAT, LON)]


def read_schema(path: Path | None) -> ProfileSchema:
    try:
        return require_safe(ProfileSchema.model_validate_json(path.read_bytes())) if path else DEFAULT_SCHEMA
    except ValidationError as error:
        raise Failure(f"{path}: {explain(error)}") from None


def perturb_file(source: Path, out: Path, schema: ProfileSchema, preset: str, hints: Hints) -> dict[str, Any]:
    names = [name for name in schema.fields if name != AREA]
    # The first field must be there, which is how the header row is told from a title.
    fields = [
        Column(name, "text", _ALIASES.get(name, ()), required=False, in_header=name == names[0]) for name in names
    ]
    frame = read_table(
        source, [replace(USER_ID, aliases=(*USER_ID.aliases, "id"), required=False), *fields, *_HOME], hints
    )
    if frame["user_id"].null_count() == len(frame):
        frame = frame.drop("user_id").with_row_index("user_id", 1)
    if len(odd := frame["user_id"].filter(frame["user_id"].is_duplicated() | frame["user_id"].is_null())):
        fault = "one has none" if odd[0] is None else f"{odd[0]!r} has two, which would cost twice"
        raise Failure(f"{source.name}: each row needs a user_id of its own, but {fault}")
    schema.channel(preset, next(iter(schema.fields)))  # an unknown preset is no fault of the first row
    used, written, randbelow = set[str](), 0, randomness_in_bulk()

    @lru_cache(maxsize=1 << 16)
    def sampler(cells: tuple[str | None, ...], home: tuple[str, str] | None) -> Callable[[RandBelow], Report] | None:
        given = ((name, cell) for name, cell in zip(names, cells, strict=True) if cell and cell.lower() not in BLANKS)
        truth = {name: _values(schema, name, cell) for name, cell in given} | ({AREA: [home[1]]} if home else {})
        used.update(truth)
        return schema.sampler(truth, preset, home[0] if home else None) if truth else None

    with appending(out) as file:
        for row in progress(frame.select("user_id", "lat", "lon", *names).iter_rows(), "Noising", len(frame)):
            user_id, lat, lon = str(row[0]), row[1], row[2]
            has_home = lat is not None and lon is not None and AREA in schema.fields
            try:
                draw = sampler(row[3:], home_area(lat, lon) if has_home else None)
            except SchemaError as error:
                advice = "correct the cell, or empty it to withhold it"
                raise Failure(f"{source.name}: user {user_id}: {error}; {advice}") from None
            if draw:
                written += 1
                file.write(to_json({"user_id": user_id, "report": draw(randbelow)}, exclude_none=True) + b"\n")
    counts = {"reports": written, "empty_rows": len(frame) - written}
    return {**counts, "fields": sorted(used), "epsilon": round(schema.cost(preset, sorted(used)), 4)}


def _values(schema: ProfileSchema, name: str, cell: str) -> list[str]:
    field = schema.fields[name]
    parts = re.split(r"[;,|]", cell) if field.most > 1 else [_whole(cell) if field.bands else cell]
    if name == "age" and parts[0].isdecimal() and int(parts[0]) > _OLDEST:
        raise SchemaError(f"age: is above {_OLDEST}, so it may be a year of birth or a total")
    initials = {value[0]: value for value in field.values} if name == "sex" else {}
    return [schema.value_of(name, initials.get(part.strip().lower(), part)) for part in parts if part.strip()]


def _whole(cell: str) -> str:
    """A number, however it is spelled, without its fraction. Anything else may be a band's name."""
    try:
        return str(int(float(cell.replace(",", "."))))
    except (ValueError, OverflowError):
        return cell
