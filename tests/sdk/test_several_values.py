"""What is reported depends on the values that a person holds, and not on their order."""

from itertools import combinations, permutations

import pytest

from client_sdk import Profile
from hereabouts_core.default_schema import DEFAULT_SCHEMA
from hereabouts_core.noise import MISS, largest_ratio


@pytest.mark.parametrize("name", ["activity", "free_time"])
def test_every_value_held_weighs_the_same_and_holding_many_costs_no_more(name):
    channel = DEFAULT_SCHEMA.channel("balanced", name)
    truths = [held for count in range(channel.size + 1) for held in combinations(range(channel.size), count)]
    rows = [channel.weights(held) for held in truths]
    assert largest_ratio(rows) == channel.ratio
    assert len({sum(row) for row in rows}) == 1
    for held, row in zip(truths[1:], rows[1:], strict=True):
        (weight,) = {row[value] for value in held}
        assert weight > MISS


def test_the_order_of_a_profiles_lists_changes_nothing():
    levels = {"running": "beginner", "hiking": "advanced", "cycling": None, "climbing": "intermediate"}
    drawn_from = set()
    for order in permutations(levels.items()):
        values = Profile(activities=dict(order)).in_bands(DEFAULT_SCHEMA, 2027).values
        drawn_from.add((*DEFAULT_SCHEMA.true_indices("activity", values["activity"]), *values["level"]))
    assert drawn_from == {(0, 1, 2, 4, "advanced")}
