"""Scoring any pairs of discoverable users, for the backend, from their stored signatures and their attendance."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from app.friends.store import friendships_among
from app.ties import backlog, store
from app.ties.loading import load_attendance
from app.ties.schemas import Pair, PairScore, PairScores
from app.ties.scoring import packing
from app.ties.scoring.attendance import Attendance
from app.ties.scoring.features import Comparer
from app.ties.scoring.scorer import Pairs, score_pairs
from app.ties.suggestions import SCORE_DIGITS, evidence_names
from app.users.tables import users
from hereabouts_core.wire import to_time
from hereabouts_infra.db.queries import among

MemberPair = tuple[int, int]


class _Score(NamedTuple):
    score: float
    evidence: list[str]


def score(connection: sa.Connection, pairs: Sequence[Pair]) -> PairScores:
    user_ids = {pair.user_id for pair in pairs} | {pair.other_id for pair in pairs}
    query = sa.select(users.c.id, users.c.member).where(among(connection, users.c.id, user_ids), users.c.discoverable)
    members = dict(connection.execute(query).all())
    friends = set(friendships_among(connection, members.values()))

    def member_pair(pair: Pair) -> MemberPair | None:
        if pair.user_id == pair.other_id or pair.user_id not in members or pair.other_id not in members:
            return None
        return members[pair.user_id], members[pair.other_id]

    generation = store.current(connection)
    wanted = [key for key in map(member_pair, pairs) if key is not None]
    scores = _scores(connection, generation, wanted) if generation else {}

    def answer(pair: Pair) -> PairScore:
        key = member_pair(pair)
        ids = pair.model_dump()
        if key is None:
            return PairScore(**ids, reason="these are not two discoverable users")
        if key in friends:
            return PairScore(**ids, score=1, evidence=["friends"])
        if key not in scores:
            return PairScore(**ids, reason="no rebuild has run since both became discoverable")
        return PairScore(**ids, score=round(scores[key].score, SCORE_DIGITS), evidence=scores[key].evidence)

    computed_at = to_time(generation.computed_at) if generation else None
    return PairScores(items=[answer(pair) for pair in pairs], computed_at=computed_at)


def _scores(
    connection: sa.Connection, generation: store.Generation, wanted: Sequence[MemberPair]
) -> dict[MemberPair, _Score]:
    """Of those pairs in which both have a stored signature."""
    listed, signatures = store.lists(connection, generation.id, {member for pair in wanted for member in pair})
    scorable = [(person, other) for person, other in wanted if person in signatures and other in signatures]
    if not scorable:
        return {}
    attendance = load_attendance(connection, list(signatures), max(signatures) + 1)
    if generation.weights is None:
        return _by_pair(listed, attendance)
    row_of = {member: row for row, member in enumerate(signatures)}
    person_rows = np.array([row_of[person] for person, _ in scorable])
    other_rows = np.array([row_of[other] for _, other in scorable])
    comparer = Comparer(packing.unpack(list(signatures.values())))
    by_row = score_pairs(comparer, np.array(generation.weights), person_rows, other_rows)
    member_of_row = np.array(list(signatures), dtype=np.int64)
    fresh = replace(by_row, person=member_of_row[person_rows], other=member_of_row[other_rows])
    fresh = replace(fresh, score=attendance.added_to(fresh.score, fresh.person, fresh.other))
    # A listed pair keeps the score that its list shows, which under the paper's method is the paper's.
    keeps_its_score = np.isin(listed.keys, fresh.keys)
    if generation.method == "default":
        # A list that waits for a refresh may still count attendance that has been deleted.
        keeps_its_score &= ~np.isin(listed.person, backlog.among_waiting(connection, signatures))
    return _by_pair(fresh, attendance) | _by_pair(listed.where(keeps_its_score), attendance)


def _by_pair(pairs: Pairs, attendance: Attendance) -> dict[MemberPair, _Score]:
    events = attendance.events_together(pairs.person, pairs.other)
    columns = (pairs.person, pairs.other, pairs.score, pairs.signs, events)
    return {
        (person, other): _Score(score, evidence_names(signs, has_shared_events=event_count > 0))
        for person, other, score, signs, event_count in zip(*(column.tolist() for column in columns), strict=True)
    }
