"""Conditions on every figure, words to print, and revalidation."""

import numpy as np
import pytest

from app.stats import estimation, queries, wording
from app.stats.subgroups import Subgroup
from hereabouts_core.default_schema import AGES, DEFAULT_SCHEMA
from hereabouts_tools.evaluation import simulation
from hereabouts_tools.simulation.population import one_hot
from tests.app.test_stats import holds, populate


def test_every_figure_takes_conditions(sqlite_world):
    def ask(path, **query):
        return sqlite_world.anyone("GET", f"stats/{path}", **query)

    people = populate(sqlite_world, 4000)
    sqlite_world.backend("POST", "stats/snapshots")
    women = ask("count", sex="female")
    histogram = ask("histogram", field="age", sex="female")
    table = ask("table", field="age", by="level", sex="female")
    for answer, parts in ((histogram, histogram["bins"]), (table, table["cells"])):
        assert sum(each["estimate"] for each in parts) == answer["total"] == women["estimate"]
        assert max(each["high"] for each in parts) <= women["high"]
    assert holds(histogram["bins"][3], (people.female & (people.age // 5 == 6)).sum())
    assert (
        max(each["estimate"] for each in ask("histogram", field="activity", sex="female")["bins"]) < women["estimate"]
    )
    assert holds(ask("mean", field="age", sex="female"), people.age[people.female].mean())

    older = people.age[people.age >= 50]
    for figure, truth in (("mean", older.mean()), ("quantile", np.median(older))):
        answer = ask(figure, field="age", age="50+")
        assert holds(answer, truth)
        assert answer["low"] >= 50
    assert {each["high"] for each in ask("histogram", field="age", age="50+")["bins"][:7]} == {0}


def test_a_small_club_gets_bounded_figures_and_words(sqlite_world):
    def ask(path, **query):
        return sqlite_world.anyone("GET", f"stats/{path}", **query)

    populate(sqlite_world, 300)
    sqlite_world.backend("POST", "stats/snapshots")
    everyone = ask("count")
    assert (everyone["text"] in ("about 290", "about 300", "about 310"), everyone["reason"]) == (True, None)
    assert everyone["high"] > everyone["estimate"]
    cells = ask("table", field="activity", by="free_time")["cells"]
    assert max(each["high"] for each in [*cells, ask("count", age="15-69")]) == everyone["estimate"]
    rare = ask("count", age="70+", activity="hiking", sex="other")
    assert (rare["text"], rare["more_than"], "reports" in rare["reason"]) == (None, None, True)
    assert "about 20 reports" in ask("count", community="atlantis")["reason"]


def test_a_browser_revalidates_and_sees_a_new_snapshot_at_once(sqlite_world):
    def ask(tag):
        return sqlite_world.anyone.raw("GET", "stats/count", headers={"If-None-Match": tag})

    tag = sqlite_world.anyone.raw("GET", "stats/count").headers["etag"]
    same = ask(f'"other", W/{tag}')
    assert (same.status_code, same.content, same.headers["etag"]) == (304, b"", tag)
    assert (same.headers["cache-control"], same.headers["access-control-allow-origin"]) == ("public, no-cache", "*")
    populate(sqlite_world, 50)
    sqlite_world.backend("POST", "stats/snapshots")
    assert ask(tag).json()["estimate"] > 0


@pytest.mark.parametrize(
    ("figure", "text"),
    [
        ((1240, 1105, 1375), "about 1,200"),
        ((12_480, 12_460, 12_499), "about 12,480"),
        ((620, 285, 956), "more than 280"),
        ((800, 500, 1100), "more than 490"),
        ((40, 11, 70), "more than 10"),
        ((40, 10, 70), None),
        ((0, 0, 30), None),
    ],
)
def test_a_count_in_words(figure, text):
    assert queries.figure(estimation.Estimate(*figure))["text"] == text


def test_the_reports_needed_would_give_a_bound_and_a_fifth_fewer_would_not():
    def low_with(reports):
        return 40 * reports / 300 - 90 * (reports / 300) ** 0.5

    needed = wording.reports_needed(40, 0, 130, 300)
    assert low_with(0.8 * needed) < wording.LEAST_BOUND < low_with(needed)


def test_a_subgroups_intervals_cover_and_would_not_if_40_percent_narrower(monkeypatch):
    """The women are far younger than the rest. Each band stands for one number, so that its width hides no miss."""
    rng = np.random.default_rng(0)
    sex = rng.integers(2, size=3000)
    band = rng.binomial(len(AGES) - 1, np.where(sex == 0, 0.3, 0.6))
    truths = {"age": one_hot(band, len(AGES)), "sex": one_hot(sex, 3)}
    numbers, _ = queries.edges(DEFAULT_SCHEMA, "age")
    populations = [
        simulation.published(DEFAULT_SCHEMA, simulation.noised(DEFAULT_SCHEMA, truths, rng), rng) for _ in range(100)
    ]
    subgroups = [Subgroup(each, {"sex": np.eye(3)[0]}) for each in populations]
    # A quantile on the very edge of its band is the hardest to cover.
    share = (band[sex == 0] <= 3).mean() - 1e-6

    means = [each.mean("age", numbers, numbers) for each in subgroups]
    assert np.mean([each.low <= numbers[band[sex == 0]].mean() <= each.high for each in means]) >= 0.93
    assert np.mean([each.high < numbers[band].mean() for each in means]) > 0.5  # most rule out everyone's mean
    quantiles = [each.quantile("age", share) for each in subgroups]
    assert np.mean([first <= 3 <= last for _, first, last in quantiles]) >= 0.93
    assert np.median([last - first for _, first, last in quantiles]) <= 2
    monkeypatch.setattr(estimation, "Z_95", 0.6 * estimation.Z_95)
    means = [each.mean("age", numbers, numbers) for each in subgroups]
    assert np.mean([each.low <= numbers[band[sex == 0]].mean() <= each.high for each in means]) < 0.93
