"""A signature as bytes, which can be compared with any other from the same rebuild or its refreshes.

A record is one `_HEAD` and then any number of `_ENTRY`. Records are stored, so a change to this layout needs a
migration that clears them.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

import numpy as np

from app import graphs
from app.ties.scoring.signatures import Block, Signatures, Trait
from hereabouts_core.arrays import Bools, Ints, Records

_HEAD = np.dtype([("population", "<i4"), ("traits", "<f4", len(Trait))])
_ENTRY = np.dtype([("block", "u1"), ("kind", "u1"), ("key", "<i8"), ("value", "<f4"), ("popularity", "<f4")])
_OPAQUE_ENTRY = np.dtype(f"V{_ENTRY.itemsize}")
"""An entry without fields, which NumPy reorders faster."""

_BLOCK_NUMBERS = {"cloaks": 0, "places": 1, "companions": 2, "friends": 3, "circle": 4}
"""What an entry's `block` holds, for each block of `Signatures`."""
_BLOCKS_OF_PEOPLE = ("companions", "friends", "circle")


def pack(signatures: Signatures, people: Ints) -> list[bytes]:
    """One self-contained record for each of these people."""
    heads = np.empty(len(people), dtype=_HEAD)
    heads["population"] = signatures.population
    heads["traits"] = signatures.traits[people]

    parts = []
    owners = []
    for name, number in _BLOCK_NUMBERS.items():
        block: Block = getattr(signatures, name)
        rows = block.rows[people]
        part = np.empty(rows.nnz, dtype=_ENTRY)
        part["block"] = number
        part["kind"] = block.kind[rows.indices]
        part["key"] = block.key[rows.indices]
        part["value"] = rows.data
        part["popularity"] = block.popularity[rows.indices]
        parts.append(part)
        owners.append(graphs.row_numbers(rows))
    owner = np.concatenate(owners)
    bodies = np.concatenate(parts).view(_OPAQUE_ENTRY)[np.argsort(owner, kind="stable")].tobytes()
    ends = np.cumsum(np.bincount(owner, minlength=len(people))) * _ENTRY.itemsize
    bounds = pairwise([0, *ends.tolist()])
    return [head.tobytes() + bodies[first:last] for head, (first, last) in zip(heads, bounds, strict=True)]


def unpack(records: Sequence[bytes]) -> Signatures:
    """The signatures of the people whose records these are, numbered in that order."""
    heads = np.frombuffer(b"".join(record[: _HEAD.itemsize] for record in records), dtype=_HEAD)
    owner, entries = _entries(records)
    blocks: dict[str, Block] = {}
    # The blocks of people are compared with one another, so they share one numbering of their columns.
    for names in (("cloaks",), ("places",), _BLOCKS_OF_PEOPLE):
        blocks |= _unpack_blocks(names, owner, entries, len(records))
    return Signatures(
        **blocks, traits=heads["traits"].astype(float), population=int(heads["population"].max(initial=0))
    )


def _unpack_blocks(names: Sequence[str], owner: Ints, entries: Records, people: int) -> dict[str, Block]:
    """The named blocks, with the same columns."""
    chosen = np.flatnonzero(_is_in_blocks(entries, names))
    key, column = np.unique(entries["key"][chosen], return_inverse=True)
    kind = np.zeros(len(key), dtype=np.uint8)
    kind[column] = entries["kind"][chosen]
    popularity = np.zeros(len(key), dtype=np.float32)
    np.maximum.at(popularity, column, entries["popularity"][chosen])
    blocks = {}
    for name in names:
        is_in_block = entries["block"][chosen] == _BLOCK_NUMBERS[name]
        in_block = chosen[is_in_block]
        rows = graphs.tally(owner[in_block], column[is_in_block], (people, len(key)), entries["value"][in_block])
        blocks[name] = Block(rows, kind, popularity, key)
    return blocks


def without(records: Mapping[int, bytes], is_gone: Callable[[Ints], Bools]) -> dict[int, bytes]:
    """Those of the records that name a person who is gone, less those entries."""
    members = list(records)
    owner, entries = _entries(list(records.values()))
    is_dropped = _is_in_blocks(entries, _BLOCKS_OF_PEOPLE) & is_gone(entries["key"])
    cleaned = {}
    for number in np.unique(owner[is_dropped]).tolist():
        member = members[number]
        first, last = np.searchsorted(owner, [number, number + 1])
        remaining = entries[first:last][~is_dropped[first:last]]
        cleaned[member] = records[member][: _HEAD.itemsize] + remaining.tobytes()
    return cleaned


def _is_in_blocks(entries: Records, names: Sequence[str]) -> Bools:
    is_inside = np.zeros(len(entries), dtype=bool)
    for name in names:
        is_inside |= entries["block"] == _BLOCK_NUMBERS[name]
    return is_inside


def _entries(records: Sequence[bytes]) -> tuple[Ints, Records]:
    """The number of each entry's record, and all the entries."""
    bodies = [memoryview(record)[_HEAD.itemsize :] for record in records]
    owner = np.repeat(np.arange(len(bodies)), [len(body) // _ENTRY.itemsize for body in bodies])
    return owner, np.frombuffer(b"".join(bodies), dtype=_ENTRY)
