"""Which pairs are worth scoring. The cost is bounded for each person, so it never grows by the square."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from app import graphs
from app.graphs import Matrix
from app.ties.scoring.attendance import Attendance
from app.ties.scoring.signatures import LARGEST_CROWD, Signatures, Trait, cloak_worth
from hereabouts_core.arrays import Bools, Ints, batches

SMALL_POPULATION = 10_000
"""Up to this many people, the best known are everyone's candidates."""
_BEST_KNOWN_BY_A_TRAIT = 10

# A candidate's rank is a sum over the ways of reaching them. These weights only order candidates, and reach no score.
_ACTIVITY_EXPONENT = -0.25
"""Halfway between a plain count of what is shared (0) and a cosine (-0.5)."""
_MUTUAL_FRIEND_WEIGHT = 2
_CIRCLE_WEIGHT = 1 / 8
_EVENT_WEIGHT = 14
"""Times the chance of meeting there, so that an event of eight ranks as a mutual friend does."""
_RANK_FIRST = 1e6
_RANK_LAST = 1e-9
_RANK_BARRED = 1e12
"""Subtracted, so that no sum of the others leaves a rank above zero."""

_PAIRS_A_BLOCK = 200_000
_PATHS_A_PAIR = 20
"""Following this many paths is counted as costing as much memory as scoring one pair."""


class Candidates:
    """Ranks the people whom each person reaches through a rare cloak or place, a companion, a friend or an event.

    With `direct`, only through a shared cloak, a mutual friend or an event, since nobody else can be suggested.
    Each person gets at most `width` candidates, from among the `allowed`.
    """

    def __init__(
        self,
        signatures: Signatures,
        friends: Matrix,
        allowed: Bools,
        width: int,
        *,
        direct: bool,
        attendance: Attendance | None = None,
    ) -> None:
        self._allowed = allowed
        self._width = width
        self._friends = friends
        # Among many people the best known are a long shot, and only fill the places that are left.
        self._default_rank = _RANK_FIRST if signatures.population <= SMALL_POPULATION else _RANK_LAST
        self._best_known = np.zeros(0, dtype=np.int64) if direct else _best_known(signatures, allowed)
        self._people_by_links, arriving = _links(signatures, direct=direct)
        if attendance:
            by_event = graphs.scaled(attendance.came, by_column=np.sqrt(_EVENT_WEIGHT * attendance.chance_of_meeting))
            self._people_by_links = _side_by_side(self._people_by_links, by_event)
            arriving = _side_by_side(arriving, by_event)
        self._links_by_candidates = Matrix(graphs.scaled(arriving, by_row=np.where(allowed, 1, 0)).T)

    def blocks(self, people: Ints) -> Iterator[Ints]:
        """Cut people into blocks whose candidates fit in memory."""
        paths = (self._people_by_links.sign() @ graphs.degrees(self._links_by_candidates))[people]
        width = min(self._width, len(self._allowed))
        cost = np.maximum(paths / _PATHS_A_PAIR, width)
        return (people[batch] for batch in batches(cost, _PAIRS_A_BLOCK))

    def of(self, people: Ints) -> tuple[Ints, Ints]:
        """Pairs, grouped by person in the given order. Nobody is their own candidate, or their friend's."""
        shape = (len(people), len(self._allowed))
        rows = np.arange(len(people))
        everyone = np.flatnonzero(self._allowed)
        has_room_for_everyone = len(everyone) <= self._width
        defaults = everyone if has_room_for_everyone else self._best_known

        rank = graphs.incidence(np.repeat(rows, len(defaults)), np.tile(defaults, len(rows)), shape)
        rank *= self._default_rank
        rank -= _RANK_BARRED * (self._friends[people] + graphs.incidence(rows, people, shape))
        if not has_room_for_everyone:
            rank = Matrix(rank + self._people_by_links[people] @ self._links_by_candidates)

        best = graphs.strongest(rank, self._width)
        is_candidate = best.data > 0
        return people[graphs.row_numbers(best)][is_candidate], best.indices[is_candidate].astype(np.int64)


def _links(signatures: Signatures, *, direct: bool) -> tuple[Matrix, Matrix]:
    """Two matrices of people by links: the weight of leaving by each link, and that of arriving by it.

    A link is a cloak, a third person or a place. Those that too many people share are left out.
    """
    cloaks = signatures.cloaks
    activity_discount = np.maximum(signatures.traits[:, Trait.CLOAK_WORTH], 1) ** _ACTIVITY_EXPONENT
    cloak_weight = np.where(cloaks.popularity <= LARGEST_CROWD, np.sqrt(cloak_worth(cloaks)), 0)
    by_cloak = graphs.scaled(cloaks.rows.sign(), by_row=activity_discount, by_column=cloak_weight)

    without_hubs = np.where(signatures.traits[:, Trait.FRIENDS] <= LARGEST_CROWD, 1, 0)
    by_friend = graphs.scaled(signatures.friends.rows, by_column=without_hubs)
    to_friend = _MUTUAL_FRIEND_WEIGHT * by_friend
    if direct:
        return _side_by_side(by_cloak, to_friend), _side_by_side(by_cloak, by_friend)

    acquaintances = _CIRCLE_WEIGHT * signatures.circle.rows + signatures.companions.rows
    to_person = to_friend + graphs.scaled(acquaintances, by_column=without_hubs)
    places = signatures.places
    place_weight = np.where(places.popularity <= LARGEST_CROWD, 1 / np.sqrt(np.maximum(places.popularity, 1)), 0)
    by_place = graphs.scaled(places.rows.sign(), by_row=activity_discount, by_column=place_weight)
    return _side_by_side(by_cloak, to_person, by_place), _side_by_side(by_cloak, by_friend, by_place)


def _side_by_side(*matrices: Matrix) -> Matrix:
    return Matrix(sparse.hstack(matrices, format="csr"))


def _best_known(signatures: Signatures, allowed: Bools) -> Ints:
    """Those with most friends, and those who get about most: the best guess for someone of whom little is known."""
    chosen = []
    for trait in (Trait.FRIENDS, Trait.TOWNS, Trait.SHORT_CLOAK_WORTH):
        count = np.where(allowed, signatures.traits[:, trait], 0)
        leaders = np.argsort(-count, kind="stable")[:_BEST_KNOWN_BY_A_TRAIT]
        chosen.append(leaders[count[leaders] > 0])
    return np.unique(np.concatenate(chosen))
