"""Points that are stored as a sparse matrix and an origin, so that centring them doesn't fill in the zeros."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from haogua.algorithms.arrays import Floats, Integers, Matrix
from haogua.algorithms.data.design import Design, SparseDesignMatrix, design_matrix
from haogua.algorithms.runtime.threads import blocks

_ROUNDING = 1e-14
_CELLS_PER_BLOCK = 1_000_000


@dataclass(frozen=True)
class SparsePoints:
    """Each point is a row of `csr` plus `origin`."""

    csr: Any
    origin: Floats

    def __len__(self) -> int:
        return int(self.csr.shape[0])

    def __getitem__(self, rows: slice | Integers) -> "SparsePoints":
        return SparsePoints(self.csr[rows], self.origin)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.origin)

    @cached_property
    def squared_lengths(self) -> Floats:
        """Each point's squared distance from the origin."""
        csr = self.csr
        return np.asarray(type(csr)((csr.data**2, csr.indices, csr.indptr), csr.shape) @ np.ones(csr.shape[1]))

    def dense(self) -> Floats:
        return np.asarray(self.csr.toarray() + self.origin)

    def mean(self, weights: Floats) -> Floats:
        return np.asarray(self.origin + self.csr.T @ weights / weights.sum())

    def fingerprints(self) -> Floats:
        """A random projection to one column, in which only equal points are equal."""
        return np.asarray(self.csr @ np.random.default_rng(0).standard_normal((len(self.origin), 1)))

    def as_columns(self, others: Floats) -> tuple[Floats, Floats]:
        """Dense points in the form that `squares_to` takes: as columns from the origin, with their squared lengths."""
        columns = np.subtract(others.T, self.origin[:, None], order="C")
        return columns, np.einsum("ck,ck->k", columns, columns)

    def squares_to(self, columns: Floats, squared_lengths: Floats) -> Floats:
        """The squared distance from each point to each column."""
        return _squares(self.squared_lengths, squared_lengths, self.csr @ columns)

    def distances_between(self, these: Integers, those: Integers) -> Floats:
        products = (self.csr[these] @ self.csr[those].T).toarray()
        return np.sqrt(_squares(self.squared_lengths[these], self.squared_lengths[those], products))


def as_points(matrix: SparseDesignMatrix) -> SparsePoints:
    """Expanding (x − y)² loses the digits of a column that lies far from 0, as a timestamp does.

    Such a column has few zeros, so storing all its differences from the median at most doubles its cells.
    """
    csr, origin = matrix.csr, -matrix.shifts
    (n_rows, _), make = csr.shape, type(csr)
    if len(full := np.flatnonzero(2 * np.bincount(csr.indices) > n_rows)):
        medians = np.quantile(csr[:, full].toarray(), 0.5, axis=0, method="lower")
        starts = np.arange(n_rows + 1) * len(full)
        csr = csr - make((np.tile(medians, n_rows), np.tile(full, n_rows), starts), csr.shape)
        origin[full] += medians
    return SparsePoints(csr, origin)


def one_hot_points(design: Design, values: Matrix) -> SparsePoints:
    """The design matrix without its indicators' zeros. Its numbers must be standardised, or distances lose digits."""
    parts = blocks(len(values), 1 + _CELLS_PER_BLOCK // len(design))
    stored = [sparse.csr_array(design_matrix(design, values[rows])) for rows in parts]
    return SparsePoints(sparse.vstack(stored, format="csr"), np.zeros(len(design)))


def dense_rows(points: Floats | SparsePoints, rows: slice | Integers) -> Floats:
    return points[rows].dense() if isinstance(points, SparsePoints) else points[rows]


def _squares(these: Floats, those: Floats, products: Floats) -> Floats:
    """x² − 2xy + y², or exactly 0 where only rounding error is left."""
    sums = np.add.outer(these, those)
    squares: Floats = np.multiply(products, -2, dtype=np.float64)
    squares += sums
    sums *= _ROUNDING
    squares[squares <= sums] = 0.0
    return squares
