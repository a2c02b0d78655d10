"""What is remembered of stays and fixes after they have gone, so that a retry or an overlap is still recognised.

A mark is a keyed hash of a stay, and its times shifted by an amount that only the secret gives. A span is a stretch of
fixes that has been read, shifted likewise. Neither holds a position.
"""

import hashlib
import hmac
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import sqlalchemy as sa

from anonymizer.settings import RETENTION, AnonymizerSettings
from anonymizer.tables import marks, spans
from hereabouts_core.arrays import Bools, Ints, run_starts
from hereabouts_core.limits import DAY, LONGEST_STAY
from hereabouts_infra.statements import among, as_table, fetch_columns, insert_columns

LIFE = 2 * RETENTION
"""A stay waits for at most one retention period, and its mark outlasts it by another."""


class Marks:
    """The marks of some people, within one transaction."""

    def __init__(
        self, connection: sa.Connection, settings: AnonymizerSettings, people: Iterable[int], now: int
    ) -> None:
        secret, self.connection = settings.secret.get_secret_value().encode(), connection
        self._keys = {each: hmac.digest(secret, b"marks %d" % each, "sha256") for each in people}
        self.shifts = {
            each: int.from_bytes(hmac.digest(key, b"shift", "sha256")[:5]) + (1 << 40)
            for each, key in self._keys.items()
        }
        # To the day only: the moment of upload is often the moment a stay ended.
        self.expires_at = (now + LIFE) // DAY * DAY + DAY

    def hashes(self, person: Ints, arrived: Ints, tile: Ints) -> Ints:
        """With the time in the hash, two stays at one place cannot be linked."""
        rows = zip(
            person.tolist(), np.stack([arrived, tile], axis=1).astype("<i8").view("V16")[:, 0].tolist(), strict=True
        )
        digests = b"".join(hashlib.blake2b(row, key=self._keys[each], digest_size=8).digest() for each, row in rows)
        return np.frombuffer(digests, dtype="<i8")

    def near(self, person: Ints, arrived: Ints, left: Ints) -> tuple[Ints, Ints, Ints, Ints]:
        """The owners, times and hashes of all stays that could overlap these or share a day with them.

        The rows of one person must stand together.
        """
        firsts = np.flatnonzero(run_starts(person))
        shift = self._shift(person[firsts])
        first, last = np.minimum.reduceat(arrived, firsts) + shift, np.maximum.reduceat(left, firsts) + shift
        asked = as_table(self.connection, person=person[firsts], first=first, last=last)
        query = sa.select(*marks.c["person", "begins", "ends", "hash"]).where(
            marks.c.person == asked.c.person,
            marks.c.begins.between(asked.c.first - LONGEST_STAY, asked.c.last + DAY),
            marks.c.ends >= asked.c.first - DAY,
        )
        owner, begins, ends, hashes = fetch_columns(self.connection, query)
        shift = self._shift(owner)
        return owner, begins - shift, ends - shift, hashes

    def add(self, person: Ints, arrived: Ints, left: Ints, hashes: Ints) -> None:
        shift = self._shift(person)
        times = {"begins": arrived + shift, "ends": left + shift, "expires_at": self.expires_at}
        insert_columns(self.connection, marks, {"hash": hashes, "person": person, **times})

    def _shift(self, person: Ints) -> Ints:
        return np.array([self.shifts[each] for each in person.tolist()], dtype=np.int64)


class Spans:
    """The stretches of the same people's fixes whose stays have been found."""

    def __init__(self, of: Marks) -> None:
        self._of, self._new = of, list[tuple[int, int, int]]()
        self._known, self._open = defaultdict(list), dict[tuple[int, int], int]()
        query = sa.select(spans).where(among(of.connection, spans.c.person, of.shifts)).order_by(*spans.primary_key)
        for person, begins, ends, expires_at in of.connection.execute(query):
            self._known[person].append((begins, ends))
            if expires_at == of.expires_at:
                self._open[person, ends + 1] = begins

    def hold(self, person: int, times: Ints) -> Bools:
        """Which of these fix times have been read."""
        begins, ends = np.array(self._known[person], dtype=np.int64).reshape(-1, 2).T - self._of.shifts[person]
        reach = np.maximum.accumulate(np.concatenate([[0], ends]))
        return np.asarray(times <= reach[np.searchsorted(begins, times, side="right")])

    def note(self, person: int, begins: Ints, ends: Ints) -> None:
        """A stretch that carries on from one noted today is joined to it."""
        shift = self._of.shifts[person]
        for first, last in zip((begins + shift).tolist(), (ends + shift).tolist(), strict=True):
            self._new.append((person, self._open.get((person, first), first), last))

    def save(self) -> None:
        person, begins, ends = np.array(self._new, dtype=np.int64).reshape(-1, 3).T
        columns = {"person": person, "begins": begins, "ends": ends, "expires_at": self._of.expires_at}
        insert_columns(self._of.connection, spans, columns, "(person, begins) DO UPDATE SET ends = excluded.ends")
