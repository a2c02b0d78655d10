"""Requests a minute, counted across all replicas.

A process lets a hundredth of the limit through on its own, so an ordinary caller never costs a write. Beyond that it
borrows from the shared count a twentieth at a time.
"""

from dataclasses import dataclass

import sqlalchemy as sa
from anyio.to_thread import run_sync

from hereabouts_infra.db.database import Database, new_metadata
from hereabouts_infra.db.inserts import insert
from hereabouts_infra.http.errors import TooManyRequests
from hereabouts_infra.runtime.clock import Clock
from hereabouts_infra.runtime.tokens import digest

rate_counts = sa.Table(
    "rate_counts",
    new_metadata(),
    sa.Column("minute", sa.BigInteger, primary_key=True),
    sa.Column("caller", sa.Text, primary_key=True),
    sa.Column("count", sa.BigInteger, nullable=False),
)

_MOST_CALLERS = 200_000


@dataclass(slots=True)
class _Allowance:
    left: int
    is_spent: bool = False


class RateLimiter:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database, self._clock, self._minute = database, clock, 0
        self._allowances: dict[int, _Allowance] = {}

    async def admit(self, caller: str, limit: int) -> None:
        minute, second = divmod(self._clock(), 60)
        if minute != self._minute or len(self._allowances) > _MOST_CALLERS:
            self._minute, self._allowances = minute, {}
        allowance = self._allowances.setdefault(hash(caller), _Allowance(limit // 100))
        while allowance.left <= 0 and not allowance.is_spent:
            granted = await run_sync(self._borrow, digest(f"{minute} {caller}")[:32], minute, limit)
            allowance.left, allowance.is_spent = allowance.left + granted, not granted
        if allowance.left <= 0:
            raise TooManyRequests(f"more than {limit:,} requests in a minute", retry_after=60 - second)
        allowance.left -= 1

    def _borrow(self, caller: str, minute: int, limit: int) -> int:
        wanted, count = max(limit // 20, 1), rate_counts.c["count"]
        with self._database.write() as connection:
            connection.execute(rate_counts.delete().where(rate_counts.c.minute < minute - 1))
            row = insert(connection, rate_counts).values(minute=minute, caller=caller, count=limit // 100 + wanted)
            added = row.on_conflict_do_update(index_elements=["minute", "caller"], set_={"count": count + wanted})
            total = connection.execute(added.returning(count)).scalar_one()
        return int(min(wanted, max(limit - total + wanted, 0)))
