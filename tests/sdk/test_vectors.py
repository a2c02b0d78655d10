"""The SDK against the published vectors, and the vectors against the formulas on the protocol page."""

import json
import math
from pathlib import Path

import pytest

from client_sdk import Event, Profile
from hereabouts_core.areas import home_area
from hereabouts_core.default_schema import DEFAULT_SCHEMA
from hereabouts_core.profiles import ProfileSchema

VECTORS = json.loads((Path(__file__).parents[2] / "docs/test-vectors.json").read_text())
SCHEMA = ProfileSchema.model_validate(VECTORS["schema"])


def test_the_schema_is_the_default_one():
    assert SCHEMA.id == VECTORS["schema_id"] == DEFAULT_SCHEMA.id


def test_weights_and_costs():
    for each in VECTORS["weights"]:
        channel = SCHEMA.channel(each["preset"], each["field"])
        epsilon = SCHEMA.presets[each["preset"]][each["field"]].epsilon
        assert SCHEMA.cost(each["preset"], [each["field"]]) == pytest.approx(each["cost"], abs=1e-9)
        if "rows" in each:
            assert [list(map(str, row)) for row in channel.rows[:2]] == each["rows"]
        else:
            assert channel.hit == int(each["hit"]) == math.floor(1e6 * math.exp(epsilon))
            assert getattr(channel, "picks", None) == each.get("picks")


@pytest.mark.parametrize("vector", VECTORS["reports"])
def test_given_random_integers_give_the_given_report(vector):
    draws, truth = list(vector["draws"]), Profile(**vector["profile"]).in_bands(SCHEMA, VECTORS["year"])

    def replay(bound):
        assert bound == int(draws[0]["below"])
        return int(draws.pop(0)["drawn"])

    report = SCHEMA.perturb(truth.values, vector["preset"], truth.region, replay)
    assert (truth.values, report.model_dump(exclude_none=True), draws) == (vector["values"], vector["report"], [])


def test_areas_and_screening():
    assert all(home_area(*each["home"]) == (each["region"], each["cell"]) for each in VECTORS["areas"])
    shown = []
    for each in VECTORS["screening"]:
        event = Event.model_construct(**{"lat": 0, "lon": 0} | each["event"])
        shown.append(Profile(**each["profile"]).in_bands(SCHEMA, VECTORS["year"]).fits(event))
    assert shown == [each["shown"] for each in VECTORS["screening"]]
    assert "".join("xy"[each] for each in shown) == "yyxxyxyxyx" + "xxyxyx" + "yxyxxxxxyy" + "yyyyyy"
