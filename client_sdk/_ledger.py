"""Drawing reports within the device's own limits, and the lifetime ledger of what they cost."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from client_sdk._errors import BudgetError, ProfileError
from client_sdk._state import State
from hereabouts_core.profiles import ProfileSchema, Report, SchemaError, Values

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Budget:
    """The most ε that this device will spend, whatever a server asks for."""

    report: float = 8
    lifetime: float = 16
    fields: Mapping[str, float] = field(default_factory=lambda: {"age": 2})
    """Limits on single fields in one report."""


def spent(state: State) -> float:
    return float(sum(sum(entry["costs"].values()) for entry in state.get("ledger", [])))


def saved_report(state: State) -> Report | None:
    saved = state.get("report")
    return Report.model_validate(saved) if saved else None


def draw(state: State, budget: Budget, schema: ProfileSchema, truth: Values, preset: str, now: int) -> Report:
    """Draw a report, charge it and save it. The caller holds the state's transaction, and sends only after it ends."""
    try:
        costs = {name: schema.cost(preset, [name]) for name in truth}
        _require_within(budget, costs, spent(state))
        report = schema.perturb(truth, preset)
    except SchemaError as error:
        raise ProfileError(str(error)) from None
    state.put("ledger", [*state.get("ledger", []), {"at": now, "costs": costs}])
    state.put("report", report)
    return report


def _require_within(budget: Budget, costs: Mapping[str, float], already: float) -> None:
    total = sum(costs.values())
    for name, limit in budget.fields.items():
        if costs.get(name, 0) > limit + _ROUNDING:
            raise BudgetError(f"the schema would spend ε = {costs[name]:.2f} on {name}; this device allows {limit:g}")
    if total > budget.report + _ROUNDING:
        raise BudgetError(f"the report would cost ε = {total:.2f}; this device allows {budget.report:g} for one")
    if already + total > budget.lifetime + _ROUNDING:
        raise BudgetError(
            f"the privacy budget is spent: the report would cost ε = {total:.2f}, "
            f"and {max(budget.lifetime - already, 0):.2f} of {budget.lifetime:g} is left"
        )
