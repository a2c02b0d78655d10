"""The methods that ours is measured against. Each scores a trial's pairs."""

import os

import numpy as np
import polars as pl
from scipy import sparse

from app import graphs
from app.ties.scoring.evidence import Evidence
from app.ties.scoring.paper import PaperScorer, Parameters
from app.ties.scoring.semantic_tree import SemanticTree
from hereabouts_core import tiles
from hereabouts_core.arrays import Floats, Ints, batches
from hereabouts_core.limits import AREA_ZOOM, FINEST_ZOOM
from hereabouts_infra.runtime.parallel import on_cores
from hereabouts_tools.evaluation.training import PAIRS_AT_ONCE, Trial

# The settings of Backes et al.'s walk2friends.
_WALKS_A_PERSON = 20
_NODES_A_WALK = 100
_DIMENSIONS = 128
_WINDOW = 10
_EPOCHS = 5


def tian(trial: Trial, parameters: Parameters) -> Floats:
    scorer = PaperScorer(trial.evidence, SemanticTree.of(trial.evidence.tile, trial.places), parameters)
    parts = batches(np.ones(len(trial.a)), PAIRS_AT_ONCE)
    return np.concatenate(list(on_cores(lambda part: scorer.pairs(trial.a[part], trial.b[part]), parts)))


def shared_cloaks(trial: Trial) -> Floats:
    return _weighted_count(trial, np.ones(len(trial.evidence.crowd)))


def shared_cloaks_by_crowd(trial: Trial) -> Floats:
    """Each counts as 1 / (its crowd - 1)."""
    return _weighted_count(trial, 1 / np.maximum(trial.evidence.crowd - 1, 1))


def shared_cloaks_by_idf(trial: Trial) -> Floats:
    """Each counts as log(the population / its crowd)."""
    population = np.count_nonzero(graphs.degrees(trial.evidence.visits))
    return _weighted_count(trial, np.log(population / trial.evidence.crowd))


def shared_cloaks_cosine(trial: Trial) -> Floats:
    visit_count = np.maximum(graphs.degrees(trial.evidence.visits), 1)
    return np.asarray(shared_cloaks(trial) / np.sqrt(visit_count[trial.a] * visit_count[trial.b]))


def _weighted_count(trial: Trial, weight_of_cloak: Floats) -> Floats:
    visits = trial.evidence.visits
    return _dot_products(trial, graphs.scaled(visits, by_column=weight_of_cloak), visits)


def kstcm(trial: Trial) -> Floats:
    """After Tian's account of KSTCM, which compares raw cloaking regions and knows no places or popularity.

    Each two cloaks that overlap in space and time score their intersection over their union. A pair's total is divided
    by the geometric mean of their numbers of cloaks.
    """
    evidence = trial.evidence
    zoom = tiles.zoom_of(evidence.tile)
    inner, outer, seconds = _overlapping_cloaks(evidence)
    area = 0.25**zoom  # as a share of the map, since each zoom cuts a tile in four
    volume = area * (evidence.end - evidence.start)
    intersection = area[inner] * seconds
    union = volume[inner] + volume[outer] - intersection
    times_listed = np.where(zoom[inner] == zoom[outer], 2, 1)
    one_way = graphs.tally(inner, outer, (len(zoom), len(zoom)), weights=intersection / union / times_listed)
    unit_rows = graphs.scaled(evidence.visits, by_row=np.maximum(graphs.degrees(evidence.visits), 1) ** -0.5)
    return _dot_products(trial, graphs.Matrix(unit_rows @ (one_way + one_way.T)), unit_rows)


def _overlapping_cloaks(evidence: Evidence) -> tuple[Ints, Ints, Ints]:
    """Each cloak, each cloak whose tile holds its tile, and the seconds that they share, where there are any."""
    zoom = tiles.zoom_of(evidence.tile)
    cloaks = pl.DataFrame(
        {"cloak": np.arange(len(zoom)), "tile": evidence.tile, "start": evidence.start, "end": evidence.end}
    )
    under_each_ancestor = pl.concat(
        cloaks.with_columns(tile=tiles.ancestor(evidence.tile, level)).filter(zoom >= level)
        for level in range(AREA_ZOOM, FINEST_ZOOM + 1)
    )
    overlapping = (
        under_each_ancestor.lazy()
        .join(cloaks.lazy(), on="tile", suffix="_outer")
        .with_columns(seconds=pl.min_horizontal("end", "end_outer") - pl.max_horizontal("start", "start_outer"))
        .filter(pl.col("seconds") > 0)
        .select("cloak", "cloak_outer", "seconds")
        .collect(engine="streaming")
    )
    return overlapping["cloak"].to_numpy(), overlapping["cloak_outer"].to_numpy(), overlapping["seconds"].to_numpy()


def adamic_adar(trial: Trial) -> Floats:
    """Each mutual friend counts as 1 / log(their number of friends), of whom a mutual friend has two or more."""
    friends = trial.evidence.friends
    weight = 1 / np.log(np.maximum(graphs.degrees(friends), 2))
    return _dot_products(trial, graphs.scaled(friends, by_column=weight), friends)


def _dot_products(trial: Trial, left: graphs.Matrix, right: graphs.Matrix) -> Floats:
    people, a, b = trial.renumbered()
    return np.asarray((left[people] @ right[people].T).toarray()[a, b], dtype=float)


def walk2friends(person: Ints, venue: Ints, seed: int) -> Floats:
    """Backes et al.'s embedding of each person, as unit vectors: skip-gram on walks between people and raw venues."""
    from gensim.models import Word2Vec

    people = int(person.max()) + 1
    visits = graphs.tally(person, venue, (people, int(venue.max()) + 1))
    walks = _random_walks(visits, np.tile(np.unique(person), _WALKS_A_PERSON), seed)
    learnt = Word2Vec(
        walks.tolist(),
        vector_size=_DIMENSIONS,
        window=_WINDOW,
        min_count=0,
        sg=1,
        epochs=_EPOCHS,
        workers=os.cpu_count(),
        seed=seed,
    )
    known = learnt.wv.key_to_index
    no_vector = np.zeros(_DIMENSIONS)
    return np.array([learnt.wv.get_vector(node, norm=True) if node in known else no_vector for node in range(people)])


def _random_walks(visits: graphs.Matrix, starts: Ints, seed: int) -> Ints:
    """Walks by nodes, where the venues are numbered after the people. An edge is taken in proportion to its visits."""
    rng = np.random.default_rng(seed)
    graph = sparse.block_array([[None, visits], [visits.T, None]], format="csr")
    visits_before_edge = np.concatenate([[0], np.cumsum(graph.data, dtype=np.float64)])
    steps = [starts]
    while len(steps) < _NODES_A_WALK:
        node = steps[-1]
        low = visits_before_edge[graph.indptr[node]]
        high = visits_before_edge[graph.indptr[node + 1]]
        edge = np.searchsorted(visits_before_edge, rng.uniform(low, high), side="right") - 1
        steps.append(graph.indices[edge].astype(np.int64))
    return np.array(steps).T
