"""A snapshot's public part and its state as bytes: each an `.npz` of arrays with a JSON header."""

import io
import json
from collections.abc import Callable
from typing import Any

import numpy as np

from app.profiles.reports import Reports, Source
from app.stats.batching import State
from app.stats.groups import Memberships
from app.stats.publishing import UNBATCHED, Publication, Shown
from hereabouts_core.profiles import ProfileSchema


def pack_publication(publication: Publication) -> bytes:
    rows = publication.rows
    header = {
        "patterns": {
            name: [[*source, list(known.items())] for source, known in rows.patterns[name].items()]
            for name in rows.rows
        },
        "scopes": [[*group.scope, group.row_count] for group in publication.shown],
        "draws": [group.draws for group in publication.shown],
    }
    return _pack(header, rows=np.array([*rows.rows.values(), publication.people], dtype=np.int32))


def unpack_publication(content: bytes, schemas: Callable[[str], ProfileSchema]) -> Publication:
    header, arrays = _unpack(content)
    *columns, people = arrays["rows"]
    patterns = {
        name: {Source(schema_id, preset): dict(codes) for schema_id, preset, codes in sources}
        for name, sources in header["patterns"].items()
    }
    all_draws = header.get("draws", [UNBATCHED] * len(header["scopes"]))
    shown = [
        Shown((kind, name), row_count, draws)
        for (kind, name, row_count), draws in zip(header["scopes"], all_draws, strict=True)
    ]
    rows = Reports(schemas, len(people), dict(zip(patterns, columns, strict=True)), patterns)
    return Publication(rows, people, shown)


def pack_state(state: State) -> bytes:
    return _pack(
        {"keys": state.keys},
        noise=state.noise,
        draws=state.draws,
        erased=state.erased,
        salt=state.salt,
        group=state.counted.group,
        member=state.counted.member,
        digest=state.counted.digest,
    )


def unpack_state(content: bytes) -> State:
    header, arrays = _unpack(content)
    counted = Memberships(arrays["group"], arrays["member"], arrays["digest"])
    return State(header["keys"], arrays["noise"], arrays["draws"], arrays["erased"], arrays["salt"], counted)


def _pack(header: dict[str, Any], **arrays: Any) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, header=np.frombuffer(json.dumps(header).encode(), dtype=np.uint8), **arrays)
    return buffer.getvalue()


def _unpack(content: bytes) -> tuple[dict[str, Any], dict[str, Any]]:
    with np.load(io.BytesIO(content)) as stored:
        arrays = dict(stored)
    return json.loads(arrays.pop("header").tobytes()), arrays
