"""A count is about all who hold a value, or says that it may not be."""

import random
from contextlib import closing

from hereabouts_core.default_schema import FIELDS, FREE_TIMES
from hereabouts_core.profiles import Noise, ProfileField, ProfileSchema
from tests.world import World

MEMBERS = 600
HELD = ["weekday_morning", "weekday_evening", "weekend_afternoon", "weekend_morning"]


def schema_covering(most):
    fields = {"free_time": ProfileField(values=FREE_TIMES, most=most), "activity": FIELDS["activity"]}
    fields["sex"] = FIELDS["sex"]
    return ProfileSchema(fields=fields, presets={"balanced": dict.fromkeys(fields, Noise(epsilon=6))})


def serving(schema, urls, tmp_path):
    (tmp_path / "schema.json").write_text(schema.model_dump_json())
    return closing(World(urls, app={"profile_schema": tmp_path / "schema.json"}))


def publish_reports(world, schema):
    rng = random.Random(0)
    truth = {"free_time": HELD, "activity": ["hiking"], "sex": ["female"]}
    ids = [f"u{number}" for number in range(MEMBERS)]
    reports = [schema.perturb(truth, "balanced", None, rng.randrange).model_dump() for _ in ids]
    lines = [{"user_id": user_id, "report": report} for user_id, report in zip(ids, reports, strict=True)]
    world.backend("POST", "imports/users", {"users": [{"id": user_id} for user_id in ids]})
    world.backend("POST", "imports/reports", {"reports": lines})
    world.backend("POST", "stats/snapshots")


def marks(world, **conditions):
    count = world.anyone("GET", "stats/count", **conditions)
    return count["may_undercount"], count["reliable"]


def test_a_count_that_can_fall_short_says_so_even_after_the_schema_is_widened(databases, tmp_path):
    urls = databases.migrated()
    with serving(schema_covering(2), urls, tmp_path) as world:
        publish_reports(world, schema_covering(2))
        assert marks(world, free_time="weekend_morning") == (True, False)
        assert marks(world, activity="hiking") == (True, True)
        assert marks(world, sex="female") == (False, True)
        histogram = world.anyone("GET", "stats/histogram", field="free_time")
        table = world.anyone("GET", "stats/table", field="sex", by="free_time")
        assert (histogram["may_undercount"], table["may_undercount"]) == (True, True)
        assert not any(each["reliable"] for each in histogram["bins"] + table["cells"])
        mornings = world.anyone("GET", "stats/count", free_time="weekend_morning")
        assert (mornings["rounded"], mornings["text"]) == (None, f"more than {mornings['more_than']:,}")
    with serving(schema_covering(6), urls, tmp_path) as world:
        assert marks(world, free_time="weekend_morning") == (True, False)


def test_a_schema_that_covers_every_value_counts_all_holders(databases, tmp_path):
    with serving(schema_covering(6), databases.migrated(), tmp_path) as world:
        publish_reports(world, schema_covering(6))
        assert marks(world, free_time="weekend_morning") == (False, True)
        assert world.anyone("GET", "stats/count", free_time="weekend_morning")["estimate"] > 0.8 * MEMBERS
