"""The profile schema that a deployment starts with."""

from hereabouts_core.profiles import Noise, ProfileField, ProfileSchema

AGES = [*(f"{low}-{low + 4}" for low in range(15, 70, 5)), "70+"]
ACTIVITIES = ["running", "cycling", "hiking", "swimming", "climbing", "fitness", "team_sports", "racket_sports"]
LEVELS = ["beginner", "intermediate", "advanced"]

_BALANCED = {"age": 2.0, "sex": 1.5, "activity": 3.0, "level": 1.5}

DEFAULT_SCHEMA = ProfileSchema(
    fields={
        "age": ProfileField(values=AGES, ordered=True),
        "sex": ProfileField(values=["female", "male", "other"]),
        "activity": ProfileField(values=ACTIVITIES, most=3),
        "level": ProfileField(values=LEVELS, ordered=True),
    },
    presets={"balanced": {name: Noise(epsilon=epsilon) for name, epsilon in _BALANCED.items()}},
)
