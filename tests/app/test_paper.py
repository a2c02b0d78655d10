"""Tian's scorer against a literal, slow reading of the paper."""

import math
from collections import defaultdict
from itertools import product
from statistics import mean

import numpy as np
import pytest
from shapely import box

from anonymizer.cloaking import climb
from app import graphs
from app.places.tree import PlaceTree
from app.ties.scoring.evidence import Evidence
from app.ties.scoring.paper import PaperScorer, Parameters, best_threshold, grade, grades
from app.ties.scoring.semantic_tree import SemanticTree
from hereabouts_core import grid, tiles
from hereabouts_core.ladder import LADDER
from hereabouts_core.limits import DAY, HOUR
from tests.anonymizer.test_cloaking import random_stays
from tests.world import CAFE, FAR_AWAY

LONDON = PlaceTree.of(["London", "Soho"], [box(-0.6, 51.2, 0.3, 51.8), box(-0.135, 51.505, -0.11, 51.52)])


def algorithm_1(first, second, deepest, parameters):
    def near(a, b):
        return min((a - b) % DAY, (b - a) % DAY) <= parameters.delta_t

    similarities = []
    for (path_i, grade_i, arrived_i, left_i), (path_j, grade_j, arrived_j, left_j) in product(first, second):
        if near(arrived_i, arrived_j) and near(left_i, left_j):
            lca_level = len(set(path_i) & set(path_j))
            shortest_path = len(set(path_i) ^ set(path_j))
            influence = len(path_i) / deepest * len(path_j) / deepest
            rarity = math.exp(-parameters.gamma * grade_i * grade_j)
            similarities.append(
                math.exp(-parameters.alpha * shortest_path)
                * influence
                * rarity
                * math.tanh(parameters.beta * lca_level)
            )
    return mean(similarities) if similarities else None


@pytest.mark.parametrize(
    ("places", "parameters"), [(PlaceTree.of(), Parameters()), (LONDON, Parameters(0.3, 0.2, 0.05, 2 * HOUR))]
)
def test_the_sparse_scorer_equals_algorithm_1(places, parameters):
    stays = random_stays(1, count=2500)
    cloaks = climb(stays, LADDER)
    nobody = np.zeros(0, dtype=np.int64)
    evidence = Evidence.of(
        stays.person[cloaks.stay], cloaks.tile, cloaks.start, cloaks.end, graphs.undirected(nobody, nobody, 61)
    )
    tree = SemanticTree.of(evidence.tile, places)
    graded = grades(tree, evidence.crowd)
    week = grid.week_of(evidence.tile, evidence.start)
    trajectories = defaultdict(lambda: defaultdict(list))
    for person, cloak in zip(*evidence.visits.nonzero(), strict=True):
        path = [node for node in tree.paths[cloak] if node >= 0]
        trajectories[person][week[cloak]].append((path, graded[cloak], evidence.start[cloak], evidence.end[cloak]))

    def slowly(a, b):
        each = (
            algorithm_1(*pair, tree.depth.max(), parameters)
            for pair in product(trajectories[a].values(), trajectories[b].values())
        )
        return mean([similarity for similarity in each if similarity is not None] or [0])

    others = np.arange(40, 61)
    for person in (0, 7, 60):
        fast = PaperScorer(evidence, tree, parameters).scores(person, others)
        assert fast == pytest.approx([slowly(person, other) for other in others], rel=1e-4)
    assert len(set(graded)) > 1


def test_regions_are_graded_from_rare_to_popular():
    assert grade(np.array([1.0, 2, 3, 50, 52, 400, 410])).tolist() == [1, 1, 1, 1, 1, 2, 2]
    assert grade(np.array([10.0, 12, 150, 160, 260, 270, 400, 410, 560])).tolist() == [1, 1, 2, 2, 2, 2, 3, 3, 4]


def test_the_threshold_is_the_one_with_the_best_f_measure():
    assert (
        best_threshold(np.array([0.9, 0.8, 0.7, 0.6, 0.2, 0.2, 0.2, 0.2]), np.array([1, 0, 1, 1, 1, 0, 0, 0]) > 0)
        == 0.6
    )


def test_unnamed_tiles_hang_below_the_deepest_named_place():
    cafe, paris = tiles.locate(*np.array([CAFE, FAR_AWAY]).T)
    tree = SemanticTree.of(np.array([cafe, tiles.ancestor(cafe, 12), paris]), LONDON)
    assert tree.paths[:, :3].tolist()[0] == [0, 1, 2]
    assert tree.paths[1, 1] == 1 != tree.paths[2, 1]
    assert tree.paths[1, 2] != 2
    assert tree.depth[2] == 11
