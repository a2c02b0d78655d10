"""Work out everyone's ties afresh, and swap them in at one stroke."""

import numpy as np
import sqlalchemy as sa

from app import graphs
from app.context import App
from app.ties import store
from app.ties.evidence import Evidence
from app.ties.scoring import scored_pairs
from app.users.tables import friendships, users
from app.visits.tables import unclaimed_visits, visits
from hereabouts_infra.database import fetch_columns

LIST_LENGTH = 100


def rebuild(server: App) -> dict[str, int]:
    now, count = server.clock(), 0
    with server.database.write() as connection:
        generation = store.begin_generation(connection)
    with server.database.snapshot() as connection:
        evidence = load_evidence(connection)
        discoverable = np.zeros(evidence.people, dtype=bool)
        discoverable[fetch_columns(connection, sa.select(users.c.member).where(users.c.discoverable))[0]] = True
    for pairs in scored_pairs(evidence):
        pairs = pairs.where(discoverable[pairs.person] & discoverable[pairs.other])
        pairs = pairs.where(evidence.have_met(pairs.person, pairs.other)).top(LIST_LENGTH)
        with server.database.write() as connection:
            store.add_lists(connection, generation, pairs)
        count += len(pairs.person)
    store.publish(server.database, generation, now)
    return {"ties": count}


def load_evidence(connection: sa.Connection, *, with_unclaimed: bool = False) -> Evidence:
    """People are numbered as members. Pseudonyms with no account, if asked for, come after them."""
    size = (connection.scalar(sa.select(sa.func.max(users.c.member))) or 0) + 1
    table = fetch_columns(connection, sa.select(visits))
    if with_unclaimed:
        number = sa.func.dense_rank().over(order_by=unclaimed_visits.c.pseudonym) + size
        others = fetch_columns(connection, sa.select(number, *unclaimed_visits.c["start", "end", "tile"]))
        table, size = np.concatenate([table, others], axis=1), int(others[0].max(initial=size)) + 1
    person, start, end, tile = table
    a, b = fetch_columns(connection, sa.select(friendships).where(friendships.c.member < friendships.c.friend))
    return Evidence.of(person, tile, start, end, graphs.undirected(a, b, size))
