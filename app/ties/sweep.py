"""Taking erased people's numbers out of everyone's lists and signatures, without working any score out again."""

import numpy as np
import sqlalchemy as sa

from app.ties import store
from app.ties.scoring import packing
from app.users.tables import users
from hereabouts_core.arrays import Bools, Ints
from hereabouts_infra.db.database import Database
from hereabouts_infra.db.queries import fetch_columns

_LISTS_AT_ONCE = 5000


def sweep(database: Database, generation: int) -> None:
    """The app keeps no record of who was erased, so this looks for the numbers that no account has."""
    with database.read() as connection:
        members = np.sort(fetch_columns(connection, sa.select(users.c.member))[0])
    absent = np.ones(members.max(initial=0) + 2, dtype=bool)
    absent[members] = False

    def is_gone(numbers: Ints) -> Bools:
        return absent.take(numbers, mode="clip")

    for first in range(0, len(members), _LISTS_AT_ONCE):
        with database.read() as connection:
            pairs, records = store.lists(connection, generation, members[first : first + _LISTS_AT_ONCE].tolist())
        cleaned, stale = packing.without(records, is_gone), is_gone(pairs.other)
        if len(people := np.union1d(pairs.person[stale], np.array(list(cleaned), dtype=np.int64))):
            kept = pairs.where(np.isin(pairs.person, people) & ~stale).top(store.LIST_LENGTH)
            signatures = [cleaned.get(each, records[each]) for each in people.tolist()]
            with database.write() as connection:
                store.put_lists(connection, generation, people, kept, signatures)
    database.scrub()
