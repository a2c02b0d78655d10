"""What the two people of each pair have in common, for many pairs that share few first people.

Merging two sorted rows for each pair would be several times slower. Instead a few first people at a time are spread
into a small dense table, in which each entry of the second people is looked up.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from app import graphs
from app.graphs import Matrix
from app.ties.scoring.pair_keys import TWO_NUMBERS
from hereabouts_core.arrays import Ints, run_starts

_PEOPLE_A_TABLE = 40
"""The table grows by the square of this, and should stay in the processor's cache."""
_NO_MATCH = 0


class _Entries(NamedTuple):
    """Each place that any of several matrices fills, in order. Entries are numbered from 1, after `_NO_MATCH`."""

    row: Ints
    column: Ints
    values: dict[str, NDArray[np.float32]]
    """For each matrix, its value by entry number."""


class Overlap:
    """Rows `a` beside rows `b`, in named matrices that have the same columns."""

    def __init__(self, matrices: Mapping[str, Matrix], a: Ints, b: Ints) -> None:
        first_pairs = np.flatnonzero(run_starts(a))
        self._entries_of_a = _entries({name: matrix[a[first_pairs]] for name, matrix in matrices.items()})
        self._rows_of_b = {name: matrix[b] for name, matrix in matrices.items()}
        self._matches = {name: np.empty(rows.nnz, dtype=np.int32) for name, rows in self._rows_of_b.items()}
        """For each of `b`'s entries, the number of `a`'s entry in the same column, or `_NO_MATCH`."""

        pair_bounds = np.append(first_pairs, len(a))
        column_count = next(iter(matrices.values())).shape[1]
        offset_of_column = np.zeros(column_count, dtype=np.int32)
        for first_person in range(0, len(first_pairs), _PEOPLE_A_TABLE):
            bounds = pair_bounds[first_person : first_person + _PEOPLE_A_TABLE + 1]
            self._match(first_person, bounds, offset_of_column)

    def _match(self, first_person: int, pair_bounds: Ints, offset_of_column: NDArray[np.int32]) -> None:
        """Fill in the matches of a few first people, whose pairs lie between `pair_bounds`.

        The flat table has a line for each column that they use, with a cell for each of them. All other columns share
        the line at offset 0, which matches nothing. `offset_of_column` is scratch space, and is left all zero.
        """
        people = len(pair_bounds) - 1
        entries = self._entries_of_a
        first, last = np.searchsorted(entries.row, [first_person, first_person + people])
        columns = entries.column[first:last]
        offset_of_column[columns] = np.arange(1, len(columns) + 1) * people
        table = np.full((len(columns) + 1) * people, _NO_MATCH, dtype=np.int32)
        table[offset_of_column[columns] + entries.row[first:last] - first_person] = np.arange(first, last) + 1
        for name, rows in self._rows_of_b.items():
            entry_bounds = rows.indptr[pair_bounds]
            span = slice(entry_bounds[0], entry_bounds[-1])
            cell = np.repeat(np.arange(people), np.diff(entry_bounds))
            # No index is out of range. The default mode would check that, and would copy `out`.
            cell += offset_of_column.take(rows.indices[span], mode="wrap")
            table.take(cell, out=self._matches[name][span], mode="wrap")
        offset_of_column[columns] = 0

    def product(self, name: str) -> Matrix:
        """Pairs by columns: the two people's rows of one matrix, multiplied element by element."""
        rows = self._rows_of_b[name]
        matches = self._matches[name]
        matched = np.flatnonzero(matches != _NO_MATCH)
        data = rows.data[matched] * self._entries_of_a.values[name].take(matches[matched])
        bounds = matched.searchsorted(rows.indptr).astype(np.int32)
        product = sparse.csr_array((data, rows.indices[matched], bounds), shape=rows.shape)
        product.eliminate_zeros()
        return product

    def dot(self, of_a: str, of_b: str) -> NDArray[np.float32]:
        """For each pair, the dot product of `a`'s row of one matrix with `b`'s row of another, or of the same."""
        rows = self._rows_of_b[of_b]
        values = self._entries_of_a.values[of_a]
        by_entry = sparse.csr_array((rows.data, self._matches[of_b], rows.indptr), shape=(rows.shape[0], len(values)))
        return np.asarray(by_entry @ values)


def _entries(matrices: Mapping[str, Matrix]) -> _Entries:
    keys = [TWO_NUMBERS.join(graphs.row_numbers(rows), rows.indices) for rows in matrices.values()]
    distinct, position = np.unique(np.concatenate(keys), return_inverse=True)
    values = {}
    first = 0
    for name, rows in matrices.items():
        values[name] = np.zeros(len(distinct) + 1, dtype=np.float32)
        values[name][position[first : first + rows.nnz] + 1] = rows.data
        first += rows.nnz
    row, column = TWO_NUMBERS.split(distinct)
    return _Entries(row, column, values)
