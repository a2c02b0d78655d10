"""What is remembered of a stay after it has gone, so that a retry or an overlapping stay is still recognised.

A mark is a keyed hash of the stay, and its times shifted by an amount that only the secret gives. It holds no position.
"""

import hashlib
import hmac

import numpy as np
import sqlalchemy as sa

from anonymizer.settings import RETENTION, AnonymizerSettings
from anonymizer.tables import marks, spans
from hereabouts_core.arrays import Bools, Ints
from hereabouts_core.limits import DAY, LONGEST_STAY
from hereabouts_infra.database import fetch_columns, insert_columns

LIFE = 2 * RETENTION
"""A stay waits for at most one retention period, and its mark outlasts it by another."""


class Marks:
    def __init__(self, settings: AnonymizerSettings, person: int) -> None:
        self._person = person
        self._key = hmac.digest(settings.secret.get_secret_value().encode(), b"marks %d" % person, "sha256")
        self._shift = int.from_bytes(hmac.digest(self._key, b"shift", "sha256")[:5]) + (1 << 40)

    def hashes(self, arrived: Ints, tile: Ints) -> Ints:
        """With the time in the hash, two stays at one place cannot be linked."""
        rows = np.stack([arrived, tile], axis=1).astype("<i8")
        digests = b"".join(hashlib.blake2b(row.tobytes(), key=self._key, digest_size=8).digest() for row in rows)
        return np.frombuffer(digests, dtype="<i8")

    def near(self, connection: sa.Connection, first: int, last: int) -> tuple[Ints, Ints, Ints]:
        """The arrivals, departures and hashes of all stays that could overlap this time or share a day with it."""
        query = sa.select(marks.c.begins, marks.c.ends, marks.c.hash).where(
            marks.c.person == self._person,
            marks.c.begins.between(first - LONGEST_STAY + self._shift, last + DAY + self._shift),
        )
        begins, ends, hashes = fetch_columns(connection, query)
        return begins - self._shift, ends - self._shift, hashes

    def add(self, connection: sa.Connection, arrived: Ints, left: Ints, hashes: Ints, now: int) -> None:
        times = {"begins": arrived + self._shift, "ends": left + self._shift, "expires_at": _expiry(now)}
        insert_columns(connection, marks, {"hash": hashes, "person": self._person, **times})

    def already_read(self, connection: sa.Connection, times: Ints) -> Bools:
        """Which of these fix times lie in a stretch whose stays have been found."""
        query = sa.select(spans.c.begins, spans.c.ends).where(spans.c.person == self._person).order_by(spans.c.begins)
        begins, ends = fetch_columns(connection, query) - self._shift
        reach = np.maximum.accumulate(np.concatenate([[0], ends]))
        return np.asarray(times <= reach[np.searchsorted(begins, times, side="right")])

    def note_read(self, connection: sa.Connection, begins: Ints, ends: Ints, now: int) -> None:
        """Record stretches of fixes as read. One that carries on from today's last is joined to it."""
        begins, ends = begins + self._shift, ends + self._shift
        same_day = (spans.c.person == self._person) & (spans.c.expires_at == _expiry(now))
        if len(begins):
            joined = spans.update().where(same_day, spans.c.ends == int(begins[0]) - 1).values(ends=int(ends[0]))
            skip = min(connection.execute(joined).rowcount, 1)
            columns = {"begins": begins[skip:], "ends": ends[skip:], "person": self._person, "expires_at": _expiry(now)}
            insert_columns(connection, spans, columns, "DO NOTHING")


def _expiry(now: int) -> int:
    """To the day only: the moment of upload is often the moment a stay ended."""
    return (now + LIFE) // DAY * DAY + DAY
