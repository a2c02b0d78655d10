"""Moving a state to a new phone."""

from typing import Any

from pydantic import BaseModel, ValidationError

from client_sdk import _ledger
from client_sdk._errors import StateError
from client_sdk._state import FORMAT, State

_MERGED = ("replies",)


class _Export(BaseModel):
    hereabouts_state: int
    facts: dict[str, Any]
    queue: list[tuple[str, int, str]]


def export_state(state: State) -> bytes:
    with state.changing():
        facts = {name: state.get(name) for (name,) in state.run("SELECT name FROM facts")}
        queue = state.run("SELECT kind, count, items FROM queue ORDER BY id")
    return _Export(hereabouts_state=FORMAT, facts=facts, queue=queue).model_dump_json().encode()


def import_state(state: State, exported: bytes) -> None:
    """Add to what is here. Ledgers are joined, so that an old backup never gives budget back."""
    try:
        export = _Export.model_validate_json(exported)
    except ValidationError:
        raise StateError("this is not an exported Hereabouts state") from None
    if export.hereabouts_state > FORMAT:
        raise StateError("the export was written by a newer release; upgrade the SDK")
    with state.changing():
        # A schema that was merely fetched here must not displace the one that the report was drawn under.
        if not (state.get("report") and _ledger.has_drawn(state)) and "schema" in export.facts:
            state.drop("schema")
        _ledger.join_ledgers(state, export.facts)
        for name, value in export.facts.items():
            here = state.get(name)
            if name == "shield" and here:
                here = {"zones": here["zones"] + value["zones"], "blur_m": here["blur_m"] or value["blur_m"]}
            state.put(name, value | (here or {}) if name in _MERGED else value if here is None else here)
        for row in export.queue:
            state.run("INSERT INTO queue (kind, count, items) VALUES (?, ?, ?)", *row)


def wipe(state: State) -> None:
    """Forget everything but the ledger, which is for life and holds only costs."""
    with state.changing():
        state.run("DELETE FROM facts WHERE name != 'ledger'")
        state.run("DELETE FROM queue")
        _ledger.forget_fingerprints(state)
    state.run("VACUUM")
