"""No one visit, report or stored list stops the `ties` or the `snapshot` job."""

import tracemalloc

import numpy as np
import pytest

from app import graphs
from app.places.tree import PlaceTree
from app.profiles.tables import reports
from app.stats import snapshots
from app.ties import rebuild
from app.ties.scoring import paper
from app.ties.scoring.evidence import Evidence
from app.ties.scoring.semantic_tree import SemanticTree
from app.ties.tables import tie_lists
from app.users.store import members_by_id
from hereabouts_core import tiles
from hereabouts_core.limits import EARLIEST_CLOAK_TIME, HOUR, LATEST_CLOAK_TIME, WEEK
from tests.app.test_quotas import gauge
from tests.app.test_refresh import with_bystanders
from tests.world import NOON, rfc3339


@pytest.mark.parametrize("method", ["default", "paper"])
def test_the_oddest_visits_that_are_accepted_are_scored(sqlite_world, method):
    world = sqlite_world
    people = world.people(3)
    first = -(-EARLIEST_CLOAK_TIME // HOUR) * HOUR
    last = LATEST_CLOAK_TIME // HOUR * HOUR
    visits = [
        {"user_id": person.id, "zoom": zoom, "x": edge, "y": edge, "start": rfc3339(start), "end": rfc3339(end)}
        for person in people
        for zoom in (8, 17)
        for edge in (0, 2**zoom - 1)
        for start, end in ((first, first + HOUR), (first, last), (last - HOUR, last))
    ]
    assert world.backend("POST", "imports/visits", {"visits": visits})["rejected"] == []
    assert rebuild.rebuild(world.app, method)["ties"] == 6


@pytest.mark.parametrize("column", ["signature", "entries"])
def test_a_refresh_that_fails_gives_way_to_a_full_rebuild(sqlite_world, monkeypatch, caplog, column):
    monkeypatch.setattr(rebuild, "FEWEST_FOR_A_REFRESH", 0)
    world = sqlite_world
    with_bystanders(world)
    with world.app.database.write() as connection:
        member = members_by_id(connection, ["b4"])["b4"]
        connection.execute(tie_lists.update().where(tie_lists.c.member == member).values({column: b"cut"}))
    ada = world.person("ada")
    world.befriend([("ada", "b5")])
    assert rebuild.rebuild(world.app, "default")["full"]
    assert ada.ties().keys() == {"b4", "b6"}
    assert gauge(world, "tie_refresh_failed") == 1
    assert "a refresh of the ties failed" in caplog.text
    world.befriend([("ada", "b3")])
    assert not rebuild.rebuild(world.app, "default")["full"]
    assert gauge(world, "tie_refresh_failed") == 0


@pytest.mark.parametrize("damage", [{"schema_id": "lost"}, {"preset": "lost"}, {"codes": b"cut"}], ids=str)
def test_an_unreadable_report_is_left_out_until_it_is_replaced(sqlite_world, damage):
    world = sqlite_world
    report = {"fields": {"age": ["25-29"]}}
    for person in world.people(3):
        world.backend("PUT", f"users/{person.id}/profile", report)
    with world.app.database.write() as connection:
        connection.execute(reports.update().where(reports.c.member == 1).values(damage))
    snapshots.take(world.app, only_if_due=False)
    assert gauge(world, "reports_set_aside") == 1
    assert len(world.rows("app")["snapshots"]) == 1
    world.backend("PUT", "users/p0/profile", report)
    assert len(world.rows("app")["journal_entries"]) == 1  # it may have withheld a field of the unreadable one
    snapshots.take(world.app, only_if_due=False)
    assert gauge(world, "reports_set_aside") == 0


def test_the_papers_method_scores_a_history_of_decades_in_bounded_memory(monkeypatch):
    weeks = 2000
    person = np.repeat([0, 1], weeks)
    start = np.tile(NOON - np.arange(weeks) * WEEK, 2)
    tile = tiles.locate(np.full(2 * weeks, 30.0), np.tile(np.arange(weeks) % 50 / 100 + 1, 2))
    nobody = np.zeros(0, dtype=np.int64)
    evidence = Evidence.of(person, tile, start, start + HOUR, graphs.undirected(nobody, nobody, 2))
    scorer = paper.PaperScorer(evidence, SemanticTree.of(evidence.tile, PlaceTree.of()), paper.Parameters())
    at_once = scorer.scores(0, np.array([1]))

    monkeypatch.setattr(paper, "_CELLS_AT_ONCE", 100_000)
    tracemalloc.start()
    in_parts = scorer.scores(0, np.array([1]))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert at_once > 0
    assert in_parts == pytest.approx(at_once)
    assert peak < weeks * weeks  # under a byte for each pair of weeks
