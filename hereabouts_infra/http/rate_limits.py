"""Requests a minute, counted across all replicas.

A process lets a hundredth of the limit through on its own, so an ordinary caller never costs a write. Beyond that it
borrows from the shared count a twentieth at a time. If that cannot be written, the process counts by itself for the
rest of the minute.
"""

from dataclasses import dataclass

import sqlalchemy as sa
from anyio.to_thread import run_sync

from hereabouts_infra.db.database import Database
from hereabouts_infra.db.inserts import insert
from hereabouts_infra.db.stalls import WritesRefused
from hereabouts_infra.http.errors import TooManyRequests
from hereabouts_infra.runtime.clock import Clock
from hereabouts_infra.runtime.tables import rate_counts
from hereabouts_infra.runtime.tokens import digest

_SECONDS_A_MINUTE = 60
_FREE_PARTS = 100
_BORROWED_PARTS = 20
_MOST_CALLERS = 200_000
"""Remembered by one process. Beyond it the process starts counting afresh."""
_CALLER_DIGITS = 32
_LOCK_SECONDS = 0.5


@dataclass(slots=True)
class _Allowance:
    left: int
    admitted: int = 0
    is_spent: bool = False
    """The shared count has no more to lend this minute."""


class RateLimiter:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database = database
        self._clock = clock
        self._minute = 0
        self._allowances: dict[int, _Allowance] = {}

    async def admit(self, caller: str, limit: int) -> None:
        minute, second = divmod(self._clock(), _SECONDS_A_MINUTE)
        if minute != self._minute or len(self._allowances) > _MOST_CALLERS:
            self._minute = minute
            self._allowances = {}
        allowance = self._allowances.setdefault(hash(caller), _Allowance(limit // _FREE_PARTS))
        while allowance.left <= 0 and not allowance.is_spent:
            try:
                granted = await run_sync(self._borrow, caller, minute, limit)
            except (sa.exc.SQLAlchemyError, WritesRefused):
                allowance.left = limit - allowance.admitted
                allowance.is_spent = True
                break
            allowance.left += granted
            allowance.is_spent |= granted == 0
        if allowance.left <= 0:
            raise TooManyRequests(f"more than {limit:,} requests in a minute", retry_after=_SECONDS_A_MINUTE - second)
        allowance.left -= 1
        allowance.admitted += 1

    def _borrow(self, caller: str, minute: int, limit: int) -> int:
        """Add to the caller's shared count, and return how much of that addition is within the limit."""
        wanted = max(limit // _BORROWED_PARTS, 1)
        count = rate_counts.c["count"]
        first_row = {
            "minute": minute,
            "caller": digest(f"{minute} {caller}")[:_CALLER_DIGITS],  # a caller is a token or an address
            "count": limit // _FREE_PARTS + wanted,
        }
        with self._database.write(lock_seconds=_LOCK_SECONDS) as connection:
            connection.execute(rate_counts.delete().where(rate_counts.c.minute < minute - 1))
            statement = insert(connection, rate_counts).values(first_row)
            added = statement.on_conflict_do_update(index_elements=["minute", "caller"], set_={"count": count + wanted})
            total: int = connection.execute(added.returning(count)).scalar_one()
        left_before = limit - (total - wanted)
        return min(wanted, max(left_before, 0))
