"""What the two people of each pair have in common, for many pairs that share few first people.

Merging two sorted rows for each pair would be several times slower. Instead a few first people at a time are spread
into a small dense table, in which each entry of the second people is looked up.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from app import graphs
from app.graphs import Matrix
from hereabouts_core.arrays import Ints, run_starts

_PEOPLE_A_TABLE = 40


class Overlap:
    """Rows `a` beside rows `b`, in matrices that have the same columns. `of_a` and `of_b` choose among those."""

    def __init__(self, matrices: Sequence[Matrix], a: Ints, b: Ints) -> None:
        firsts = np.flatnonzero(run_starts(a))
        person, column, self._values = _entries([matrix[a[firsts]] for matrix in matrices])
        self._rows = [matrix[b] for matrix in matrices]
        self._matches = [np.empty(rows.nnz, dtype=np.int32) for rows in self._rows]
        """For each of `b`'s entries, the number of `a`'s in the same column, or 0."""
        slot, pairs = np.zeros(matrices[0].shape[1], dtype=np.int32), np.append(firsts, len(a))
        for low in range(0, len(firsts), _PEOPLE_A_TABLE):
            count = min(_PEOPLE_A_TABLE, len(firsts) - low)
            first, last = np.searchsorted(person, [low, low + count])
            own, table = column[first:last], np.zeros((last - first + 1) * count, dtype=np.int32)
            slot[own] = np.arange(1, len(own) + 1) * count
            table[slot[own] + person[first:last] - low] = np.arange(first, last) + 1
            for rows, matches in zip(self._rows, self._matches, strict=True):
                bounds = rows.indptr[pairs[low : low + count + 1]]
                cell = np.repeat(np.arange(count), np.diff(bounds))
                cell += slot.take(rows.indices[bounds[0] : bounds[-1]], mode="wrap")
                table.take(cell, out=matches[bounds[0] : bounds[-1]], mode="wrap")  # the default mode copies `out`
            slot[own] = 0

    def product(self, of_a: int = 0, of_b: int = 0) -> Matrix:
        """Element by element."""
        rows, matches = self._rows[of_b], self._matches[of_b]
        found = np.flatnonzero(matches != 0)
        data, bounds = rows.data[found] * self._values[of_a].take(matches[found]), found.searchsorted(rows.indptr)
        product = sparse.csr_array((data, rows.indices[found], bounds.astype(np.int32)), shape=rows.shape)
        product.eliminate_zeros()
        return product

    def dot(self, of_a: int, of_b: int) -> NDArray[np.float32]:
        rows, values = self._rows[of_b], self._values[of_a]
        matched = sparse.csr_array((rows.data, self._matches[of_b], rows.indptr), shape=(rows.shape[0], len(values)))
        return np.asarray(matched @ values)


def _entries(matrices: Sequence[Matrix]) -> tuple[Ints, Ints, NDArray[np.float32]]:
    """Each place that any of the matrices fills, in order, with its values in all of them after a zero."""
    keys = [graphs.row_numbers(each) << 32 | each.indices for each in matrices]
    key, number = np.unique(np.concatenate(keys), return_inverse=True)
    values = np.zeros((len(matrices), len(key) + 1), dtype=np.float32)
    layer = np.repeat(np.arange(len(matrices)), [each.nnz for each in matrices])
    values[layer, number + 1] = np.concatenate([each.data for each in matrices])
    return key >> 32, key & 0xFFFFFFFF, values
