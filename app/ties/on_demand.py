"""Scoring any pairs of discoverable users, for the backend, from their stored signatures."""

from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from app.friends.store import friendships_among
from app.ties import store
from app.ties.schemas import Pair, PairScore, PairScores
from app.ties.scoring import packing
from app.ties.scoring.features import Comparer
from app.ties.scoring.scorer import score_pairs
from app.ties.suggestions import evidence_names
from app.users.tables import users
from hereabouts_core.wire import to_time
from hereabouts_infra.db.queries import among


def score(connection: sa.Connection, pairs: Sequence[Pair]) -> PairScores:
    named = among(connection, users.c.id, {each for pair in pairs for each in (pair.user_id, pair.other_id)})
    members = dict(connection.execute(sa.select(users.c.id, users.c.member).where(named, users.c.discoverable)).all())
    friends = set(friendships_among(connection, members.values()))
    generation = store.current(connection)
    keys = [(members.get(p.user_id, 0), members.get(p.other_id, 0)) for p in pairs]
    scored = _scored(connection, generation, keys) if generation else {}

    def answer(pair: Pair, key: tuple[int, int]) -> PairScore:
        if not all(key) or key[0] == key[1]:
            return PairScore(**pair.model_dump(), reason="these are not two discoverable users")
        if key in friends:
            return PairScore(**pair.model_dump(), score=1, evidence=["friends"])
        if key not in scored:
            return PairScore(**pair.model_dump(), reason="no rebuild has run since both became discoverable")
        return PairScore(**pair.model_dump(), score=round(scored[key][0], 6), evidence=evidence_names(scored[key][1]))

    return PairScores(
        items=list(map(answer, pairs, keys)), computed_at=to_time(generation.computed_at) if generation else None
    )


def _scored(
    connection: sa.Connection, generation: store.Generation, keys: Sequence[tuple[int, int]]
) -> dict[tuple[int, int], tuple[float, int]]:
    pairs, rows = store.lists(connection, generation.id, {member for key in keys for member in key})
    if not (keys := [key for key in keys if key[0] in rows and key[1] in rows]):
        return {}
    number = {member: at for at, member in enumerate(rows)}
    a, b = np.array([(number[first], number[second]) for first, second in keys]).T
    comparer = Comparer(packing.unpack(list(rows.values())))
    fresh = score_pairs(comparer, np.array(generation.weights), a, b)
    scored = dict(zip(keys, zip(fresh.score.tolist(), fresh.signs.tolist(), strict=True), strict=True))
    # A listed pair keeps the score that its list shows, which under the paper's method is the paper's.
    listed = pairs.where(np.isin(pairs.keys, [first << 32 | second for first, second in keys]))
    columns = (each.tolist() for each in (listed.person, listed.other, listed.score, listed.signs))
    return scored | {(first, second): (score, signs) for first, second, score, signs in zip(*columns, strict=True)}
