"""A sparse design matrix: its column moments, and its products once centred, which fill in none of its zeros."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats
from haogua.algorithms.linear.gram import read_only
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.jit import inline, kernel, reduction, unsigned

# With a variance below this share of the squared mean, subtracting the mean from a sum would lose too many digits.
_FAR_FROM_ZERO = 1e-4


class StoredCells(NamedTuple):
    """A CSR matrix, as kernels take it."""

    ends: Any
    columns: Any
    cells: Floats


def stored_cells(csr: Any) -> StoredCells:
    return StoredCells(*map(read_only, (csr.indptr, csr.indices, csr.data)))


def is_sparse(matrix: Any) -> bool:
    return not isinstance(matrix, np.ndarray)


def as_dense(matrix: Any) -> Floats:
    dense: Floats = matrix.toarray() if is_sparse(matrix) else matrix
    return dense


def _weighted_sums(matrix: Any, weights: Floats) -> Floats:
    """Σ w x and Σ w x², for each column of a CSR or dense matrix."""
    if not is_sparse(matrix):
        return np.array([weights @ matrix, np.einsum("r,rc,rc->c", weights, matrix, matrix)])
    sums = np.zeros((2, matrix.shape[1]))
    _add_moments(stored_cells(matrix), read_only(weights), sums[0], sums[1])
    return sums


@one_blas_thread()
def column_moments(matrix: Any, weights: Floats) -> tuple[Floats, Floats]:
    """The weighted means and variances of a CSR or dense matrix. Those of a constant column are exact."""
    shares = weights / weights.sum()
    means, squares = _weighted_sums(matrix, shares)
    variances = squares - means**2
    if len(far := np.flatnonzero(variances < _FAR_FROM_ZERO * means**2)):
        cells = as_dense(matrix[:, far])
        excess = cells - cells[0]
        means[far], variances[far] = cells[0] + shares @ excess, shares @ (excess - shares @ excess) ** 2
    return means, np.maximum(variances, 0)


@dataclass(frozen=True)
class CentredMatrix:
    """A column of ones, or of zeros without an `intercept`, and then the table's columns less `centre`.

    Those columns are `stored - shifts`. A position has a row for each term and a column for each equation.
    """

    stored: Any
    shifts: Floats
    centre: Floats
    intercept: bool

    @classmethod
    def by_rows(cls, csr: Any, centre: Floats, variances: Floats, *, intercept: bool) -> "CentredMatrix":
        """For products. It shares the table's memory, unless a column is far from zero."""
        is_far = variances < _FAR_FROM_ZERO * centre**2
        return cls(_subtracted(csr, centre, is_far), centre * ~is_far, centre, intercept)

    @classmethod
    def by_columns(cls, matrix: Any, centre: Floats, *, intercept: bool, exact: bool = False) -> "CentredMatrix":
        """For coordinate descent, which takes no shifts.

        Unless the centre must be `exact`, a column that is mostly zeros isn't centred: it is far enough from constant.
        """
        from scipy.sparse import csc_array

        n_rows, width = matrix.shape
        if not is_sparse(matrix) and 2 * np.count_nonzero(matrix) > matrix.size:
            cells = np.subtract(matrix.T, centre[:, None], order="C")
            return cls(_full_columns(cells.ravel(), np.ones(width, bool), n_rows), np.zeros(width), centre, intercept)
        stored = csc_array(matrix)
        is_centred = (exact | (2 * np.diff(stored.indptr) > n_rows)) & (centre != 0)
        return cls(_subtracted(stored, centre, is_centred), np.zeros(width), centre * is_centred, intercept)

    def centred_on(self, weights: Floats) -> "CentredMatrix":
        """Centred on the weighted means, which makes the columns orthogonal to the intercept's."""
        if not self.intercept:
            return self
        shifts = self._transposed @ weights / weights.sum()
        return replace(self, shifts=shifts, centre=self.centre - self.shifts + shifts)

    def times(self, position: Floats) -> Floats:
        scores: Floats = self.stored @ position[1:]
        scores += self.intercept * position[0] - self.shifts @ position[1:]
        return scores

    def transposed_times(self, by_row: Floats) -> Floats:
        totals, sums = np.ones(len(by_row)) @ by_row, np.empty((1 + len(self.shifts), by_row.shape[1]))
        sums[0] = self.intercept * totals
        np.multiply(self.shifts[:, None], -totals, out=sums[1:])
        sums[1:] += self._transposed @ by_row
        return sums

    def gram_times(self, weights: Floats, direction: Floats) -> Floats:
        """XᵀWX times a direction of one column, in one pass over a CSR matrix."""
        own, sums = direction[1:, 0], np.zeros_like(direction)
        constant = float(self.intercept * direction[0, 0] - self.shifts @ own)
        total = _add_gram_product(stored_cells(self.stored), read_only(weights), read_only(own), constant, sums[1:, 0])
        sums[0] = self.intercept * total
        sums[1:, 0] -= total * self.shifts
        return sums

    def squares(self, weights: Floats) -> Floats:
        """Σ w x² for each term."""
        (sums, squares), total = _weighted_sums(self.stored, weights), weights.sum()
        squares = squares - self.shifts * (2 * sums - self.shifts * total)
        return np.concatenate([[self.intercept * total], np.maximum(squares, 0)])

    def terms_of(self, position: Floats) -> Floats:
        """For each equation, its intercept and coefficients in the table's units."""
        return np.column_stack([position[0] - self.centre @ position[1:], position[1:].T])

    def position_of(self, terms: Floats) -> Floats:
        return np.vstack([self.intercept * (terms[:, 0] + terms[:, 1:] @ self.centre), terms[:, 1:].T])

    @cached_property
    def _transposed(self) -> Any:
        return self.stored.T


def _subtracted(matrix: Any, centre: Floats, columns: Flags) -> Any:
    if not columns.any():
        return matrix
    return matrix - _full_columns(np.repeat(centre[columns], matrix.shape[0]), columns, matrix.shape[0])


def _full_columns(cells: Floats, columns: Flags, n_rows: int) -> Any:
    """A CSC matrix that stores every cell of the marked columns."""
    from scipy.sparse import csc_array

    index: Any = np.int32 if len(cells) < 2**31 else np.int64
    rows, ends = np.tile(np.arange(n_rows, dtype=index), columns.sum()), n_rows * np.r_[0, np.cumsum(columns)]
    parts: Any = cells, rows, ends.astype(index)
    return csc_array(parts, (n_rows, len(columns)))


@reduction
def row_times(table: StoredCells, row: int, coefficients: Floats) -> float:
    total = 0.0
    for place in range(unsigned(table.ends[row]), unsigned(table.ends[row + 1])):
        total += table.cells[place] * coefficients[unsigned(table.columns[place])]
    return total


@inline
def add_row(table: StoredCells, row: int, factor: float, sums: Floats) -> None:
    for place in range(unsigned(table.ends[row]), unsigned(table.ends[row + 1])):
        sums[unsigned(table.columns[place])] += factor * table.cells[place]


@kernel
def _add_gram_product(table: StoredCells, weights: Floats, direction: Floats, constant: float, sums: Floats) -> float:
    """Add Xᵀu to `sums` and return Σ u, where u is `weights` times (X · `direction` + `constant`)."""
    total = 0.0
    for row in range(len(weights)):
        weighted = weights[row] * (row_times(table, row, direction) + constant)
        add_row(table, row, weighted, sums)
        total += weighted
    return total


@kernel
def _add_moments(table: StoredCells, weights: Floats, sums: Floats, squares: Floats) -> None:
    for row in range(len(weights)):
        for place in range(unsigned(table.ends[row]), unsigned(table.ends[row + 1])):
            column, weighted = unsigned(table.columns[place]), weights[row] * table.cells[place]
            sums[column] += weighted
            squares[column] += weighted * table.cells[place]
