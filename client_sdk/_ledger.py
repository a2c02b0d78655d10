"""Drawing reports within the device's own limits, and the lifetime ledger of what they cost.

The fact `ledger` maps an id to costs by field. A draw made here has a random id. A field that was drawn elsewhere, by
`hereabouts perturb` or another device, has its fingerprint as its id, so it is charged once however often it is seen.
The fact `drawn` lists the fingerprints of the fields drawn here, so that they are not charged again either.
"""

import hashlib
import json
import math
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from client_sdk._errors import BudgetError, ProfileError
from client_sdk._state import State
from hereabouts_core.profiles import AREA, ProfileSchema, Report, SchemaError, Values

_ROUNDING = 1e-9  # costs are logarithms of ratios, so one that is meant to meet a limit may pass it by a hair
_FINGERPRINT_PREFIX = "field:"


@dataclass(frozen=True)
class Budget:
    """The most ε that this device will spend, whatever a server asks for."""

    report: float = 8
    lifetime: float = 16
    fields: Mapping[str, float] = field(default_factory=lambda: {"age": 2})
    """Limits on single fields in one report."""


def spent(state: State) -> float:
    return float(sum(sum(costs.values()) for costs in state.get("ledger", {}).values()))


def has_drawn(state: State) -> bool:
    """Whether the ledger has a draw of the device's own, and not only fields that were drawn elsewhere."""
    return any(not entry_id.startswith(_FINGERPRINT_PREFIX) for entry_id in state.get("ledger", {}))


def saved_report(state: State) -> Report | None:
    saved = state.get("report")
    return Report.model_validate(saved) if saved else None


def field_costs(schema: ProfileSchema, names: Iterable[str], preset: str) -> dict[str, float]:
    try:
        return {name: schema.cost(preset, [name]) for name in names}
    except SchemaError as error:
        raise ProfileError(str(error)) from None


def _checked_costs(
    schema: ProfileSchema, truth: Values, preset: str, budget: Budget, already_spent: float
) -> dict[str, float]:
    """What a report would cost, from the weights that it would be drawn with. Raises if that is past the budget."""
    costs = field_costs(schema, truth, preset)
    total = sum(costs.values())
    for name, limit in budget.fields.items():
        if costs.get(name, 0) > limit + _ROUNDING:
            raise BudgetError(f"the report would spend ε = {costs[name]:.2f} on {name}; this device allows {limit:g}")
    if total > budget.report + _ROUNDING:
        raise BudgetError(f"the report would cost ε = {total:.2f}; this device allows {budget.report:g} for one")
    if already_spent + total > budget.lifetime + _ROUNDING:
        raise BudgetError(
            f"the privacy budget is spent: the report would cost ε = {total:.2f}, "
            f"and {max(budget.lifetime - already_spent, 0):.2f} of {budget.lifetime:g} is left"
        )
    return costs


def draw(state: State, budget: Budget, schema: ProfileSchema, truth: Values, region: str | None, preset: str) -> Report:
    """Draw these fields, charge them and save them. The caller holds the state's transaction, and sends only after it.

    Other fields keep what was drawn for them before, if that was under the same schema and preset.
    """
    costs = _checked_costs(schema, truth, preset, budget, spent(state))
    earlier = saved_report(state)
    try:
        report = schema.perturb(truth, preset, region)
    except SchemaError as error:
        raise ProfileError(str(error)) from None
    if earlier and earlier.schema_id == schema.id and earlier.preset == preset:
        merged = {"fields": earlier.fields | report.fields, "region": report.region or earlier.region}
        report = report.model_copy(update=merged)
        # The merged report must keep to the limits for one report. Its earlier fields are paid for already.
        _checked_costs(schema, report.fields, preset, replace(budget, lifetime=math.inf), already_spent=0)
    # The earlier report's fingerprints are listed before it is replaced, since the server may still hold it.
    state.put("drawn", sorted(drawn_here(state)))
    state.put("ledger", state.get("ledger", {}) | {secrets.token_hex(8): costs})
    state.put("report", report)
    return report


def uncharged_fields(state: State, report: Report) -> list[str]:
    charged = drawn_here(state) | state.get("ledger", {}).keys()
    return [name for name in report.fields if _fingerprint(report, name) not in charged]


def charge_drawn_elsewhere(state: State, report: Report, costs: Mapping[str, float]) -> None:
    """Charge these fields even past the budget: the server has them, whatever this device would have allowed."""
    uncharged = uncharged_fields(state, report)
    entries = {_fingerprint(report, name): {name: cost} for name, cost in costs.items() if name in uncharged}
    if entries:
        state.put("ledger", state.get("ledger", {}) | entries)


def drawn_here(facts: State | Mapping[str, Any]) -> set[str]:
    """The fingerprints of a state's own draws: those listed, and those in its report that did not come from outside."""
    fingerprints = set(facts.get("drawn", []))
    if saved := facts.get("report"):
        report = Report.model_validate(saved)
        fingerprints |= {_fingerprint(report, name) for name in report.fields} - facts.get("ledger", {}).keys()
    return fingerprints


def join_ledgers(state: State, exported: Mapping[str, Any]) -> None:
    """Add another state's ledger. A field that one state drew and the other saw at the server is charged once."""
    drawn = drawn_here(state) | drawn_here(exported)
    entries = exported.get("ledger", {}) | state.get("ledger", {})
    state.put("ledger", {entry_id: costs for entry_id, costs in entries.items() if entry_id not in drawn})
    state.put("drawn", sorted(drawn))


def forget_fingerprints(state: State) -> None:
    """Leave only costs in the ledger. Trying every value against a fingerprint would give the reported one back."""
    entries = {}
    for entry_id, costs in state.get("ledger", {}).items():
        if entry_id.startswith(_FINGERPRINT_PREFIX):
            entry_id = secrets.token_hex(8)
        entries[entry_id] = costs
    state.put("ledger", entries)


def _fingerprint(report: Report, name: str) -> str:
    """Of one field, so that it is known again in a report whose other fields were withheld or drawn again."""
    region = report.region if name == AREA else None
    content = json.dumps([report.schema_id, report.preset, name, sorted(report.fields[name]), region])
    return _FINGERPRINT_PREFIX + hashlib.sha256(content.encode()).hexdigest()[:32]


def without_fields(report: Report, withheld: frozenset[str]) -> Report:
    fields = {name: values for name, values in report.fields.items() if name not in withheld}
    region = report.region if AREA in fields else None
    return report.model_copy(update={"fields": fields, "region": region})
