"""From a request's parameters to an answer."""

import math
from collections.abc import Sequence

import numpy as np
from starlette.datastructures import QueryParams

from app.stats.estimation import Estimate, Population
from app.stats.schemas import Figure
from hereabouts_core import matching
from hereabouts_core.arrays import Floats
from hereabouts_core.profiles import AREA, ProfileField, ProfileSchema, SchemaError

_OPEN_BAND_WIDTH = 20


def conditions(schema: ProfileSchema, parameters: QueryParams) -> dict[str, Floats]:
    """Every parameter but the scope's is a condition on a field."""
    found = {}
    for name in parameters.keys() - {"community", "region"}:
        if not name.isidentifier() or len(name) > 40:
            raise SchemaError(f"?: not a profile field; the fields are {', '.join(schema.fields)}")
        found[name] = np.array(matching.select(schema, name, parameters.getlist(name)).shares)
        if schema.fields[name].most > 1 and found[name].sum() > 1:
            raise SchemaError(f"{name}: ask for one value at a time, since a report names one of a member's values")
    return dict(sorted(found.items()))


def require_region(fields: Sequence[str], region: str | None) -> None:
    if AREA in fields and not region:
        raise SchemaError("region: needed with area, whose cells divide one region")


def figure(estimate: Estimate, rounded: int | None = None) -> dict[str, int | bool]:
    value = round(estimate.value) if rounded is None else rounded
    low, high = min(round(estimate.low), value), max(round(estimate.high), value)
    return Figure(estimate=value, low=low, high=high, reliable=0 < value >= high - low).model_dump()


def rounded_together(estimates: Sequence[Estimate]) -> list[int]:
    """Round so that the parts still add up to their rounded sum."""
    values = np.array([each.value for each in estimates])
    whole = np.floor(values).astype(int)
    whole[np.argsort(whole - values, kind="stable")[: round(values.sum()) - whole.sum()]] += 1
    return list(whole.tolist())


def edges(schema: ProfileSchema, name: str) -> tuple[Floats, Floats]:
    """The lowest and highest number that each of an ordered field's values stands for."""
    field: ProfileField = schema.field(name)
    if not field.ordered or field.most > 1:
        raise SchemaError(f"field: {name} has no order")
    bands = field.bands or [(place, place) for place in range(1, len(field.values) + 1)]
    lows, highs = np.array(bands, dtype=float).T
    return lows, np.where(np.isinf(highs), lows + _OPEN_BAND_WIDTH, highs)


def quantile(population: Population, name: str, share: float, lows: Floats, highs: Floats) -> Estimate:
    position, first, last = population.quantile(name, share)
    band = min(math.floor(position), len(lows) - 1)
    return Estimate(lows[band] + (position - band) * (highs[band] - lows[band]), lows[first], highs[last])


def measure(estimate: Estimate, lows: Floats, highs: Floats) -> dict[str, float | bool]:
    value, low, high = (round(float(each), 2) for each in estimate)
    return {"estimate": value, "low": low, "high": high, "reliable": bool(high - low <= (highs[-1] - lows[0]) / 4)}
