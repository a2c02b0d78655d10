"""Work out everyone's ties afresh, and swap them in at one stroke."""

import numpy as np
import sqlalchemy as sa

from app import counters, graphs
from app.context import App
from app.places import store as places
from app.ties import signatures, store
from app.ties.evidence import Evidence
from app.ties.scoring import Method, Scorer
from app.users.tables import friendships, users
from app.visits.tables import unclaimed_visits, visits
from hereabouts_core.areas import CELL_ZOOM
from hereabouts_core.arrays import batches
from hereabouts_infra.database import fetch_columns

LIST_LENGTH = 50


def rebuild(server: App, method: Method) -> dict[str, int]:
    now, count = server.clock(), 0
    with server.database.write() as connection:
        generation = store.begin_generation(connection, method)
    with server.database.snapshot() as connection:
        evidence, tree = load_evidence(connection), places.load(connection).tree
        discoverable = np.zeros(evidence.people, dtype=bool)
        discoverable[fetch_columns(connection, sa.select(users.c.member).where(users.c.discoverable))[0]] = True
    scorer = Scorer(evidence, tree, method)
    for people, pairs in scorer.suggestions(discoverable, LIST_LENGTH):
        records = signatures.pack(scorer.comparer.signatures, people)
        with server.database.write() as connection:
            store.add_lists(connection, generation, people, pairs, records)
        count += len(pairs.person)
    _note_usual_tiles(server, evidence)
    store.publish(server.database, generation, now, scorer.weights)
    return {"people": int(discoverable.sum()), "ties": count, "refitted": scorer.is_refitted}


def _note_usual_tiles(server: App, evidence: Evidence) -> None:
    """Invitations use these to tell who can reach a venue."""
    usual = evidence.usual_tiles(CELL_ZOOM)
    with server.database.read() as connection:
        member, before = fetch_columns(connection, sa.select(users.c.member, sa.func.coalesce(users.c.usual_tile, 0)))
    member, before = member[member < len(usual)], before[member < len(usual)]
    moved, update = member[usual[member] != before], users.update().where(users.c.member == sa.bindparam("who"))
    for batch in batches(np.ones(len(moved)), 10_000):
        with server.database.write() as connection:
            connection.execute(
                update, [{"who": each, "usual_tile": int(usual[each]) or None} for each in moved[batch].tolist()]
            )
            counters.touch(connection, moved[batch].tolist())


def load_evidence(connection: sa.Connection, *, with_unclaimed: bool = False) -> Evidence:
    """People are numbered as members. Pseudonyms with no account, if asked for, come after them."""
    size = (connection.scalar(sa.select(sa.func.max(users.c.member))) or 0) + 1
    table = fetch_columns(connection, sa.select(*visits.c["member", "start", "end", "tile"]))
    if with_unclaimed:
        number = sa.func.dense_rank().over(order_by=unclaimed_visits.c.pseudonym) + size
        others = fetch_columns(connection, sa.select(number, *unclaimed_visits.c["start", "end", "tile"]))
        table, size = np.concatenate([table, others], axis=1), int(others[0].max(initial=size)) + 1
    person, start, end, tile = table
    a, b = fetch_columns(connection, sa.select(friendships).where(friendships.c.member < friendships.c.friend))
    return Evidence.of(person, tile, start, end, graphs.undirected(a, b, size))
