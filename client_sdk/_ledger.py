"""Drawing reports within the device's own limits, and the lifetime ledger of what they cost."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field

from client_sdk._errors import BudgetError, ProfileError
from client_sdk._state import State
from hereabouts_core.profiles import AREA, ProfileSchema, Report, SchemaError, Values

NARROWEST_AGE_BAND = 5

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Budget:
    """The most ε that this device will spend, whatever a server asks for."""

    report: float = 8
    lifetime: float = 16
    fields: Mapping[str, float] = field(default_factory=lambda: {"age": 2})
    """Limits on single fields in one report."""


def spent(state: State) -> float:
    return float(sum(sum(costs.values()) for costs in state.get("ledger", {}).values()))


def saved_report(state: State) -> Report | None:
    saved = state.get("report")
    return Report.model_validate(saved) if saved else None


def require_safe(schema: ProfileSchema) -> ProfileSchema:
    """Refuse a schema whose bands would let events single out a year of birth."""
    if "age" in schema.fields and any(
        high - low + 1 < NARROWEST_AGE_BAND for low, high in schema.fields["age"].bands or [(0, 0)]
    ):
        raise BudgetError(f"the server's schema does not give age in bands of at least {NARROWEST_AGE_BAND} years")
    return schema


def costs_of(schema: ProfileSchema, truth: Values, preset: str, budget: Budget, already: float = 0) -> dict[str, float]:
    """What a report would cost, from the weights that it would be drawn with. Raises if that is past the budget."""
    try:
        costs = {name: schema.cost(preset, [name]) for name in truth}
    except SchemaError as error:
        raise ProfileError(str(error)) from None
    total = sum(costs.values())
    for name, limit in budget.fields.items():
        if costs.get(name, 0) > limit + _ROUNDING:
            raise BudgetError(f"the report would spend ε = {costs[name]:.2f} on {name}; this device allows {limit:g}")
    if total > budget.report + _ROUNDING:
        raise BudgetError(f"the report would cost ε = {total:.2f}; this device allows {budget.report:g} for one")
    if already + total > budget.lifetime + _ROUNDING:
        raise BudgetError(
            f"the privacy budget is spent: the report would cost ε = {total:.2f}, "
            f"and {max(budget.lifetime - already, 0):.2f} of {budget.lifetime:g} is left"
        )
    return costs


def draw(state: State, budget: Budget, schema: ProfileSchema, truth: Values, region: str | None, preset: str) -> Report:
    """Draw these fields, charge them and save them. The caller holds the state's transaction, and sends only after it.

    Other fields keep what was drawn for them before, if that was under the same schema and preset.
    """
    costs, earlier = costs_of(schema, truth, preset, budget, spent(state)), saved_report(state)
    try:
        report = schema.perturb(truth, preset, region)
    except SchemaError as error:
        raise ProfileError(str(error)) from None
    if earlier and (earlier.schema_id, earlier.preset) == (schema.id, preset):
        whole = {"fields": earlier.fields | report.fields, "region": report.region or earlier.region}
        report = report.model_copy(update=whole)
        costs_of(schema, report.fields, preset, Budget(budget.report, float("inf"), budget.fields))
    state.put("ledger", state.get("ledger", {}) | {secrets.token_hex(8): costs})
    state.put("report", report)
    return report


def without(report: Report, withheld: frozenset[str]) -> Report:
    fields = {name: values for name, values in report.fields.items() if name not in withheld}
    return report.model_copy(update={"fields": fields, "region": report.region if AREA in fields else None})
