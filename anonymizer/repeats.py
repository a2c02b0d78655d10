"""What is remembered of stays and fixes after they have gone, so that a retry or an overlap is still recognised.

A stay leaves a fingerprint: its two times and a keyed hash of its tile. Fixes leave the ranges of time whose stays have
been found, and a deletion leaves its range. None of these holds a position, and all are sealed.
"""

import hashlib
from collections.abc import Sequence

import numpy as np

from anonymizer.sealed_records import RecordKind, RecordStore
from anonymizer.sealing import Sealer
from anonymizer.settings import RETENTION
from hereabouts_core import grid
from hereabouts_core.arrays import Bools, Ints, Records
from hereabouts_core.limits import DAY, LONGEST_STAY
from hereabouts_infra.http.time_ranges import TimeRange

REMEMBERED_FOR = 2 * RETENTION
"""A stay waits for at most one retention period, and its fingerprint outlasts it by another."""
_WEEKS_A_PERIOD = 4
"""An upload reads and rewrites the fingerprints of the periods around it, not a whole history's."""

FINGERPRINTS = RecordKind(
    "stay_fingerprints",
    np.dtype([(name, "<i8") for name in ("person", "period", "arrived", "left", "hash", "expires_at")]),
)
_RANGE = np.dtype([(name, "<i8") for name in ("person", "begins", "ends", "expires_at")])
"""Both `begins` and `ends` lie inside it."""
READ_RANGES = RecordKind("read_fix_ranges", _RANGE)
DELETED_RANGES = RecordKind("deleted_ranges", _RANGE)


def expiry(now: int) -> int:
    """At the end of a day, so that the ranges read on one day can be joined."""
    return (now + REMEMBERED_FOR) // DAY * DAY + DAY


def hashing_key(sealer: Sealer, person: int) -> bytes:
    return sealer.derive(b"marks %d" % person)


def stay_hashes(sealer: Sealer, person: Ints, arrived: Ints, tile: Ints) -> Ints:
    """With the time in the hash, two stays at one place cannot be linked."""
    keys = {each: hashing_key(sealer, each) for each in set(person.tolist())}
    messages = np.stack([arrived, tile], axis=1).astype("<i8").view("V16")[:, 0].tolist()
    digests = (
        hashlib.blake2b(message, key=keys[owner], digest_size=8).digest()
        for owner, message in zip(person.tolist(), messages, strict=True)
    )
    return np.frombuffer(b"".join(digests), dtype="<i8")


def as_fingerprints(person: Ints, arrived: Ints, left: Ints, hashes: Ints, expires_at: Ints | int) -> Records:
    made = np.zeros(len(person), dtype=FINGERPRINTS.layout)
    made["person"] = person
    made["period"] = _period_of(arrived)
    made["arrived"] = arrived
    made["left"] = left
    made["hash"] = hashes
    made["expires_at"] = expires_at
    return made


def fingerprints_around(store: RecordStore, new: Records) -> Records:
    """Whole periods, which hold every stay that could overlap a new one or share a day with it."""
    first, last = _period_of(np.array([new["arrived"].min() - LONGEST_STAY, new["left"].max() + DAY]))
    return store.load(FINGERPRINTS, np.unique(new["person"]).tolist(), range(first, last + 1))


def add_fingerprints(store: RecordStore, around: Records, new: Records) -> None:
    """`around` is what `fingerprints_around` gave. Only the periods that gain a fingerprint are written."""
    gains = np.isin(around["person"] << 32 | around["period"], new["person"] << 32 | new["period"])
    store.save(FINGERPRINTS, np.concatenate([around[gains], new]))


def add_deleted_range(store: RecordStore, person: int, deleted: TimeRange) -> None:
    """It is joined with the ranges that it overlaps."""
    known = store.load(DELETED_RANGES, [person])
    overlaps = (known["ends"] >= deleted.since) & (known["begins"] < deleted.until)
    begins = known["begins"][overlaps].min(initial=deleted.since)
    ends = known["ends"][overlaps].max(initial=deleted.until - 1)
    joined = np.array([(person, begins, ends, expiry(store.now))], dtype=_RANGE)
    store.save(DELETED_RANGES, np.concatenate([known[~overlaps], joined]))


def reach_into_deleted_ranges(store: RecordStore, stays: Records) -> Bools:
    """Another device may yet send such a stay, and the fixes on both sides of a range may make one that spans it."""
    reaches = np.zeros(len(stays), dtype=bool)
    for person, begins, ends, _ in store.load(DELETED_RANGES, np.unique(stays["person"]).tolist()).tolist():
        reaches |= (stays["person"] == person) & (stays["left"] >= begins) & (stays["arrived"] <= ends)
    return reaches


def _period_of(time: Ints) -> Ints:
    return grid.utc_week_of(time) // _WEEKS_A_PERIOD


class ReadRanges:
    """The ranges of time in which some people's fixes have been read for stays."""

    def __init__(self, store: RecordStore, people: Sequence[int]) -> None:
        self._store = store
        self._known: dict[int, list[tuple[int, int, int]]] = {person: [] for person in people}
        for person, begins, ends, expires_at in store.load(READ_RANGES, people).tolist():
            self._known[person].append((begins, ends, expires_at))

    def contain(self, person: int, times: Ints) -> Bools:
        begins, ends, _ = np.array(sorted(self._known[person]), dtype=np.int64).reshape(-1, 3).T
        read_until = np.maximum.accumulate(np.concatenate([[0], ends]))
        return np.asarray(times <= read_until[np.searchsorted(begins, times, side="right")])

    def add(self, person: int, begins: Ints, ends: Ints) -> None:
        """A range that carries on from one that was read today is joined to it."""
        known = self._known[person]
        expires_at = expiry(self._store.now)
        read_today = {last + 1: at for at, (_, last, expiring) in enumerate(known) if expiring == expires_at}
        for first, last in zip(begins.tolist(), ends.tolist(), strict=True):
            if first in read_today:
                known[read_today[first]] = (known[read_today[first]][0], last, expires_at)
            else:
                known.append((first, last, expires_at))

    def save(self) -> None:
        entries = [(person, *each) for person, known in self._known.items() for each in known]
        self._store.save(READ_RANGES, np.array(entries, dtype=READ_RANGES.layout))
