"""Tian's scorer (§III-D to §IV), with the choices that the paper leaves open.

A trajectory is one person's cloaks of one week. inf(R) is R's depth over the tree's. A region's popularity is a grade G
from 1 (rarest) to 5, and eq. 6 gets exp(-γ·Gi·Gj), so that rare places count more, as the paper's text intends:

    simPair = exp(-α·len) · inf(Ri) · inf(Rj) · exp(-γ·Gi·Gj) · tanh(β·depth(lca))

With len = di + dj - 2·depth(lca), all of that but h(d) = exp(2αd)·tanh(βd) belongs to one region or to the two grades.
And h(depth(lca)) is the sum of h's increments over the ancestors that the regions share. So Algorithm 1's sum over pair
regions is a sparse product over (ancestor, time slot, grade), and no pair of regions is ever visited.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from app import graphs
from app.ties.scoring.evidence import Evidence
from app.ties.scoring.semantic_tree import SemanticTree
from hereabouts_core import grid
from hereabouts_core.arrays import Bools, Floats, Ints, run_starts, spans
from hereabouts_core.limits import DAY, HOUR

GRADES = 5


@dataclass(frozen=True)
class Parameters:
    alpha: float = 0.15
    beta: float = 0.1
    gamma: float = 0.15
    delta_t: int = HOUR


def grade(checkins: Floats) -> Ints:
    """Grade one level's regions by k-means, seeded at EV, EV ± SD and EV ± 2 SD (eq. 3 to 5). 1 is the rarest."""
    expected = checkins @ checkins / checkins.sum()
    centres = expected + np.sqrt(np.mean((checkins - expected) ** 2)) * (np.arange(GRADES) - GRADES // 2)
    for _ in range(100):
        cluster = np.searchsorted((centres[1:] + centres[:-1]) / 2, checkins)
        sizes, before = np.bincount(cluster, minlength=GRADES), centres
        centres = np.where(sizes > 0, np.bincount(cluster, checkins, GRADES) / np.maximum(sizes, 1), centres)
        if np.array_equal(centres, before):
            break
    return np.asarray(np.cumsum(sizes > 0)[cluster])


def grades(tree: SemanticTree, checkins: Ints) -> Ints:
    """The grade of each cloak's region. A region's check-ins include those of the regions below it."""
    by_node = np.zeros(tree.paths.max(initial=0) + 1, dtype=np.int64)
    for level in tree.paths.T:
        if len(nodes := np.unique(level[level >= 0])):
            by_node[nodes] = grade(np.bincount(level[level >= 0], checkins[level >= 0])[nodes].astype(float))
    return by_node[tree.node]


def best_threshold(scores: Floats, are_friends: Bools) -> float:
    """δs: the score from which calling pairs friends gives the best F-measure (eq. 8 to 10)."""
    order = np.argsort(-scores)
    measure = 2 * np.cumsum(are_friends[order]) / (np.arange(1, len(order) + 1) + are_friends.sum())
    ends_a_run = np.diff(scores[order], append=-np.inf) != 0
    return float(scores[order][np.where(ends_a_run, measure, -1).argmax()])


class PaperScorer:
    def __init__(self, evidence: Evidence, tree: SemanticTree, parameters: Parameters) -> None:
        cloak, person = evidence.visits.indices, graphs.row_numbers(evidence.visits)
        weeks, trajectory = np.unique(
            person << 16 | grid.week_of(evidence.tile, evidence.start)[cloak], return_inverse=True
        )
        self._owner = weeks >> 16
        self._first = np.searchsorted(self._owner, np.arange(evidence.people + 1))

        # Pair regions may lie on different days, so only the times of day of arriving and leaving matter.
        slots, slot = np.unique(evidence.start % DAY * DAY + evidence.end % DAY, return_inverse=True)
        apart = [np.abs((times[:, None] - times + DAY // 2) % DAY - DAY // 2) for times in np.divmod(slots, DAY)]
        self._pairs_up = (np.maximum(*apart) <= parameters.delta_t).astype(np.float32)
        self._slots = graphs.tally(trajectory, slot[cloak], (len(weeks), len(slots)))

        depth, levels = tree.depth, np.arange(tree.paths.shape[1] + 1)
        increments = np.diff(np.exp(2 * parameters.alpha * levels) * np.tanh(parameters.beta * levels))
        own = np.exp(-parameters.alpha * depth) * depth / depth.max(initial=1)
        self._by_grades = np.exp(-parameters.gamma * np.outer(*[np.arange(1, GRADES + 1)] * 2)).astype(np.float32)

        visit, level = np.nonzero(tree.paths[cloak] >= 0)
        of = cloak[visit]
        key = (tree.paths[of, level] * len(slots) + slot[of]) * GRADES + grades(tree, evidence.crowd)[of] - 1
        columns, column = np.unique(key, return_inverse=True)
        self._node = columns // (GRADES * len(slots) or 1)
        self._slot, self._grade = np.divmod(columns % (GRADES * len(slots) or 1), GRADES)
        self._regions = graphs.tally(
            trajectory[visit], column, (len(weeks), len(columns)), own[of] * np.sqrt(increments[level])
        )

    def pairs(self, a: Ints, b: Ints) -> Floats:
        """Score pairs that are grouped by `a`."""
        firsts = np.flatnonzero(run_starts(a))
        return np.concatenate(list(map(self.scores, a[firsts].tolist(), np.split(b, firsts[1:]))))

    def scores(self, person: int, others: Ints) -> Floats:
        """Eq. 7 for each pair of trajectories, averaged over those that have pair regions."""
        mine, lengths = slice(*self._first[person : person + 2]), np.diff(self._first)[others]
        theirs = spans(self._first[others], lengths)
        totals = self._regions[theirs] @ self._answering(mine)
        counts = self._slots[theirs] @ (self._pairs_up @ self._slots[mine].toarray().T)
        similarity = np.divide(totals, counts, out=np.zeros_like(counts), where=counts > 0)
        owner = np.repeat(np.arange(len(others)), lengths)
        known = np.bincount(owner, (counts > 0).sum(axis=1), len(others))
        return np.asarray(np.bincount(owner, similarity.sum(axis=1), len(others)) / np.maximum(known, 1))

    def _answering(self, mine: slice) -> Floats:
        """Columns by trajectories: what an entry in each column earns against each of one person's trajectories."""
        regions = self._regions[mine]
        own = np.unique(regions.indices)
        first = np.searchsorted(self._node, self._node[own])
        last = np.searchsorted(self._node, self._node[own], "right")
        left, right = np.repeat(own, last - first), spans(first, last - first)
        worth = (
            self._pairs_up[self._slot[left], self._slot[right]] * self._by_grades[self._grade[left], self._grade[right]]
        )
        mixing = sparse.csr_array((worth, (left, right)), shape=(len(self._node),) * 2)
        return np.asarray((regions @ mixing).T.toarray(order="C"))
