import numpy as np

from hereabouts_core.default_schema import DEFAULT_SCHEMA
from hereabouts_tools.population import draw_people


def populate(world, count, seed=0, first=0):
    rng = np.random.default_rng(seed)
    people, ids = draw_people(count, rng), [f"u{first + number}" for number in range(count)]
    truths = [people.profile(number, 2026).values(DEFAULT_SCHEMA, 2026) for number in range(count)]
    reports = [
        DEFAULT_SCHEMA.perturb(truth, "balanced", lambda n: int(rng.integers(n))).model_dump() for truth in truths
    ]
    world.backend("POST", "imports/users", {"users": [{"id": each} for each in ids]})
    lines = [{"user_id": each, "report": report} for each, report in zip(ids, reports, strict=True)]
    assert world.backend("POST", "imports/reports", {"reports": lines})["accepted"] == count
    return truths


def test_a_count_inverts_the_noise(world):
    truths = populate(world, 4000)
    world.backend("POST", "stats/snapshots")
    truth = sum(t["age"][0] in ("20-24", "25-29") and "hiking" in t["activity"] for t in truths)
    count = world.anyone("GET", "stats/count", age="20-29", activity="hiking")
    assert count["low"] <= truth <= count["high"] < count["low"] + truth


def test_answers_do_not_change_within_a_period(world):
    populate(world, 200)
    world.wait()
    before = world.anyone("GET", "stats/count", age="20-29")
    populate(world, 50, seed=1, first=200)
    world.wait(hours=23)
    assert world.anyone("GET", "stats/count", age="20-29") == before
    world.wait(hours=1)
    assert world.anyone("GET", "stats/count")["estimate"] > 230


def test_too_few_members_give_no_number(sqlite_world):
    assert sqlite_world.anyone("GET", "stats/count", age="20-29")["estimate"] is None
    populate(sqlite_world, 2)
    sqlite_world.backend("POST", "stats/snapshots")
    assert "too few" in sqlite_world.anyone("GET", "stats/count", age="20-29")["reason"]


def test_a_report_that_no_device_could_draw_is_refused(sqlite_world):
    ada = sqlite_world.user("ada")
    for fields in ({"age": ["31"]}, {"age": []}, {"age": ["20-24", "25-29"]}, {"salary": ["high"]}, {"age": 31}):
        assert next(iter(fields)) in ada("PUT", "users/ada/profile", {"fields": fields}, status=422)["detail"]
    ada("PUT", "users/ada/profile", {"fields": {"age": ["20-24"]}})
    assert ada("GET", "users/ada/profile")["fields"] == {"age": ["20-24"]}
