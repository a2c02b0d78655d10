"""Which report to send: the saved one, the one that the app server already holds, or a new draw.

The app server may make up the report that it claims to hold. So nothing here compares that report with the true
profile, and no claim leads to more noised data than the answer "there is none" would.
"""

from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime

from pydantic import ConfigDict, Field

from client_sdk import _ledger
from client_sdk._errors import ApiError, BudgetError, NetworkError, UsageError
from client_sdk._http import Server
from client_sdk._ledger import Budget
from client_sdk._profile import Banded, Profile
from client_sdk._state import State
from hereabouts_core.profiles import ProfileSchema, Report, ReportedFields, SchemaError


class _StoredReport(Report):
    """A report as an answer. Unknown keys are ignored, so that the SDK outlives additions."""

    model_config = ConfigDict(extra="ignore")

    fields: ReportedFields = Field(default={})


def adopt_stored_report(state: State, app: Server, path: str, token: str, pinned: ProfileSchema) -> None:
    """Charge whatever was drawn elsewhere in the app server's report, and save the report if this device has none."""
    stored = _fetch_report(app, path, token, pinned)
    if stored is None:
        return
    costs = {}
    if uncharged := _ledger.uncharged_fields(state, stored):
        costs = _costs_of_stored(app, stored, uncharged, pinned)
    with state.changing():
        _ledger.charge_drawn_elsewhere(state, stored, costs)
        if _ledger.saved_report(state) is None:
            state.put("report", stored)


def report_to_send(
    state: State, budget: Budget, schema: ProfileSchema, profile: Profile, preset: str, fresh: bool | Collection[str]
) -> Report:
    """The saved report, after any draw that is due. The caller holds the state's transaction."""
    saved = _ledger.saved_report(state)
    # Another device of this person may have drawn fields that the app server does not admit to.
    has_joined = state.get("enrolment", {}).get("joined")
    if not fresh:
        if saved and (has_joined or _ledger.has_drawn(state)):
            return saved
        if has_joined:
            raise UsageError("another device may have reported; import its state, or pass fresh=True")

    truth = profile.in_bands(schema, datetime.now(UTC).year)
    reportable = truth.values.keys() - profile.withheld
    if saved and not fresh:
        return _completed(state, budget, schema, saved, truth, reportable - saved.fields.keys(), preset)
    if fresh and not isinstance(fresh, bool):
        reportable &= set(fresh)
    if not reportable:
        raise UsageError("there is nothing to report; call set_profile first")
    values = {name: truth.values[name] for name in reportable}
    return _ledger.draw(state, budget, schema, values, truth.region, preset)


def _completed(
    state: State, budget: Budget, schema: ProfileSchema, adopted: Report, truth: Banded, missing: set[str], preset: str
) -> Report:
    """An adopted report with its missing fields drawn, if the limits allow that, and otherwise as it is.

    A report has one schema and one preset. The server chose the adopted report's, so they are used only if they are
    the pinned schema and a preset that costs no more on any field than the one that the caller asked for.
    """
    if not missing or adopted.schema_id != schema.id:
        return adopted
    allowed = _ledger.field_costs(schema, missing, preset)
    needed = _ledger.field_costs(schema, missing, adopted.preset)
    if any(needed[name] > allowed[name] for name in missing):
        return adopted
    values = {name: truth.values[name] for name in missing}
    with suppress(BudgetError):
        return _ledger.draw(state, budget, schema, values, truth.region, adopted.preset)
    return adopted


def _fetch_report(app: Server, path: str, token: str, pinned: ProfileSchema) -> Report | None:
    try:
        stored = app.ask(_StoredReport, "GET", path, token)
    except ApiError as error:
        if error.status == 404:
            return None
        raise
    if not stored.fields:
        return None
    schema_id = stored.schema_id or pinned.id
    return Report(fields=stored.fields, preset=stored.preset, schema_id=schema_id, region=stored.region)


def _costs_of_stored(app: Server, stored: Report, names: list[str], pinned: ProfileSchema) -> dict[str, float]:
    """What these fields cost, by the weights of the report's own schema. That schema is never pinned or drawn under."""
    schema = pinned
    if stored.schema_id != pinned.id:
        schema = app.ask(ProfileSchema, "GET", "profile-schema", None, schema_id=stored.schema_id)
    if schema.id != stored.schema_id:
        raise NetworkError(f"{app.url.host} does not give the schema of the report that it holds")
    try:
        schema.check(stored)
    except SchemaError as error:
        raise NetworkError(f"{app.url.host} holds a report that nobody could have drawn: {error}") from None
    return _ledger.field_costs(schema, names, stored.preset)
