from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import networkx as nx
import numpy as np
import pytest

from app import graphs
from app.events.selection import k_core
from hereabouts_core.limits import WEEK
from tests.world import CAFE, NOON, rfc3339


def club(world, size=12, hangers_on=5):
    """A clique around `m0`, and people who know only `m0`."""
    members, others = [f"m{n}" for n in range(size)], [f"h{n}" for n in range(hangers_on)]
    world.backend("POST", "imports/users", {"users": [{"id": each} for each in members + others]})
    world.befriend([*combinations(members, 2), *(("m0", each) for each in others)])


def hike(**fields):
    where = {"starts_at": rfc3339(NOON + WEEK), "lat": CAFE[0], "lon": CAFE[1]}
    return {"organizer_id": "m0", "title": "Hike", "capacity": 3, "min_friends": 2, **where, **fields}


@pytest.mark.parametrize("k", [1, 2, 3])
def test_the_k_core_agrees_with_networkx(k):
    graph = nx.gnm_random_graph(200, 420, seed=k)
    inside = k_core(graphs.undirected(*np.array(graph.edges).T, 200), np.arange(200) < 180, k)
    assert set(np.flatnonzero(inside)) == set(nx.k_core(graph.subgraph(range(180)), k))


@pytest.mark.parametrize("strategy", ["waves", "greedy", "k-core"])
def test_invitees_come_from_the_k_core(sqlite_world, strategy):
    club(sqlite_world)
    event = sqlite_world.backend("POST", "events", hike(strategy=strategy), status=201)
    invited = [each["user_id"] for each in sqlite_world.backend.items(f"events/{event['id']}/invitations")]
    assert len(invited) >= 3
    assert all(each.startswith("m") and each != "m0" for each in invited)


def test_racing_accepts_never_overfill_an_event(world):
    club(world)
    event = world.backend("POST", "events", hike(strategy="greedy"))
    ids = [each["id"] for each in world.backend.items(f"events/{event['id']}/invitations")]
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda each: world.backend("POST", f"invitations/{each}/accept")["status"], ids * 2))
    assert answers.count("accepted") == 2 * 3
    assert answers.count("waitlisted") == 2 * (len(ids) - 3) > 0


def test_later_waves_fill_the_seats_that_are_left(world):
    club(world)
    event = world.backend("POST", "events", hike())
    first = world.backend.items(f"events/{event['id']}/invitations")
    world.backend("POST", f"invitations/{first[0]['id']}/accept")
    world.wait(days=1)
    assert len(world.backend.items(f"events/{event['id']}/invitations")) > len(first)


def test_an_event_is_checked_field_by_field(sqlite_world):
    club(sqlite_world)
    for fault in ({"capacity": 0}, {"lat": 91}, {"starts_at": "2036-01-01T10:00:00"}, {"starts_at": rfc3339(NOON)}):
        assert sqlite_world.backend("POST", "events", hike(**fault), status=422)["errors"][0]["field"] in fault
    assert "age" in sqlite_world.backend("POST", "events", hike(requirements={"age": "21-23"}), status=422)["detail"]
    assert "organizer_id" in sqlite_world.backend("POST", "events", hike(organizer_id="x"), status=404)["detail"]
