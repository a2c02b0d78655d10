"""When the public figures move, and what is stored for that."""

import io
import json
from contextlib import closing

import numpy as np
import pytest

from app.profiles.reports import PRESENT
from app.stats import central, packing, snapshots, tables
from hereabouts_core.default_schema import AGES, DEFAULT_SCHEMA, FIELDS
from hereabouts_core.profiles import Noise, ProfileField, ProfileSchema
from hereabouts_infra.db.database import Database
from hereabouts_tools.deployment import backups
from tests.app.test_events import hike
from tests.app.test_stats import populate
from tests.world import CAFE, NOON, World, rfc3339

QUESTIONS = (
    "count?",
    "count?age=20-39&activity=hiking",
    "histogram?field=age",
    "table?field=age&by=sex",
    "mean?field=age",
    "quantile?field=age",
)
LEEDS = "&community=leeds"
LONDON = "&region=9/255/170"


def figures(world, scope=""):
    answers = [world.anyone("GET", f"stats/{question}{scope}") for question in QUESTIONS]
    assert [each.pop("snapshot_at") for each in answers] == [rfc3339(world.now)] * len(answers)
    return answers


def publish(world):
    world.now += 60
    world.backend("POST", "stats/snapshots")


def stored_state(world):
    (row,) = world.rows("app")["snapshot_states"]
    return packing.unpack_state(row.content)


def head_count(world, **scope):
    return world.anyone("GET", "stats/count", **scope)["estimate"]


def report_age(world, user_id, age):
    world.backend("PUT", f"users/{user_id}/profile", {"fields": {"age": [age]}})


@pytest.fixture
def noise_is_one(monkeypatch):
    """Makes a head count tell how many draws it holds."""
    monkeypatch.setattr(central, "noised_head_counts", lambda counts: [count + 1 for count in counts])


def test_an_unchanged_groups_figures_never_move(world):
    def everything():
        preview = world.backend("POST", "events/previews", hike(organizer_id="u0", requirements={"age": "20-39"}))
        areas = world.anyone("GET", f"stats/histogram?field=area{LONDON}")["bins"]
        return [figures(world, scope) for scope in ("", LEEDS, LONDON)], areas, preview["members_who_fit"]

    populate(world, 60, community="leeds", home=CAFE)
    populate(world, 60, seed=1, first=60)
    publish(world)
    before = everything()
    assert [answers[0]["estimate"] for answers in before[0]] == pytest.approx([120, 60, 60], abs=20)
    for _ in range(3):
        publish(world)
        assert everything() == before
        world.wait(days=1)
        assert everything() == before


def test_a_groups_figures_stay_while_others_are_published_again(sqlite_world):
    world = sqlite_world
    populate(world, 60, community="leeds")
    publish(world)
    before = figures(world, LEEDS)
    for batch in range(1, 4):
        populate(world, 60, seed=batch, first=60 * batch, community=f"club{batch}", presets=("strict",), home=CAFE)
        publish(world)
        assert head_count(world) == pytest.approx(60 + 60 * batch, abs=25)
        assert figures(world, LEEDS) == before


@pytest.mark.parametrize("change", ["join", "leave", "erasure", "report"])
@pytest.mark.usefixtures("noise_is_one")
def test_nine_changes_move_nothing_and_the_tenth_does(sqlite_world, change):
    world = sqlite_world
    changes = {
        "join": (lambda number: populate(world, 1, seed=number, first=60 + number, community="leeds"), 70),
        "leave": (lambda number: world.backend("PATCH", f"users/u{number}", {"community": None}), 50),
        "erasure": (lambda number: world.backend("DELETE", f"users/u{59 - number}"), 50),
        "report": (lambda number: report_age(world, f"u{number}", "70+"), 60),
    }
    make_change, final_size = changes[change]
    populate(world, 60, community="leeds")
    publish(world)
    before = figures(world, LEEDS)
    for number in range(9):
        make_change(number)
        publish(world)
        assert figures(world, LEEDS) == before
    assert before[0]["low"] <= final_size <= before[0]["high"]
    make_change(9)
    publish(world)
    assert head_count(world, community="leeds") == final_size + 2


def test_one_person_who_keeps_changing_counts_once(sqlite_world):
    world = sqlite_world
    populate(world, 60, community="leeds")
    publish(world)
    before = figures(world), figures(world, LEEDS)
    for age in AGES:
        for community in (None, "leeds"):
            world.backend("PATCH", "users/u0", {"community": community})
            report_age(world, "u0", age)
            publish(world)
    assert (figures(world), figures(world, LEEDS)) == before


@pytest.mark.usefixtures("noise_is_one")
def test_a_change_that_a_group_does_not_show_is_no_part_of_its_batch(sqlite_world):
    world = sqlite_world
    populate(world, 60, home=CAFE)
    publish(world)
    for number in range(10):
        report = world.backend("GET", f"users/u{number}/profile")
        taken = report["fields"]["area"]
        report["fields"]["area"] = [cell for cell in FIELDS["area"].values if cell not in taken][: len(taken)]
        world.backend("PUT", f"users/u{number}/profile", report)
    publish(world)
    assert (head_count(world), head_count(world, region="9/255/170")) == (61, 62)


@pytest.mark.usefixtures("noise_is_one")
def test_whether_a_group_is_shown_changes_only_with_a_batch(sqlite_world):
    world = sqlite_world
    populate(world, 15, community="leeds")
    publish(world)
    populate(world, 9, first=15, community="leeds")
    publish(world)
    assert head_count(world, community="leeds") is None
    populate(world, 1, first=24, community="leeds")
    publish(world)
    assert head_count(world, community="leeds") == 27
    for number in range(9):
        world.backend("DELETE", f"users/u{number}")
    publish(world)
    assert head_count(world, community="leeds") == 27


@pytest.mark.usefixtures("noise_is_one")
def test_nothing_is_kept_of_the_erased_or_of_an_emptied_group_and_no_small_communitys_name(world):
    populate(world, 25, community="leeds")
    populate(world, 12, first=25, community="rockall")
    populate(world, 9, first=37, community="lundy")
    publish(world)
    stored = b"".join(row.content for name in ("snapshots", "snapshot_states") for row in world.rows("app")[name])
    assert [name in stored for name in (b"leeds", b"rockall", b"lundy")] == [True, False, False]
    assert len(stored_state(world).keys) == 3

    for number in range(26):
        world.backend("DELETE", f"users/u{number}")
    publish(world)
    state = stored_state(world)
    assert set(state.counted.member.tolist()) == {row.member for row in world.rows("app")["users"]}
    assert (len(state.keys), head_count(world, community="leeds")) == (2, None)
    assert b"leeds" not in world.rows("app")["snapshots"][0].content

    for number in range(26, 46):
        world.backend("DELETE", f"users/u{number}")
    publish(world)
    assert (stored_state(world).keys, head_count(world)) == ([], None)


@pytest.mark.parametrize("overtaken", [1, 2])
@pytest.mark.usefixtures("noise_is_one")
def test_snapshots_taken_at_once_neither_lose_nor_double_a_draw(world, overtaken, monkeypatch):
    replica, _ = world.app_replica()
    populate(world, 50)
    publish(world)
    populate(world, 10, first=50)
    work_out = snapshots.publish
    firsts = [60, 70][:overtaken]

    def overtake(*arguments):
        """Between our reading and our writing, a batch joins and another process publishes it."""
        if firsts:
            populate(world, 10, first=firsts.pop(0))
            with monkeypatch.context() as patch:
                patch.setattr(snapshots, "publish", work_out)
                snapshots.take(replica, only_if_due=False)
        return work_out(*arguments)

    monkeypatch.setattr(snapshots, "publish", overtake)
    publish(world)
    assert stored_state(world).draws.tolist() == [1 + overtaken]
    assert head_count(world) == 60 + 10 * overtaken + 1 + overtaken


def test_carried_figures_outlive_a_schema_that_adds_and_drops_fields(sqlite_databases, tmp_path):
    fields = {"age": FIELDS["age"], "diet": ProfileField(values=["any", "vegan"]), "sex": FIELDS["sex"]}
    other = ProfileSchema(fields=fields, presets={"balanced": dict.fromkeys(fields, Noise(epsilon=2))})
    (tmp_path / "schema.json").write_text(other.model_dump_json())
    urls = sqlite_databases.migrated()
    with closing(World(urls)) as world:
        populate(world, 60, community="leeds")
        publish(world)
        before = figures(world, LEEDS)
    with closing(World(urls, app={"profile_schema": tmp_path / "schema.json"})) as world:
        ids = [f"v{number}" for number in range(60)]
        world.backend("POST", "imports/users", {"users": [{"id": each} for each in ids]})
        lines = [{"user_id": each, "report": {"fields": {"diet": ["vegan"]}}} for each in ids]
        world.backend("POST", "imports/reports", {"reports": lines})
        publish(world)
        assert head_count(world, diet="vegan") > 60
        assert head_count(world, diet="vegan", community="leeds") is None
    with closing(World(urls)) as world:
        publish(world)
        assert figures(world, LEEDS) == before


def test_a_restored_backup_draws_no_new_noise(world, databases, tmp_path):
    populate(world, 60)
    publish(world)
    urls = databases.migrated() | {"app": databases.empty()}
    backups.back_up("app", world.app.database, tmp_path / "app")
    with closing(Database(urls["app"])) as empty:
        backups.restore("app", tmp_path / "app", empty, world.app.journal)
    with closing(World(urls)) as restored:
        publish(restored)
        assert figures(restored) == figures(world)


@pytest.mark.usefixtures("noise_is_one")
def test_a_snapshot_without_state_is_served_and_then_followed_by_a_whole_one(world):
    populate(world, 60)
    header = {
        "patterns": {"sex": [[DEFAULT_SCHEMA.id, "balanced", [[PRESENT | 1, 1], [PRESENT | 2, 2]]]]},
        "scopes": [["all", "", 2], ["community", "gone", 1]],
    }
    content = io.BytesIO()
    rows = np.array([[1, 2, 1], [30, 25, 22]], dtype=np.int32)
    np.savez(content, header=np.frombuffer(json.dumps(header).encode(), dtype=np.uint8), rows=rows)
    with world.app.database.write() as connection:
        connection.execute(tables.snapshots.insert().values(taken_at=NOON, content=content.getvalue()))
    assert (head_count(world), head_count(world, community="gone", sex="female")) == (55, 22)
    publish(world)
    assert (head_count(world), head_count(world, community="gone")) == (61, None)
    assert stored_state(world).draws.tolist() == [1]
