"""Work out everyone's ties afresh, and swap them in at one stroke."""

import numpy as np
import sqlalchemy as sa

from app import graphs
from app.context import App
from app.ties import store
from app.ties.evidence import Evidence
from app.ties.scoring import scored_pairs
from app.users.tables import friendships, users
from app.visits.tables import visits
from hereabouts_core.arrays import Bools
from hereabouts_infra.database import fetch_columns

LIST_LENGTH = 100


def rebuild(server: App) -> dict[str, int]:
    now, count = server.clock(), 0
    with server.database.write() as connection:
        generation = store.begin_generation(connection)
    with server.database.snapshot() as connection:
        evidence, discoverable = _load(connection)
    for pairs in scored_pairs(evidence):
        pairs = pairs.where(discoverable[pairs.person] & discoverable[pairs.other])
        pairs = pairs.where(evidence.have_met(pairs.person, pairs.other)).top(LIST_LENGTH)
        with server.database.write() as connection:
            store.add_lists(connection, generation, pairs)
        count += len(pairs.person)
    store.publish(server.database, generation, now)
    return {"ties": count}


def _load(connection: sa.Connection) -> tuple[Evidence, Bools]:
    member, flag = fetch_columns(connection, sa.select(users.c.member, sa.cast(users.c.discoverable, sa.Integer)))
    discoverable = np.zeros(member.max(initial=0) + 1, dtype=bool)
    discoverable[member] = flag
    a, b = fetch_columns(connection, sa.select(friendships).where(friendships.c.member < friendships.c.friend))
    person, start, end, tile = fetch_columns(connection, sa.select(visits))
    return Evidence.of(person, tile, start, end, graphs.undirected(a, b, len(discoverable))), discoverable
