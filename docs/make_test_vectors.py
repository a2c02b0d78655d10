"""Write the test vectors for other implementations of the client: python docs/make_test_vectors.py"""

import json
import random
from pathlib import Path

from client_sdk import Event, Profile
from hereabouts_core import noise
from hereabouts_core.areas import home_area
from hereabouts_core.default_schema import DEFAULT_SCHEMA

YEAR = 2027
HOMES = [(30.2672, -97.7431), (-33.8688, 151.2093), (69.6492, 18.9553), (-16.8, 179.99)]
PROFILES = [
    {
        "birth_year": 1995,
        "sex": "female",
        "activities": {"running": "advanced", "hiking": "beginner", "cycling": None, "climbing": "beginner"},
        "free_times": ["weekend_morning"],
        "home": HOMES[0],
        "travel_km": 12,
    },
    {"birth_year": 1950, "activities": {}},
]
EVENTS = [
    {"requirements": {}},
    {"requirements": {"age": ["25-29", "30-34"], "sex": ["female", "other"]}},
    {"requirements": {"age": ["70+"]}},
    {"requirements": {"age": ["32"]}},
    {"requirements": {"activity": ["climbing"]}},
    {"requirements": {"activity": ["hiking"], "level": ["intermediate", "advanced"]}},
    {"requirements": {"activity": ["hiking", "running"], "level": ["advanced"]}},
    {"requirements": {"free_time": ["weekday_evening"]}},
    {"requirements": {}, "within_reach": True, "lat": 30.42, "lon": -97.7},
    {"requirements": {}, "within_reach": True, "lat": 30.45, "lon": -97.7},
]


def weights(channel):
    """Weights can pass 2^64, so they are strings."""
    if isinstance(channel, noise.WeightTable):
        return {"rows": [[str(weight) for weight in channel.rows[truth]] for truth in (0, 1)]}
    return {"hit": str(channel.hit)} | ({"picks": channel.picks} if isinstance(channel, noise.SubsetSelection) else {})


def report(profile, preset, rng):
    draws, truth = [], Profile(**profile).in_bands(DEFAULT_SCHEMA, YEAR)

    def randbelow(bound):
        draws.append({"below": str(bound), "drawn": str(drawn := rng.randrange(bound))})
        return drawn

    drawn = DEFAULT_SCHEMA.perturb(truth.values, preset, truth.region, randbelow).model_dump(exclude_none=True)
    return {"profile": profile, "values": truth.values, "preset": preset, "draws": draws, "report": drawn}


def is_shown(profile, event):
    return Profile(**profile).in_bands(DEFAULT_SCHEMA, YEAR).fits(Event.model_construct(**event))


def vectors():
    rng, presets = random.Random(0), DEFAULT_SCHEMA.presets
    return {
        "year": YEAR,
        "schema": DEFAULT_SCHEMA.model_dump(),
        "schema_id": DEFAULT_SCHEMA.id,
        "weights": [
            {"preset": preset, "field": name, **weights(channel), "cost": round(noise.cost(channel), 9)}
            for preset in presets
            for name in presets[preset]
            for channel in [DEFAULT_SCHEMA.channel(preset, name)]
        ],
        "areas": [
            {"home": home, "region": region, "cell": cell} for home in HOMES for region, cell in [home_area(*home)]
        ],
        "reports": [report(profile, preset, rng) for profile in PROFILES for preset in presets],
        "screening": [
            {"profile": p, "event": event, "shown": is_shown(p, event)} for p in PROFILES for event in EVENTS
        ],
    }


if __name__ == "__main__":
    parts = (
        f'"{name}": '
        + ("[\n  " + ",\n  ".join(map(json.dumps, value)) + "\n]" if isinstance(value, list) else json.dumps(value))
        for name, value in vectors().items()
    )
    Path(__file__).with_name("test-vectors.json").write_text("{\n" + ",\n".join(parts) + "\n}\n")
