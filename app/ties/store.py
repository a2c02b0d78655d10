"""Each member's list of ties, packed into one row."""

import numpy as np
import sqlalchemy as sa

from app.ties.scoring import Pairs
from app.ties.tables import generations, tie_lists
from app.users.store import User
from app.users.tables import friendships, users
from hereabouts_core.arrays import run_starts
from hereabouts_infra.database import Database, among, insert_columns

_ENTRY = np.dtype([("other", "<i8"), ("score", "<f4")])
_CURRENT = sa.select(generations).where(generations.c.computed_at.is_not(None)).order_by(generations.c.id.desc())


def begin_generation(connection: sa.Connection) -> int:
    return int(connection.execute(generations.insert().returning(generations.c.id)).scalar_one())


def add_lists(connection: sa.Connection, generation: int, pairs: Pairs) -> None:
    entries = np.empty(len(pairs.other), dtype=_ENTRY)
    entries["other"], entries["score"] = pairs.other, pairs.score
    firsts = np.flatnonzero(run_starts(pairs.person))
    lists = dict(zip(pairs.person[firsts].tolist(), np.split(entries, firsts[1:]), strict=False))
    present = sa.select(users.c.member).where(among(connection, users.c.member, lists))
    members = connection.scalars(present.with_for_update(read=True, key_share=True)).all()
    columns = {"generation": generation, "entries": [lists[each].tobytes() for each in members]}
    insert_columns(connection, tie_lists, {"member": members, **columns})


def publish(database: Database, generation: int, computed_at: int) -> None:
    with database.write() as connection:
        connection.execute(generations.update().where(generations.c.id == generation).values(computed_at=computed_at))
        connection.execute(generations.delete().where(generations.c.id < generation))
        connection.execute(tie_lists.delete().where(tie_lists.c.generation < generation))


def suggestions(connection: sa.Connection, user: User) -> tuple[list[tuple[int, str, float]], int | None]:
    """The user's ties as (rank, id, score), and when they were computed. An opt-out counts at once."""
    if not (current := connection.execute(_CURRENT.limit(1)).first()):
        return [], None
    mine = (tie_lists.c.generation == current.id) & (tie_lists.c.member == user.member)
    packed = connection.scalar(sa.select(tie_lists.c.entries).where(mine)) if user.discoverable else None
    entries = np.frombuffer(packed or b"", dtype=_ENTRY).tolist()
    already = sa.exists().where(friendships.c.member == user.member, friendships.c.friend == users.c.member)
    listed = among(connection, users.c.member, (other for other, _ in entries))
    ids = dict(
        connection.execute(sa.select(users.c.member, users.c.id).where(listed, users.c.discoverable, ~already)).all()
    )
    return [
        (rank, ids[other], score) for rank, (other, score) in enumerate(entries) if other in ids
    ], current.computed_at
