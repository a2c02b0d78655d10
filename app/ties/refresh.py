"""Work out the ties of the few who have changed, reading only them and the people around them.

Their own lists are made anew, and they enter the lists of those whom they are now tied to. What is counted over
everyone (the weights, and how common a cloak or a place is) comes from what the last full rebuild stored.
"""

from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa

from app import graphs
from app.friends.tables import friendships
from app.places.tree import PlaceTree
from app.ties import store
from app.ties.loading import discoverable, load_evidence
from app.ties.scoring import packing
from app.ties.scoring.evidence import Evidence
from app.ties.scoring.scorer import Earlier, Pairs, Scorer
from app.visits.tables import visits
from hereabouts_core.arrays import Ints, batches
from hereabouts_core.limits import MIN_K
from hereabouts_infra.db.database import Database
from hereabouts_infra.db.queries import among, fetch_columns


@dataclass(frozen=True)
class Surroundings:
    evidence: Evidence
    discoverable: Ints
    lists: store.Lists


def surroundings(connection: sa.Connection, generation: int, changed: Ints) -> Surroundings:
    """Whoever could be on a changed person's list. Both ends of a new friendship and all of a new crowd are changed."""
    own, evidence = store.lists(connection, generation, changed.tolist()), load_evidence(connection, changed.tolist())
    wanting = discoverable(connection, changed.tolist())
    friends_of_newcomers = graphs.neighbours(evidence.friends, np.setdiff1d(wanting, list(own.records)))
    their_friends = sa.select(friendships.c.friend).where(
        among(connection, friendships.c.member, np.unique(friends_of_newcomers).tolist())
    )
    near = [changed, own.pairs.other, graphs.neighbours(evidence.friends, changed)]
    near += [*fetch_columns(connection, their_friends), _earlier_crowds(connection, evidence, wanting, own)]
    members = np.unique(np.concatenate(near)).tolist()
    return Surroundings(
        load_evidence(connection, members),
        discoverable(connection, members),
        store.lists(connection, generation, members),
    )


def _earlier_crowds(connection: sa.Connection, evidence: Evidence, people: Ints, own: store.Lists) -> Ints:
    """Someone who links or opts in late has cloaks whose other holders are unchanged. Only a scan finds those."""
    cloaks = np.unique(graphs.neighbours(evidence.visits, people))
    is_known = np.isin(evidence.keys[cloaks], packing.unpack(list(own.records.values())).cloaks.key)
    if not len(late := cloaks[~is_known & (evidence.crowd[cloaks] < MIN_K)]):
        return late
    alike = (
        among(connection, visits.c[name], set(getattr(evidence, name)[late].tolist())) for name in ("tile", "start")
    )
    return np.asarray(fetch_columns(connection, sa.select(visits.c.member).where(*alike).distinct())[0])


def refresh(
    database: Database, generation: store.Generation, changed: Ints, near: Surroundings, places: PlaceTree
) -> int:
    """Rewrite the lists in place, and return how many ties the changed people now have."""
    old, records = near.lists.pairs, dict(near.lists.records)
    earlier = Earlier(packing.unpack(list(records.values())), np.array(generation.weights))
    scorer, people = Scorer(near.evidence, places, "default", earlier), np.intersect1d(changed, near.discoverable)
    fresh = Pairs.joined([each for _, each in scorer.suggestions(people, near.discoverable, store.LIST_LENGTH)])
    records.update(zip(people.tolist(), packing.pack(scorer.comparer.signatures, people), strict=True))

    offered = fresh.where(~np.isin(fresh.other, changed) & np.isin(fresh.other, list(records))).mirrored()
    offered = offered.where(~np.isin(offered.keys, old.keys))
    others = Pairs.joined([old.where(np.isin(old.person, offered.person)), offered]).top(store.LIST_LENGTH)
    gained = np.unique(others.person[np.isin(others.keys, offered.keys)])
    pairs = Pairs.joined([fresh, others.where(np.isin(others.person, gained))]).top(store.LIST_LENGTH)

    rewritten = np.union1d(people, gained)
    for batch in batches(np.ones(len(rewritten)), 2000):
        some = rewritten[batch]
        theirs = pairs.where(np.arange(*np.searchsorted(pairs.person, [some[0], some[-1] + 1])))
        with database.write() as connection:
            store.put_lists(connection, generation.id, some, theirs, [records[each] for each in some.tolist()])
    with database.write() as connection:
        store.drop_lists(connection, np.setdiff1d(changed, people).tolist())
    return len(fresh.person)
