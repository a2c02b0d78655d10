"""What is remembered of a stay after it has gone, so that a retry or an overlapping stay is still recognised.

A mark is a keyed hash of the stay, and its times shifted by an amount that only the secret gives. It holds no position.
"""

import hashlib
import hmac

import numpy as np
import sqlalchemy as sa

from anonymizer.settings import RETENTION, AnonymizerSettings
from anonymizer.tables import marks
from hereabouts_core.arrays import Ints
from hereabouts_core.limits import DAY, LONGEST_STAY
from hereabouts_infra.database import fetch_columns, insert_columns

LIFE = 2 * RETENTION
"""A stay waits for at most one retention period, and its mark outlasts it by another."""


class Marks:
    def __init__(self, settings: AnonymizerSettings, person: int) -> None:
        self._person = person
        self._key = hmac.digest(settings.secret.get_secret_value().encode(), b"marks %d" % person, "sha256")
        self.shift = int.from_bytes(hmac.digest(self._key, b"shift", "sha256")[:5]) + (1 << 40)

    def hashes(self, arrived: Ints, tile: Ints) -> Ints:
        """With the time in the hash, two stays at one place cannot be linked."""
        rows = np.stack([arrived, tile], axis=1).astype("<i8")
        digests = b"".join(hashlib.blake2b(row.tobytes(), key=self._key, digest_size=8).digest() for row in rows)
        return np.frombuffer(digests, dtype="<i8")

    def near(self, connection: sa.Connection, first: int, last: int) -> tuple[Ints, Ints, Ints]:
        """The arrivals, departures and hashes of all stays that could overlap this time or share a day with it."""
        query = sa.select(marks.c.begins, marks.c.ends, marks.c.hash).where(
            marks.c.person == self._person,
            marks.c.begins.between(first - LONGEST_STAY + self.shift, last + DAY + self.shift),
        )
        begins, ends, hashes = fetch_columns(connection, query)
        return begins - self.shift, ends - self.shift, hashes

    def add(self, connection: sa.Connection, arrived: Ints, left: Ints, hashes: Ints, now: int) -> None:
        # To the day only: the moment of upload is often the moment the stay ended.
        expires_at = (now + LIFE) // DAY * DAY + DAY
        times = {"begins": arrived + self.shift, "ends": left + self.shift, "expires_at": expires_at}
        insert_columns(connection, marks, {"hash": hashes, "person": self._person, **times})
