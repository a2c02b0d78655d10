import tracemalloc

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import average_precision_score

from app import graphs
from app.places.tree import PlaceTree
from app.ties.scoring import model, packing, signatures
from app.ties.scoring.evidence import Evidence
from app.ties.scoring.features import NAMES, Comparer
from app.ties.scoring.refit import refit
from app.ties.scoring.scorer import Scorer
from client_sdk.tables import Hints
from hereabouts_core import tiles
from hereabouts_core.limits import HOUR
from hereabouts_tools.evaluation import datasets, tie_metrics, tie_peers, training
from tests.app.test_paper import LONDON
from tests.world import CAFE, NOON


@pytest.fixture(scope="module")
def town():
    return datasets.from_city(seed=5, people=400)


def trial(data, told=0, places=None):
    return training.trial(data, data.stays(0), places or PlaceTree.of(), 0, told=told)


def test_the_shipped_weights_find_friends_in_a_city_they_never_saw(town):
    cloaks = trial(town)
    scores = model.probability(model.suited_to(cloaks.evidence), cloaks.features)
    ours, overlap = (tie_metrics.measure(cloaks, each) for each in (scores, tie_peers.kstcm(cloaks)))
    assert ours["ap"] > max(0.4, 2 * overlap["ap"])
    assert 0.5 < scores.sum() / cloaks.are_friends.sum() < 2


def test_features_are_symmetric_and_survive_storage(town):
    built = signatures.build(trial(town, told=0.5).evidence, LONDON)
    people, (a, b) = np.arange(5, 400, 7), np.triu_indices(20, 1)
    features = Comparer(built).compare(people[a], people[b]).values
    assert (features.std(axis=0) > 0).sum() >= len(NAMES) - 5
    np.testing.assert_allclose(Comparer(built).compare(people[b], people[a]).values, features, rtol=1e-5)
    restored = packing.unpack(packing.pack(built, people))
    np.testing.assert_allclose(Comparer(restored).compare(a, b).values, features, rtol=1e-4)


def test_a_refit_is_taken_only_where_it_beats_the_weights_it_starts_from(town):
    evidence = trial(town, told=1 - 0.05).evidence
    built, good = signatures.build(evidence, PlaceTree.of()), model.suited_to(evidence)
    learnt = refit(built, evidence.friends, np.zeros_like(good))
    assert learnt[1 + NAMES.index("mutual_friends")] > 0
    assert refit(built, evidence.friends, learnt) is None
    few = trial(town, told=0.3).evidence.friends
    assert refit(signatures.with_friends(built, few), few, np.zeros_like(good)) is None


def test_the_fit_recovers_known_weights():
    rng = np.random.default_rng(0)
    features, truth = rng.normal(size=(20_000, 2)), np.array([-2, 1.5, -0.5])
    labels = rng.random(len(features)) < expit(truth[0] + features @ truth[1:])
    assert model.fit(features, labels, np.zeros(3), 1) == pytest.approx(truth, abs=0.08)
    assert model.fit(features, labels, np.zeros(3), 1e9)[1:] == pytest.approx([0, 0], abs=1e-3)


def test_average_precision_counts_tied_scores_together():
    assert model.average_precision(np.array([3, 2, 1, 1.0]), np.array([1, 0, 1, 0]) > 0) == (1 + 2 / 4) / 2


def test_the_refits_average_precision_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    scores = rng.random(5000).round(2)
    are_friends = rng.random(len(scores)) < scores / 10
    assert model.average_precision(scores, are_friends) == pytest.approx(average_precision_score(are_friends, scores))


def test_a_huge_crowd_and_a_huge_circle_of_friends_are_ordinary_input():
    size = 50_000
    person = np.concatenate([np.arange(size), [1, 2, 3]])
    start = NOON + HOUR * (np.arange(len(person)) >= size)
    hub = graphs.undirected(np.zeros(10_000, dtype=np.int64), np.arange(1, 10_001), size)
    evidence = Evidence.of(person, np.full(len(person), tiles.locate(*CAFE)), start, start + HOUR, hub)
    tracemalloc.start()
    best = {
        a: b
        for pairs in Scorer(evidence, PlaceTree.of(), "default").best(1)
        for a, b in zip(pairs.person, pairs.other, strict=True)
    }
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert best[1] in (2, 3)
    assert peak < 300e6


def test_real_check_ins_beat_the_papers_method(real_data):
    folder = real_data / "checkins/gowalla-1000"
    data = datasets.from_files(folder / "checkins.csv.gz", folder / "friendships.csv.gz", Hints())
    cloaks, half = trial(data), trial(data, told=0.5)
    assert tie_metrics.measure(cloaks, training.cross_validated(cloaks))["ap"] > 0.085
    assert (
        tie_metrics.measure(half, training.cross_validated(half))["ap"]
        > 0.31
        > tie_metrics.measure(half, tie_peers.adamic_adar(half))["ap"]
    )
