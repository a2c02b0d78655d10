"""The job that keeps ties current: a refresh of those who changed where that will do, or else a full rebuild."""

import numpy as np
import sqlalchemy as sa

from app import counters, facts
from app.context import App
from app.places import store as places
from app.ties import backlog, refresh, store
from app.ties.loading import discoverable, load_evidence
from app.ties.scoring import packing
from app.ties.scoring.evidence import Evidence
from app.ties.scoring.scorer import Method, Scorer
from app.ties.sweep import sweep
from app.users.tables import users
from hereabouts_core.areas import CELL_ZOOM
from hereabouts_core.arrays import Ints, batches
from hereabouts_core.limits import DAY, WEEK
from hereabouts_infra.db.inserts import upsert
from hereabouts_infra.db.queries import among, as_table, fetch_columns
from hereabouts_infra.runtime.parallel import runner

FEWEST_FOR_A_REFRESH = 5000
"""With fewer members a full rebuild takes a second or two."""
_MOST_REFRESHED = 0.25
"""The share of members that refreshes may rewrite before a full rebuild, which keeps both error and cost bounded."""

_SWEPT = "erasures_swept"
_REBUILT = "erasures_rebuilt"
"""How many erasures there had been when the last full rebuild began."""


def rebuild(server: App, method: Method, full: bool = False) -> dict[str, int]:
    now = server.clock()
    with server.database.snapshot() as connection:
        seen, generation, tree = backlog.read(connection), store.current(connection), places.load(connection).tree
        erasures, swept = (counters.value(connection, name) for name in ("erasures", _SWEPT))
        near = None
        if generation and not full and _will_do(connection, generation, method, len(seen.member), now):
            near = refresh.surroundings(connection, generation.id, seen.member)
    if generation and near:
        ties = refresh.refresh(server.database, generation, seen.member, near, tree) if len(seen.member) else 0
        _note_usual_tiles(server, near.evidence, seen.member)
        if erasures != swept:
            sweep(server.database, generation.id)
        store.note_refresh(server.database, generation.id, now, len(seen.member))
        result = {"people": len(seen.member), "ties": ties, "refitted": False, "full": False}
    else:
        result = _rebuild_all(server, method, now)
        with server.database.write() as connection:
            upsert(connection, counters.counters, name=_REBUILT, value=erasures)
    backlog.settle(server.database, seen)
    with server.database.write() as connection:
        upsert(connection, counters.counters, name=_SWEPT, value=erasures)
    return result


def _basis(connection: sa.Connection) -> int:
    """Grows with each change that must reach everyone's lists."""
    return sum(counters.value(connection, name) for name in (counters.VISIT_REMOVALS, counters.PLACES_VERSION))


def _will_do(connection: sa.Connection, generation: store.Generation, method: Method, changed: int, now: int) -> bool:
    members = connection.scalar(sa.select(sa.func.max(users.c.member))) or 0
    # A refresh takes out an erased person's number, but only a full rebuild takes them out of others' scores.
    holds_erased_people = counters.value(connection, "erasures") != counters.value(connection, _REBUILT)
    return (
        members >= FEWEST_FOR_A_REFRESH
        and generation.method == method
        and (method == "default" or not changed)
        and generation.input_version == _basis(connection)
        and generation.refreshed_members + changed <= _MOST_REFRESHED * members
        and now < generation.built_at + (DAY if holds_erased_people else WEEK)
    )


def _rebuild_all(server: App, method: Method, now: int) -> dict[str, int]:
    # Alone, so that a friendship either ends before the snapshot or is noted under this generation.
    with server.database.write(alone=True) as connection:
        generation, count = store.begin_generation(connection, method, now, _basis(connection)), 0
    with server.database.snapshot() as connection:
        evidence, tree, people = load_evidence(connection), places.load(connection).tree, discoverable(connection)
    with runner(server.settings.cluster, "app") as run:
        scorer = Scorer(evidence, tree, method)
        for block, pairs in scorer.suggestions(people, people, store.LIST_LENGTH, run):
            records = packing.pack(scorer.comparer.signatures, block)
            with server.database.write() as connection:
                store.put_lists(connection, generation, block, pairs, records)
            count += len(pairs.person)
    _note_usual_tiles(server, evidence, np.arange(evidence.people))
    store.publish(server.database, generation, now, scorer.weights)
    server.database.analyse()
    return {"people": len(people), "ties": count, "refitted": scorer.is_refitted, "full": True}


def _note_usual_tiles(server: App, evidence: Evidence, members: Ints) -> None:
    """Invitations use these to tell who can reach a venue."""
    usual, query = evidence.usual_tiles(CELL_ZOOM), sa.select(users.c.member, sa.func.coalesce(users.c.usual_tile, 0))
    with server.database.read() as connection:
        member, before = fetch_columns(connection, query.where(among(connection, users.c.member, members.tolist())))
    moved = np.sort(member[usual[member] != before])
    for batch in batches(np.ones(len(moved)), 10_000):
        with server.database.write() as connection:
            # Locked in order, as every writer of several users does, so that none can deadlock with this one.
            theirs = sa.select(users.c.member).where(among(connection, users.c.member, moved[batch].tolist()))
            connection.execute(theirs.order_by(users.c.member).with_for_update(key_share=True)).all()
            new = as_table(connection, member=moved[batch], tile=usual[moved[batch]])
            update = users.update().where(users.c.member == new.c.member)
            connection.execute(update.values(usual_tile=sa.func.nullif(new.c.tile, 0)))
            facts.state(connection, facts.UsualTilesChanged(moved[batch].tolist()))
