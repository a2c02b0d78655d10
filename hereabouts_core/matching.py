"""Conditions on a profile: how they are written, and who meets them. The server and the device both use this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from hereabouts_core.profiles import ProfileSchema, SchemaError, Values, parse_range


@dataclass(frozen=True)
class Selection:
    """The share of each of a field's values that a condition takes in. A band that is cut gets a fraction."""

    shares: tuple[float, ...]

    @property
    def cuts_a_band(self) -> bool:
        return any(0 < share < 1 for share in self.shares)


def select(schema: ProfileSchema, name: str, condition: str | Sequence[str]) -> Selection:
    """Read `hiking`, `20-29`, `intermediate+`, or several of those as a list or with commas between them."""
    field = schema.field(name)
    texts = [condition] if isinstance(condition, str) else condition
    # An unescaped "+" in a query string arrives as a space.
    terms = [(part[:-1] + "+" if part.endswith(" ") else part).strip().lower() for t in texts for part in t.split(",")]
    if not terms:
        raise SchemaError(f"{name}: should name at least one value")
    if field.bands:
        return Selection(_band_shares(name, field.bands, terms))
    chosen: set[int] = set()
    for term in terms:
        open_ended = field.ordered and term.endswith("+") and term not in field.values
        first = schema.indices(name, [term[:-1] if open_ended else term.replace(" ", "_")])[0]
        chosen.update(range(first, len(field.values) if open_ended else first + 1))
    return Selection(tuple(float(index in chosen) for index in range(len(field.values))))


def _band_shares(name: str, bands: list[tuple[int, float]], terms: list[str]) -> tuple[float, ...]:
    ranges = sorted(each for term in terms if (each := parse_range(term)) and each[0] <= each[1])
    if len(ranges) < len(terms):
        raise SchemaError(f"{name}: should be a range such as 20-29 or 60+")
    shares, taken = [0.0] * len(bands), -1.0
    for first, last in ranges:
        for index, (low, high) in enumerate(bands):
            shares[index] += _weight_from(max(first, taken + 1, low), low, high) - _weight_from(
                max(last, taken, low - 1) + 1, low, high
            )
        taken = max(taken, last)
    return tuple(round(share, 9) for share in shares)


def _weight_from(first: float, low: int, high: float) -> float:
    """The share of a band at or above `first`: even over a closed band, halving every five in an open one."""
    if high == float("inf"):
        return float(0.5 ** ((first - low) / 5))
    return max(0.0, (high + 1 - first) / (high + 1 - low))


def requirements_in_bands(schema: ProfileSchema, written: Mapping[str, str | Sequence[str]]) -> dict[str, list[str]]:
    """Spell requirements as the values they allow. Cutting a band would let a series of events bisect a true age."""
    allowed = {}
    for name, condition in written.items():
        selection, values = select(schema, name, condition), schema.fields[name].values
        if selection.cuts_a_band or not any(selection.shares):
            raise SchemaError(f"{name}: should be made of whole bands: {', '.join(values)}")
        allowed[name] = [value for value, share in zip(values, selection.shares, strict=True) if share]
    return allowed


def fits(requirements: Values, truth: Values, levels: Mapping[str, str] | None = None) -> bool:
    """Whether a person holds an allowed value in every required field. An unknown field does not fit.

    A level that is required together with an activity means the level in that activity, where `levels` gives one.
    """
    if levels and "activity" in requirements:
        wanted = [each for each in truth.get("activity", ()) if each in requirements["activity"]]
        truth = {**truth, "level": [levels[each] for each in wanted if each in levels]}
    return all(not set(allowed).isdisjoint(truth.get(name, ())) for name, allowed in requirements.items())


def free_time_of(local: datetime) -> str:
    """The slot of the week that a local time falls in. The small hours belong to the evening before."""
    local -= timedelta(hours=4)
    part = "morning" if local.hour < 8 else "afternoon" if local.hour < 13 else "evening"
    return f"{'weekend' if local.weekday() >= 5 else 'weekday'}_{part}"
