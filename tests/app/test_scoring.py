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
from app.ties.scoring.refit import refit, rehearse
from app.ties.scoring.scorer import Pairs, Scorer
from client_sdk.tables import Hints
from hereabouts_core import tiles
from hereabouts_core.limits import HOUR
from hereabouts_tools.evaluation import datasets, tie_metrics, tie_peers, ties, training
from tests.app.test_paper import LONDON
from tests.world import CAFE, NOON


@pytest.fixture(scope="module")
def town():
    return datasets.from_city(seed=5, people=400)


def trial(data, told=0, places=None):
    return training.trial(data, data.stays(0), places or PlaceTree.of(), 0, told=told)


def our_scores(pairs):
    return Scorer(pairs.evidence, pairs.places, "default").score(pairs.a, pairs.b).score


def test_the_shipped_weights_find_friends_in_a_city_they_never_saw(town):
    cloaks = trial(town)
    scores = our_scores(cloaks)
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
    evidence = trial(town, told=0.3).evidence
    rehearsal = rehearse(signatures.build(evidence, PlaceTree.of()), evidence.friends)
    nothing = np.zeros(1 + len(NAMES))
    assert refit(rehearsal, nothing)[1 + NAMES.index("mutual_friends")] > 0
    has_seen_every_pair = model.fit(rehearsal.features, rehearsal.are_friends, nothing, 0)
    swapped = rehearsal._replace(features=np.where(rehearsal.is_in_first_half[:, None], 0, rehearsal.features))
    assert refit(swapped, has_seen_every_pair) is None


def test_a_handful_of_friendships_teaches_nothing(town):
    evidence = trial(town, told=0.02).evidence
    assert not Scorer(evidence, PlaceTree.of(), "default").is_refitted


@pytest.mark.parametrize("error", [-3, 3])
@pytest.mark.parametrize("told", [0, 0.5])
def test_scores_add_up_to_about_the_ties_there_are_whatever_the_shipped_intercept(town, told, error):
    pairs = trial(town, told=told)
    shift = np.append(error, np.zeros(len(NAMES)))
    wrong = {source: {case: row + shift for case, row in cases.items()} for source, cases in model.shipped().items()}
    scores = Scorer(pairs.evidence, pairs.places, "default", shipped=wrong).score(pairs.a, pairs.b).score
    assert 0.4 < scores.sum() / pairs.are_friends.sum() < 2


def test_a_few_late_evenings_do_not_make_check_ins_count_as_tracks():
    person = np.arange(100)
    end = NOON + np.where(person < 3, 48, 1) * HOUR
    nobody = graphs.undirected(person[:0], person[:0], 100)
    evidence = Evidence.of(person, np.full(100, tiles.locate(*CAFE)), np.full(100, NOON), end, nobody)
    haunts = 1 + NAMES.index("haunts")
    assert model.suited_to(evidence, model.shipped())[haunts] == model.shipped()["checkins"]["cloaks_alone"][haunts]


def test_the_evaluation_allows_a_baseline_the_pairs_that_the_service_allows(town):
    pairs = trial(town.variants()["shortened"], told=0.2)
    everyone = np.arange(town.people)
    blocks = Scorer(pairs.evidence, pairs.places, "default").suggestions(everyone, everyone, town.people)
    is_suggested = tie_metrics.listed_scores(pairs, Pairs.joined([block for _, block in blocks])) > 0
    assert 0 < is_suggested.mean() < 1
    np.testing.assert_array_equal(is_suggested, pairs.may_be_suggested)


def test_the_fit_recovers_known_weights():
    rng = np.random.default_rng(0)
    features, truth = rng.normal(size=(20_000, 2)), np.array([-2, 1.5, -0.5])
    labels = rng.random(len(features)) < expit(truth[0] + features @ truth[1:])
    assert model.fit(features, labels, np.zeros(3), 1) == pytest.approx(truth, abs=0.08)
    assert model.fit(features, labels, np.zeros(3), 1e9)[1:] == pytest.approx([0, 0], abs=1e-3)


def test_a_fit_with_a_bound_is_the_fit_without_the_feature_that_would_pass_it():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(5000, 2)) + rng.normal(size=(5000, 1))
    labels = rng.random(len(features)) < expit(features @ [1.5, -0.5])
    bounded = model.fit(features, labels, np.zeros(3), 1, lowest=np.array([-np.inf, 0, 0]))
    assert bounded == pytest.approx([*model.fit(features[:, :1], labels, np.zeros(2), 1), 0], abs=0.01)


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


@pytest.mark.parametrize("name", ["gowalla-1000", "simulated-town"])
def test_weights_that_never_saw_a_set_beat_the_plain_scores_on_it(real_data, name):
    sets = {
        folder.name: datasets.from_files(folder / "checkins.csv.gz", folder / "friendships.csv.gz", Hints())
        for folder in sorted((real_data / "checkins").iterdir())
    }
    left_out = sets.pop(name)
    weights = training.fit_weights(list(sets.values()), seed=0)
    for row in ties.Study(left_out, PlaceTree.of(), 0, weights).variants():
        assert row["ours"] > row["best_plain_score"]
        assert row["ours_with_half_the_friendships"] > 1.2 * row["adamic_adar"]
