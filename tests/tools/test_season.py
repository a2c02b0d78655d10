"""The evaluation of invitations, which plays a season on the app server."""

import json
from itertools import combinations

import networkx as nx
import numpy as np
import pytest

from app import graphs
from hereabouts_tools.evaluation import ceiling, club, season
from tests.world import command


def matrix(graph):
    return graphs.undirected(*np.array(graph.edges).T, len(graph))


def good_seats(graph, organizer, attendees):
    there = graph.subgraph([organizer, *attendees])
    return sum(there.degree(each) >= 2 for each in attendees)


@pytest.mark.parametrize("seed", range(6))
def test_the_ceiling_is_the_best_of_all_choices(seed):
    graph = nx.gnm_random_graph(14, 20, seed=seed)
    willing = np.arange(2, 14)
    best = max(good_seats(graph, 0, chosen) for chosen in combinations(willing.tolist(), 5))
    assert ceiling.most_good_seats(matrix(graph), 0, willing, capacity=5, min_friends=2) == best


@pytest.mark.parametrize(("capacity", "seats"), [(9, 3), (2, 2)])
def test_conditional_seats_are_bounded_by_the_core_of_the_willing(capacity, seats):
    """The ceiling also counts the middle of the chain 4-5-6, whose ends would have no good seat."""
    graph = matrix(nx.Graph([(0, 1), (1, 2), (2, 3), (3, 0), (4, 5), (5, 6)]))
    willing = np.arange(1, 7)
    assert ceiling.most_conditional_seats(graph, 0, willing, capacity, min_friends=2) == seats
    assert ceiling.most_good_seats(graph, 0, willing, capacity=9, min_friends=2) == 4


@pytest.mark.parametrize(("behaviour", "correlation"), [("realistic", 0), ("habitual", 1 / 3)])
def test_the_club_is_as_the_manual_says(behaviour, correlation):
    graph = matrix(nx.powerlaw_cluster_graph(6000, 5, 0.5, seed=0))
    drawn = club.draw_club(graph, 8, behaviour, np.random.default_rng(0))
    assert (len(drawn.people), graphs.degrees(drawn.friends).mean()) == (2000, pytest.approx(5, abs=0.3))
    assert [each.fits.mean() for each in drawn.occasions[:4]] == pytest.approx([0.65, 0.29, 0.13, 0.12], abs=0.04)
    first, again = drawn.occasions[0], drawn.occasions[4]
    assert first.would_accept[first.fits].mean() == pytest.approx(0.25, abs=0.04)
    assert first.would_decline[first.fits].mean() == pytest.approx(0.1, abs=0.03)
    measured = np.corrcoef(first.would_accept[first.fits], again.would_accept[first.fits])[0, 1]
    assert measured == pytest.approx(correlation, abs=0.08)


def test_a_season_takes_no_setting_from_the_environment(monkeypatch):
    monkeypatch.setenv("HEREABOUTS_APP_WEEKLY_INVITATIONS", "1")
    with season._running_service(seed=0) as service:
        assert service.server.settings.weekly_invitations == 30


def test_waves_seat_only_those_who_were_invited_and_willing_and_a_seed_repeats_them():
    graph = matrix(nx.powerlaw_cluster_graph(300, 3, 0.8, seed=1))
    drawn = club.draw_club(graph, 1, "realistic", np.random.default_rng(0))
    setting = season.Setting(has_undeclared_friends=True, has_likely_ties=True)
    (outcome,) = season.play(drawn, setting, newcomer_share=0.1, seed=0)
    assert len(outcome.attendees) > 20
    assert set(outcome.attendees) <= set(outcome.invited) & set(np.flatnonzero(drawn.occasions[0].would_accept))
    assert season.play(drawn, setting, newcomer_share=0.1, seed=0) == [outcome]


def test_the_evaluation_can_be_recomputed_from_its_json(tmp_path):
    graph = nx.powerlaw_cluster_graph(300, 3, 0.8, seed=1)
    (tmp_path / "friends.csv").write_text("user_a,user_b\n" + "".join(f"{a},{b}\n" for a, b in graph.edges))
    options = "--events", 3, "--paper-events", 5, "--newcomer-share", 0.2, "--plots", tmp_path, "--json"
    done = command("evaluate", "invitations", "--friends", tmp_path / "friends.csv", *options, "--setting", "board")
    results = json.loads(done.stdout)
    good = 0
    for event in results["events"]:
        attendees = [int(each) for each in event["attendees"]["board"]]
        assert good_seats(graph, int(event["organizer"]), attendees) == len(attendees), "every reply has a condition"
        assert len(attendees) <= event["willing_core"] <= event["ceiling"] <= event["capacity"]
        good += len(attendees)
    assert 0 < good / 60 == pytest.approx(results["good_seats"]["board"])
    assert len(list(tmp_path.glob("*.png"))) == 2
