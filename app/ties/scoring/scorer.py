"""Everyone's best ties, by either method. The service, the file command and the evaluation all come through here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from app import graphs
from app.places.tree import PlaceTree
from app.ties.scoring import model, paper, signatures
from app.ties.scoring.candidates import SMALL, Candidates
from app.ties.scoring.evidence import Evidence
from app.ties.scoring.features import Comparer, Sign
from app.ties.scoring.refit import refit
from app.ties.scoring.semantic_tree import SemanticTree
from app.ties.scoring.signatures import Signatures
from hereabouts_core.arrays import Bools, Floats, Ints, rank_in_run, run_starts
from hereabouts_infra.runtime.parallel import Runner, on_cores

Method = Literal["default", "paper"]

_FRIENDSHIPS_FOR_A_THRESHOLD = 100


@dataclass(frozen=True)
class Pairs:
    person: Ints
    other: Ints
    score: Floats
    signs: NDArray[np.uint8]
    met: Bools
    """Whether they shared cloaks in two weeks and two separate tiles. Worked out for suggestions only."""

    @classmethod
    def joined(cls, parts: Sequence["Pairs"]) -> "Pairs":
        nobody = np.zeros(0, dtype=np.int64)
        empty = cls(nobody, nobody, np.zeros(0), nobody.astype(np.uint8), nobody.astype(bool))
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in (empty, *parts)), strict=True)))

    @property
    def keys(self) -> Ints:
        return self.person << 32 | self.other

    def mirrored(self) -> "Pairs":
        return replace(self, person=self.other, other=self.person)

    def where(self, keep: Bools | Ints) -> "Pairs":
        return Pairs(*(column[keep] for column in vars(self).values()))

    def top(self, count: int) -> "Pairs":
        """Each person's best, best first."""
        # Positive floats sort as their bits do.
        order = np.argsort(self.person << 32 | 0x7FFFFFFF - self.score.astype(np.float32).view(np.int32), kind="stable")
        return self.where(order[rank_in_run(run_starts(self.person[order])) < count])


def score_pairs(comparer: Comparer, weights: Floats, a: Ints, b: Ints, evidence: Evidence | None = None) -> Pairs:
    """The default method's probability for each pair. Given the evidence, also whether they have met."""
    score, signs, met = np.zeros(len(a)), np.zeros(len(a), dtype=np.uint8), np.zeros(len(a), dtype=bool)
    for batch in comparer.batches(a, b):
        features = comparer.compare(a[batch], b[batch])
        score[batch], signs[batch] = model.probability(weights, features.values), features.signs
        if evidence:
            met[batch] = evidence.have_met(features.shared_cloaks)
    # The weights come from samples of about a thousand people. Among more, a pair with no evidence is less likely.
    crowding = max(comparer.signatures.population / 1000, 1)
    return Pairs(a, b, np.where(signs == 0, score / crowding, score), signs, met)


class Earlier(NamedTuple):
    """What a full rebuild knew, for a scorer that is given part of the evidence."""

    signatures: Signatures
    weights: Floats


class Scorer:
    def __init__(self, evidence: Evidence, places: PlaceTree, method: Method, earlier: Earlier | None = None) -> None:
        built = signatures.build(evidence, places, earlier.signatures if earlier else None)
        self.evidence, self.comparer, self.is_refitted, self._paper = evidence, Comparer(built), False, None
        self.weights = earlier.weights if earlier else model.suited_to(evidence)
        if method == "paper":
            self._paper = paper.PaperScorer(evidence, SemanticTree.of(evidence.tile, places), paper.Parameters())
        elif not earlier and (refitted := refit(built, evidence.friends, self.weights)) is not None:
            self.weights, self.is_refitted = refitted, True

    def best(self, count: int, run: Runner = on_cores) -> Iterator[Pairs]:
        """Each person's best ties among those who are not yet their friends, a block of people at a time."""
        everyone = np.ones(self.evidence.people, dtype=bool)
        candidates = Candidates(
            self.comparer.signatures, self.evidence.friends, everyone, self._width(count), direct=False
        )
        return run(partial(self._best, candidates, count), candidates.blocks(np.flatnonzero(everyone)))

    def _best(self, candidates: Candidates, count: int, people: Ints) -> Pairs:
        return self.score(*candidates.of(people)).top(count)

    def suggestions(
        self, people: Ints, discoverable: Ints, count: int, run: Runner = on_cores
    ) -> Iterator[tuple[Ints, Pairs]]:
        """The same for some people, but only the pairs that may be suggested, with the people of each block."""
        allowed = np.zeros(self.evidence.people, dtype=bool)
        allowed[discoverable] = True
        candidates = Candidates(
            self.comparer.signatures, self.evidence.friends, allowed, self._width(count), direct=True
        )
        return run(partial(self._suggest, candidates, count, self.threshold()), candidates.blocks(people))

    def _suggest(self, candidates: Candidates, count: int, threshold: float, people: Ints) -> tuple[Ints, Pairs]:
        pairs = self.score(*candidates.of(people), check_meetings=True)
        may = pairs.met | (pairs.signs & Sign.MUTUAL_FRIENDS > 0)
        return people, pairs.where(may & (pairs.score >= threshold)).top(count)

    def _width(self, count: int) -> int:
        """How many candidates are scored for this many ties, with room for the best known where they count."""
        return max(2 * count, count + (75 if self.comparer.signatures.population <= SMALL else 45))

    def score(self, a: Ints, b: Ints, *, check_meetings: bool = False) -> Pairs:
        """Score pairs that are grouped by `a`."""
        pairs = score_pairs(self.comparer, self.weights, a, b, self.evidence if check_meetings else None)
        return replace(pairs, score=self._paper.pairs(a, b)) if self._paper and len(a) else pairs

    def threshold(self) -> float:
        """The paper's δs, from some people's declared friends and their other candidates. 0 for the default method."""
        friends, rng = self.evidence.friends, np.random.default_rng(0)
        if self._paper is None or friends.nnz < 2 * _FRIENDSHIPS_FOR_A_THRESHOLD:
            return 0.0
        people = np.sort(rng.permutation(np.flatnonzero(graphs.degrees(friends)))[:300])
        a, b = Candidates(
            self.comparer.signatures, friends, np.ones(friends.shape[0], dtype=bool), 100, direct=True
        ).of(people)
        strangers = self.score(a, b).score
        known = self.score(np.repeat(people, graphs.degrees(friends)[people]), graphs.neighbours(friends, people)).score
        return paper.best_threshold(
            np.concatenate([known, strangers]), np.arange(len(known) + len(strangers)) < len(known)
        )
