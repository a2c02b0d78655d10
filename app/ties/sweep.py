"""Taking erased people's numbers out of everyone's lists and signatures, without working any score out again."""

import numpy as np
import sqlalchemy as sa

from app.ties import store
from app.ties.runs import Run
from app.ties.scoring import packing
from app.users.tables import users
from hereabouts_core.arrays import Bools, Ints
from hereabouts_infra.db.queries import fetch_columns

_LISTS_AT_ONCE = 5000


def sweep(run: Run, generation: int) -> None:
    """The app keeps no record of who was erased, so this looks for the numbers that no account has."""
    with run.database.read() as connection:
        members = np.sort(fetch_columns(connection, sa.select(users.c.member))[0])
    # One place more than any member needs, which stands for all higher numbers.
    absent = np.ones(members.max(initial=0) + 2, dtype=bool)
    absent[members] = False

    def is_gone(numbers: Ints) -> Bools:
        return absent.take(numbers, mode="clip")

    for first in range(0, len(members), _LISTS_AT_ONCE):
        with run.database.read() as connection:
            pairs, signatures = store.lists(connection, generation, members[first : first + _LISTS_AT_ONCE].tolist())
        cleaned = packing.without(signatures, is_gone)
        is_stale = is_gone(pairs.other)
        people = np.union1d(pairs.person[is_stale], np.array(list(cleaned), dtype=np.int64))
        if not len(people):
            continue
        remaining = pairs.where(np.isin(pairs.person, people) & ~is_stale).top(store.LIST_LENGTH)
        new_signatures = [cleaned.get(member, signatures[member]) for member in people.tolist()]
        with run.write() as connection:
            store.put_lists(connection, generation, people, remaining, new_signatures)
    run.database.scrub()
