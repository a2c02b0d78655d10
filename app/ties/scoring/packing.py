"""A signature as bytes, which can be compared with any other from the same rebuild or its refreshes."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from app import graphs
from app.ties.scoring.signatures import Block, Signatures, Trait
from hereabouts_core.arrays import Bools, Ints

_ENTRY = np.dtype([("block", "u1"), ("kind", "u1"), ("key", "<i8"), ("value", "<f4"), ("popularity", "<f4")])
_HEAD = np.dtype([("population", "<i4"), ("traits", "<f4", len(Trait))])
_OF_PEOPLE = range(2, 5)


def pack(signatures: Signatures, people: Ints) -> list[bytes]:
    """One self-contained record for each of these people."""
    parts, owners = [], []
    for number, block in enumerate(signatures.blocks):
        rows = block.rows[people]
        part = np.empty(rows.nnz, dtype=_ENTRY)
        part["block"], part["key"], part["value"] = number, block.key[rows.indices], rows.data
        part["kind"], part["popularity"] = block.kind[rows.indices], block.popularity[rows.indices]
        parts.append(part)
        owners.append(graphs.row_numbers(rows))
    owner, heads = np.concatenate(owners), np.empty(len(people), dtype=_HEAD)
    heads["population"], heads["traits"] = signatures.population, signatures.traits[people]
    entries = np.concatenate(parts).view(f"V{_ENTRY.itemsize}")[np.argsort(owner, kind="stable")].tobytes()
    ends = (np.cumsum(np.bincount(owner, minlength=len(people))) * _ENTRY.itemsize).tolist()
    return [head.tobytes() + entries[first:last] for head, first, last in zip(heads, [0, *ends], ends, strict=False)]


def unpack(records: Sequence[bytes]) -> Signatures:
    """The signatures of the people whose records these are, numbered in that order."""
    heads = np.frombuffer(b"".join(record[: _HEAD.itemsize] for record in records), dtype=_HEAD)
    (owner, entries), blocks = _entries(records), []
    # The blocks of people are compared with one another, so they share one numbering of their columns.
    for family in (range(1), range(1, 2), _OF_PEOPLE):
        at = np.flatnonzero((entries["block"] >= family[0]) & (entries["block"] <= family[-1]))
        key, column = np.unique(entries["key"][at], return_inverse=True)
        kind, popularity = np.zeros(len(key), dtype=np.uint8), np.zeros(len(key), dtype=np.float32)
        kind[column] = entries["kind"][at]
        np.maximum.at(popularity, column, entries["popularity"][at])
        for own in (entries["block"][at] == number for number in family):
            rows = graphs.tally(owner[at[own]], column[own], (len(records), len(key)), entries["value"][at[own]])
            blocks.append(Block(rows, kind, popularity, key))
    cloaks, places, companions, friends, circle = blocks
    traits, population = heads["traits"].astype(float), int(heads["population"].max(initial=0))
    return Signatures(cloaks, places, companions, friends, circle, traits, population)


def without(records: Mapping[int, bytes], is_gone: Callable[[Ints], Bools]) -> dict[int, bytes]:
    """Those of the records that name a person who is gone, less those entries."""
    (owner, entries), members = _entries(list(records.values())), list(records)
    gone, cleaned = (entries["block"] >= _OF_PEOPLE[0]) & is_gone(entries["key"]), {}
    for at in np.unique(owner[gone]).tolist():
        own = slice(*np.searchsorted(owner, [at, at + 1]))
        cleaned[members[at]] = records[members[at]][: _HEAD.itemsize] + entries[own][~gone[own]].tobytes()
    return cleaned


def _entries(records: Sequence[bytes]) -> tuple[Ints, NDArray[np.void]]:
    """All entries, each with the number of its record."""
    bodies = [memoryview(record)[_HEAD.itemsize :] for record in records]
    owner = np.repeat(np.arange(len(bodies)), [len(body) // _ENTRY.itemsize for body in bodies])
    return owner, np.frombuffer(b"".join(bodies), dtype=_ENTRY)
