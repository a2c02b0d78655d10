"""Tie scores from shared cloaks: each is worth 1 / (crowd - 1), over the geometric mean of both people's totals."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from app import graphs
from app.ties.evidence import Evidence
from hereabouts_core.arrays import Bools, Floats, Ints, batches, rank_in_run, run_starts

LARGEST_CROWD = 200
"""A larger crowd says next to nothing about any two of its members, and its pairs would not fit in memory."""

_INTERCEPT, _SLOPE = 1.0, 0.8


@dataclass(frozen=True)
class Pairs:
    """Scored pairs, grouped by person, each person's best first."""

    person: Ints
    other: Ints
    score: Floats

    def where(self, keep: Bools) -> "Pairs":
        return Pairs(self.person[keep], self.other[keep], self.score[keep])

    def top(self, count: int) -> "Pairs":
        return self.where(rank_in_run(run_starts(self.person)) < count)


def scored_pairs(evidence: Evidence) -> Iterator[Pairs]:
    """Yield everyone's candidates who are not yet their friends, a block of people at a time."""
    worth = np.where(evidence.crowd <= LARGEST_CROWD, 1 / np.maximum(evidence.crowd - 1, 1), 0)
    weighted = (evidence.visits @ sparse.diags_array(worth)).tocsr()
    totals, members = weighted.sum(axis=1), evidence.visits.T.tocsr()
    for block in batches(evidence.visits @ (evidence.crowd * (worth > 0)), 2e6):
        shared = (weighted[block] @ members).tocsr()
        shared = (shared - shared.multiply(evidence.friends[block])).tocsr()
        person, other = graphs.row_numbers(shared) + block.start, shared.indices.astype(np.int64)
        odds = np.exp(_INTERCEPT) * (shared.data / np.sqrt(totals[person] * totals[other])) ** _SLOPE
        order = np.lexsort((other, -odds, person))
        yield Pairs(person[order], other[order], (odds / (1 + odds))[order]).where((person != other)[order])
