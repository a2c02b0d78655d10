"""Reading the evidence from the database: everyone's, or that of some members."""

from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from app import graphs
from app.friends.tables import friendships
from app.ties.scoring.evidence import Evidence
from app.users import store as user_store
from app.users.tables import users
from app.visits.tables import unclaimed_visits, visits
from hereabouts_core.arrays import Ints
from hereabouts_infra.db.queries import among, fetch_columns


def load_evidence(
    connection: sa.Connection, members: Sequence[int] | None = None, *, with_unclaimed: bool = False
) -> Evidence:
    """People are numbered as members. Pseudonyms with no account, if asked for, come after them."""
    size = user_store.highest_member(connection) + 1
    cloaks = sa.select(*visits.c["member", "start", "end", "tile"])
    table = fetch_columns(connection, cloaks.where(_among_if_given(connection, visits.c.member, members)))
    if with_unclaimed:
        number = sa.func.dense_rank().over(order_by=unclaimed_visits.c.pseudonym) + size
        others = fetch_columns(connection, sa.select(number, *unclaimed_visits.c["start", "end", "tile"]))
        table = np.concatenate([table, others], axis=1)
        size = int(others[0].max(initial=size)) + 1
    person, start, end, tile = table
    if members is None:
        is_wanted = friendships.c.member < friendships.c.friend  # one of each friendship's two rows
    else:
        is_wanted = among(connection, friendships.c.member, members)
    member, friend = fetch_columns(connection, sa.select(friendships.c.member, friendships.c.friend).where(is_wanted))
    return Evidence.of(person, tile, start, end, graphs.undirected(member, friend, size))


def discoverable(connection: sa.Connection, members: Sequence[int] | None = None) -> Ints:
    query = sa.select(users.c.member).where(users.c.discoverable, _among_if_given(connection, users.c.member, members))
    return np.sort(fetch_columns(connection, query)[0])


def _among_if_given(
    connection: sa.Connection, column: sa.Column[int], members: Sequence[int] | None
) -> sa.ColumnElement[bool]:
    return sa.true() if members is None else among(connection, column, members)
