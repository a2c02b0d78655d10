"""Sparse matrices over members, for the features that work on the whole graph."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from hereabouts_core.arrays import Ints, spans

Matrix: TypeAlias = sparse.csr_array


def incidence(rows: Ints, columns: Ints, shape: tuple[int, int]) -> Matrix:
    """A matrix with a 1 at each given place, however often it is given."""
    matrix = tally(rows, columns, shape)
    matrix.data[:] = 1
    return matrix


def tally(rows: Ints, columns: Ints, shape: tuple[int, int], weights: NDArray[np.floating] | None = None) -> Matrix:
    """A matrix that adds up the weights, or counts the entries, at each place."""
    data = np.ones(len(rows), dtype=np.float32) if weights is None else weights.astype(np.float32)
    return sparse.csr_array((data, (rows.astype(np.int32), columns.astype(np.int32))), shape=shape)


def undirected(a: Ints, b: Ints, size: int) -> Matrix:
    apart = a != b
    return incidence(np.concatenate([a[apart], b[apart]]), np.concatenate([b[apart], a[apart]]), (size, size))


def degrees(matrix: Matrix) -> Ints:
    return np.diff(matrix.indptr).astype(np.int64)


def row_numbers(matrix: Matrix) -> Ints:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0]), degrees(matrix))


def neighbours(matrix: Matrix, rows: Ints) -> Ints:
    """The columns of all entries in the given rows, with repeats."""
    first = matrix.indptr[rows].astype(np.int64)
    return matrix.indices[spans(first, matrix.indptr[rows + 1] - first)].astype(np.int64)


def with_rows_replaced(matrix: Matrix, rows: Ints, replacements: Matrix) -> Matrix:
    """Take the given rows from `replacements`, which has no others and may be larger, and the rest from `matrix`."""
    kept = np.ones(matrix.shape[0], dtype=bool)
    kept[rows[rows < len(kept)]] = False
    entries, lengths = np.repeat(kept, degrees(matrix)), np.zeros(replacements.shape[0] + 1, dtype=np.int32)
    lengths[1 : len(kept) + 1] = degrees(matrix) * kept
    parts = matrix.data[entries], matrix.indices[entries], np.cumsum(lengths, dtype=np.int32)
    return Matrix(sparse.csr_array(parts, shape=replacements.shape) + replacements)
