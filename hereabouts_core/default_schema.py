"""The profile schema that a deployment starts with."""

from hereabouts_core.profiles import AREA, CELLS, Noise, ProfileField, ProfileSchema

AGES = ["15-19", "20-24", "25-29", "30-34", "35-39", "40-44", "45-49", "50-54", "55-59", "60-64", "65-69", "70+"]
ACTIVITIES = ["running", "cycling", "hiking", "swimming", "climbing", "fitness", "team_sports", "racket_sports"]
LEVELS = ["beginner", "intermediate", "advanced"]

FREE_TIMES = [f"{days}_{part}" for days in ("weekday", "weekend") for part in ("morning", "afternoon", "evening")]

FIELDS = {
    "age": ProfileField(values=AGES, ordered=True),
    "sex": ProfileField(values=["female", "male", "other"]),
    "activity": ProfileField(values=ACTIVITIES, most=3),
    "level": ProfileField(values=LEVELS, ordered=True),
    "free_time": ProfileField(values=FREE_TIMES, most=2),
    AREA: ProfileField(values=CELLS),
}
BALANCED = {"age": 2.0, "sex": 0.75, "activity": 1.75, "level": 1.75, "free_time": 1.0, AREA: 0.75}
"""Beyond age's 2, the split is the one that `hereabouts evaluate budget` finds best."""


def _scaled(factor: float) -> dict[str, Noise]:
    """The balanced preset, with every epsilon multiplied."""
    return {name: Noise(epsilon=epsilon * factor) for name, epsilon in BALANCED.items()}


_PAPER = {
    name: Noise(epsilon=BALANCED[name], mechanism="laplace" if field.ordered else "exponential")
    for name, field in FIELDS.items()
    if field.most == 1
}
"""Tong's mechanisms, for the fields to which they apply."""

DEFAULT_SCHEMA = ProfileSchema(
    fields=FIELDS,
    presets={
        "strict": _scaled(0.5),
        "balanced": _scaled(1),
        "relaxed": _scaled(1.5),
        "paper": _scaled(1) | _PAPER,
    },
)
