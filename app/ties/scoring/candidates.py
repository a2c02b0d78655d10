"""Which pairs are worth scoring. The cost is bounded for each person, so it never grows by the square."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from app import graphs
from app.graphs import Matrix
from app.ties.scoring.signatures import LARGEST_CROWD, Signatures, Trait, cloak_worth
from hereabouts_core.arrays import Bools, Ints, batches

_WELL_KNOWN = 10
SMALL = 10_000
"""Up to this many people, the best known are everyone's candidates."""
_BARRED = 1e12
_PAIRS_A_BLOCK = 200_000


class Candidates:
    """Ranks the people whom each person reaches through a rare cloak or place, a companion or a friend.

    With `direct`, only through a shared cloak or a mutual friend, since nobody else can be suggested to a user.
    """

    def __init__(self, signatures: Signatures, friends: Matrix, allowed: Bools, width: int, *, direct: bool) -> None:
        self._allowed, self._width, self._friends = allowed, width, friends
        self._is_small = signatures.population <= SMALL
        cloaks, places, count = signatures.cloaks, signatures.places, signatures.traits[:, Trait.FRIENDS]
        size = np.maximum(signatures.traits[:, Trait.CLOAK_WEIGHT], 1) ** -0.25
        shared = graphs.scaled(
            cloaks.rows.sign(), size, np.sqrt(cloak_worth(cloaks)) * (cloaks.popularity <= LARGEST_CROWD)
        )
        befriended = graphs.scaled(signatures.friends.rows, None, count <= LARGEST_CROWD)
        left, right = [shared, 2 * befriended], [shared, befriended]
        if not direct:
            rare = (places.popularity <= LARGEST_CROWD) / np.sqrt(np.maximum(places.popularity, 1))
            near = graphs.scaled(places.rows.sign(), size, rare)
            left[1] = left[1] + graphs.scaled(
                signatures.circle.rows / 8 + signatures.companions.rows, None, count <= LARGEST_CROWD
            )
            left, right = [*left, near], [*right, near]
        self._left = Matrix(sparse.hstack(left, format="csr"))
        self._right = Matrix(graphs.scaled(Matrix(sparse.hstack(right, format="csr")), allowed, None).T)
        # Those with most friends, and those who get about most, are the best guess for someone of whom little is known.
        standing = signatures.traits[:, [Trait.FRIENDS, Trait.TOWNS, Trait.TINY_CLOAKS]].T * allowed
        most = [top[each[top] > 0] for each in standing for top in [np.argsort(-each, kind="stable")[:_WELL_KNOWN]]]
        self._well_known = np.unique(np.concatenate(most))[: 0 if direct else None]

    def blocks(self, people: Ints) -> Iterator[Ints]:
        """Cut people into blocks whose candidates fit in memory."""
        reach = (self._left.sign() @ graphs.degrees(self._right))[people]
        width = min(self._width, len(self._allowed))
        return (people[batch] for batch in batches(np.maximum(reach / 20, width), _PAIRS_A_BLOCK))

    def of(self, people: Ints) -> tuple[Ints, Ints]:
        """Pairs, grouped by person in the given order. Nobody is their own candidate, or their friend's."""
        shape, row = (len(people), len(self._allowed)), np.arange(len(people))
        everyone = np.flatnonzero(self._allowed)
        extra = everyone if len(everyone) <= self._width else self._well_known
        reach = graphs.incidence(np.repeat(row, len(extra)), np.tile(extra, len(row)), shape)
        # Among many people the well known are a long shot, and only fill the places that are left.
        reach *= 1e6 if self._is_small else 1e-9
        reach -= _BARRED * (self._friends[people] + graphs.incidence(row, people, shape))
        best = graphs.strongest(
            Matrix(reach if extra is everyone else reach + self._left[people] @ self._right), self._width
        )
        return people[graphs.row_numbers(best)][best.data > 0], best.indices[best.data > 0].astype(np.int64)
