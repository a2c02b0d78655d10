"""The methods that ours is measured against. Each scores a trial's pairs."""

import os

import numpy as np
import polars as pl
from scipy import sparse

from app import graphs
from app.ties.scoring.paper import PaperScorer, Parameters
from app.ties.scoring.semantic_tree import SemanticTree
from hereabouts_core import tiles
from hereabouts_core.arrays import Floats, Ints, batches
from hereabouts_core.limits import AREA_ZOOM, FINEST_ZOOM
from hereabouts_infra.runtime.parallel import on_cores
from hereabouts_tools.evaluation.training import Trial


def tian(trial: Trial, parameters: Parameters) -> Floats:
    scorer = PaperScorer(trial.evidence, SemanticTree.of(trial.evidence.tile, trial.places), parameters)
    parts = batches(np.ones(len(trial.a)), 20_000)
    return np.concatenate(list(on_cores(lambda part: scorer.pairs(trial.a[part], trial.b[part]), parts)))


def kstcm(trial: Trial) -> Floats:
    """After Tian's account of KSTCM, which compares raw cloaking regions and knows no places or popularity.

    Each two cloaks that overlap in space and time score their intersection over their union. A pair's total is divided
    by the geometric mean of their numbers of cloaks.
    """
    evidence = trial.evidence
    zoom, count = tiles.zoom_of(evidence.tile), len(evidence.tile)
    cloaks = pl.DataFrame(
        {"cloak": np.arange(count), "tile": evidence.tile, "start": evidence.start, "end": evidence.end}
    )
    above = [
        cloaks.with_columns(tile=tiles.ancestor(evidence.tile, z)).filter(zoom >= z)
        for z in range(AREA_ZOOM, FINEST_ZOOM + 1)
    ]
    meeting = pl.concat(above).lazy().join(cloaks.lazy(), on="tile")
    meeting = meeting.with_columns(
        both=pl.min_horizontal("end", "end_right") - pl.max_horizontal("start", "start_right")
    )
    inner, outer, seconds = (
        meeting.filter(pl.col("both") > 0)
        .select("cloak", "cloak_right", "both")
        .collect(engine="streaming")
        .to_numpy()
        .T
    )
    volume, common = 0.25**zoom * (evidence.end - evidence.start), 0.25 ** zoom[inner] * seconds
    share = common / (volume[inner] + volume[outer] - common) / np.where(zoom[inner] == zoom[outer], 2, 1)
    overlap = graphs.tally(inner, outer, (count, count), share)
    unit = graphs.scaled(evidence.visits, np.maximum(graphs.degrees(evidence.visits), 1) ** -0.5, None)
    return _pairwise(trial, graphs.Matrix(unit @ (overlap + overlap.T)), unit)


def adamic_adar(trial: Trial) -> Floats:
    friends = trial.evidence.friends
    return _pairwise(trial, graphs.scaled(friends, None, 1 / np.log(np.maximum(graphs.degrees(friends), 2))), friends)


def _pairwise(trial: Trial, left: graphs.Matrix, right: graphs.Matrix) -> Floats:
    people, (a, b) = np.unique([trial.a, trial.b], return_inverse=True)
    return np.asarray((left[people] @ right[people].T).toarray()[a, b], dtype=float)


def walk2friends(person: Ints, venue: Ints, seed: int) -> Floats:
    """Backes et al.'s embedding of each person, as unit vectors, from raw venues.

    20 walks of 100 nodes from each person over the person-venue graph, then skip-gram with 128 dimensions, a window of
    10 and 5 epochs.
    """
    from gensim.models import Word2Vec

    rng, people = np.random.default_rng(seed), int(person.max()) + 1
    visits = graphs.tally(person, venue, (people, int(venue.max()) + 1))
    graph = sparse.block_array([[None, visits], [visits.T, None]], format="csr")
    reach = np.concatenate([[0], np.cumsum(graph.data, dtype=np.float64)])
    steps = [np.tile(np.unique(person), 20)]
    for _ in range(99):
        low, high = reach[graph.indptr[steps[-1]]], reach[graph.indptr[steps[-1] + 1]]
        steps.append(graph.indices[np.searchsorted(reach, rng.uniform(low, high), side="right") - 1].astype(np.int64))
    walks = np.array(steps).T.tolist()
    learnt = Word2Vec(walks, vector_size=128, window=10, min_count=0, sg=1, epochs=5, workers=os.cpu_count(), seed=seed)
    known = learnt.wv.key_to_index
    return np.array(
        [learnt.wv.get_vector(each, norm=True) if each in known else np.zeros(128) for each in range(people)]
    )
