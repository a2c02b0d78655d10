"""`hereabouts perturb`: the SDK's noise, on a file of true profiles."""

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import astuple, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json

from client_sdk.schemas import require_safe
from client_sdk.tables import BLANKS, LAT, LON, USER_ID, Column, Hints
from hereabouts_core.areas import home_area
from hereabouts_core.default_schema import DEFAULT_SCHEMA
from hereabouts_core.noise import keyed_randomness
from hereabouts_core.profiles import AREA, ProfileSchema, SchemaError
from hereabouts_core.wire import explain
from hereabouts_tools.files.atomic import appending
from hereabouts_tools.files.perturb_key import read_or_create_key
from hereabouts_tools.files.tables import read_table
from hereabouts_tools.terminal import Failure, progress

_ALIASES = {"sex": ("gender",), "activity": ("activities", "sport", "sports"), "free_time": ("free_times",)}
_OLDEST = 125
_HOME = [replace(column, aliases=(*column.aliases, f"home_{column.name}"), required=False) for column in (LAT, LON)]
_CACHE_SIZE = 1 << 16  # more than the distinct rows of most files

FieldSampler = Callable[[str], list[str]]
"""Gives the reported values of one true value of one field, for the user with this id."""


def read_schema(path: Path | None) -> ProfileSchema:
    try:
        return require_safe(ProfileSchema.model_validate_json(path.read_bytes())) if path else DEFAULT_SCHEMA
    except ValidationError as error:
        raise Failure(f"{path}: {explain(error)}") from None


def perturb_file(
    source: Path, out: Path, schema: ProfileSchema, preset: str, hints: Hints, key_file: Path
) -> dict[str, Any]:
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
    key = read_or_create_key(key_file)
    used: set[str] = set()
    written = 0

    @lru_cache(maxsize=_CACHE_SIZE)
    def cell_sampler(name: str, cell: str, region: str | None = None) -> FieldSampler:
        return _field_sampler(key, schema, preset, name, _values(schema, name, cell), region)

    @lru_cache(maxsize=_CACHE_SIZE)
    def row_samplers(cells: tuple[str | None, ...], home: tuple[str, str] | None) -> dict[str, FieldSampler]:
        samplers = {}
        for name, cell in zip(names, cells, strict=True):
            if cell and cell.lower() not in BLANKS:
                samplers[name] = cell_sampler(name, cell)
        if home:
            region, cell = home
            samplers[AREA] = cell_sampler(AREA, cell, region)
        used.update(samplers)
        return dict(sorted(samplers.items()))

    rows = frame.select(frame["user_id"].cast(str), "lat", "lon", *names).iter_rows()
    with appending(out) as file:
        for row in progress(rows, "Noising", len(frame)):
            user_id, lat, lon = row[:3]
            home = None
            if lat is not None and lon is not None and AREA in schema.fields:
                home = home_area(lat, lon)
            try:
                samplers = row_samplers(row[3:], home)
            except SchemaError as error:
                advice = "correct the cell, or empty it to withhold it"
                raise Failure(f"{source.name}: user {user_id}: {error}; {advice}") from None
            if not samplers:
                continue
            # A `Report` as plain values, which take a fraction of the time to make and write.
            drawn = {name: draw(user_id) for name, draw in samplers.items()}
            report = {"fields": drawn, "preset": preset, "schema_id": schema.id}
            if home:
                report["region"] = home[0]
            file.write(to_json({"user_id": user_id, "report": report}) + b"\n")
            written += 1
    counts = {"reports": written, "empty_rows": len(frame) - written}
    return {**counts, "fields": sorted(used), "epsilon": round(schema.cost(preset, sorted(used)), 4)}


def _field_sampler(
    key: bytes, schema: ProfileSchema, preset: str, name: str, truth: list[str], region: str | None
) -> FieldSampler:
    """A draw's randomness depends on the key, the user, the field, its true value and its channel, and nothing else.

    So a second run repeats the draw. A changed value or channel gets independent randomness, since two draws that
    shared theirs could give away more than their ε. Changing what is hashed here would draw every value again.
    """
    field = schema.fields[name]
    channel = schema.channel(preset, name)
    held = schema.true_indices(name, truth)
    description = json.dumps([name, field.values, field.most, astuple(channel), held, region])
    value_key = hashlib.blake2b(description.encode(), key=key).digest()

    def draw(user_id: str) -> list[str]:
        drawn = channel.sample(held, keyed_randomness(value_key, user_id.encode()))
        return [field.values[index] for index in drawn]

    return draw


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
