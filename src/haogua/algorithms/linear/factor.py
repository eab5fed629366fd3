"""The sufficient statistics of a linear model: total weight, column means, and the R of the centred rows' QR.

RᵀR is the centred Gram matrix. Two factors merge into that of all their rows (as in TSQR), so rows may come in batches
or from shards.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrcon

from haogua.algorithms.arrays import Floats, require, require_finite
from haogua.algorithms.data.parts import Parts, Shard
from haogua.algorithms.linear.gram import MAX_TILED_WIDTH, WeightedDesign, is_worth_a_kernel
from haogua.algorithms.linear.sparse import as_dense
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.threads import blocks, map_in_order, threads_for

ROUNDING = 1e-14
"""A norm this small, relative to the numbers that it came from, is rounding error."""

# A Gram matrix squares the condition number, so up to this one Cholesky keeps ten digits.
_WELL_CONDITIONED = 1e3
_CELLS_PER_BLOCK = 2**17
_CELLS_PER_STREAMED_BLOCK = 2**19
_MIN_ROWS_PER_BLOCK = 256


@dataclass(frozen=True)
class QRFactor:
    """The target is the last column, and `total` the sum of weights. With fewer rows than columns, R has fewer rows."""

    total: float
    means: Floats
    triangle: Floats

    @property
    def deviations(self) -> Floats:
        """Each column's standard deviation, and exactly 0 for a constant one."""
        deviations = np.linalg.norm(self.triangle, axis=0) / np.sqrt(self.total)
        return np.where(deviations > ROUNDING * np.abs(self.means), deviations, 0.0)

    @property
    def lengths(self) -> Floats:
        """Each column's norm before centring, which sets the size of its rounding errors."""
        return np.asarray(np.sqrt(self.total) * np.hypot(self.deviations, self.means))

    def reduced_rows(self, *, centred: bool) -> tuple[Floats, Floats]:
        """A centre (the means, or zero), and a few rows that have the table's Gram matrix about it."""
        rows = self.triangle * (self.deviations > 0)
        if centred:
            return self.means, rows
        return np.zeros_like(self.means), np.vstack([np.sqrt(self.total) * self.means, rows])

    def merged(self, other: "QRFactor") -> "QRFactor":
        total, gap = self.total + other.total, other.means - self.means
        between = np.sqrt(self.total * other.total / total) * gap
        triangle = _triangle_of(np.vstack([self.triangle, other.triangle, between]))
        return QRFactor(total, self.means + gap * (other.total / total), triangle)

    def check(self, n_columns: int) -> None:
        require(0 < self.total < np.inf, "weight of the rows")
        require_finite(self.means, (n_columns + 1,), "means")
        require(self.triangle.ndim == 2 and 0 < len(self.triangle) <= n_columns + 1, "rows of the factor")
        require_finite(self.triangle, (len(self.triangle), n_columns + 1), "the factor")


def row_blocks(n_rows: int, width: int, *, for_gram: bool = True) -> list[slice]:
    """Cache-sized blocks of rows. If each gives a Gram matrix, they are long enough to outweigh adding those up."""
    return blocks(n_rows, max(_CELLS_PER_BLOCK // max(width, 1), 4 * width if for_gram else _MIN_ROWS_PER_BLOCK))


def streamed_blocks(n_rows: int, width: int) -> list[slice]:
    """Blocks for work that makes no copy. They are longer, since threads wait for the GIL between blocks."""
    return blocks(n_rows, max(_CELLS_PER_STREAMED_BLOCK // max(width, 1), 1))


@one_blas_thread()
def factorise(matrix: Floats, y: Floats, weights: Floats, n_threads: int) -> QRFactor:
    """Factorise by Cholesky of the Gram matrix where that is accurate, and otherwise by Householder QR.

    A sparse matrix is made dense a block of rows at a time.
    """
    n_rows, width = matrix.shape[0], matrix.shape[1] + 2
    stride = 1 + n_rows // 256
    sample = np.column_stack([as_dense(matrix[::stride]), y[::stride]])
    origin = sample[0] + (sample - sample[0]).mean(axis=0)  # exact for a constant column
    parts, n_threads = row_blocks(n_rows, width), threads_for(2 * n_rows * width, n_threads)

    def columns_of(rows: slice) -> WeightedDesign:
        block = as_dense(matrix[rows])
        return WeightedDesign(block, origin[:-1], np.ones(width - 2), y[rows] - origin[-1], weights[rows])

    compiled = is_worth_a_kernel(matrix) and width <= MAX_TILED_WIDTH
    gram_blocks = streamed_blocks(n_rows, width) if compiled else parts
    gram = map_in_order(lambda rows: columns_of(rows).gram(compiled=compiled), gram_blocks, n_threads)
    whole = _cholesky(reduce(np.add, gram)) if n_rows > width else None
    if whole is None:
        triangles = map_in_order(lambda rows: _triangle_of(columns_of(rows).to_array()), parts, n_threads)
        whole = reduce(lambda upper, lower: _triangle_of(np.vstack([upper, lower])), triangles)
    # Taking out the column of ones centres the others.
    triangle = whole[1:, 1:].copy() if len(whole) > 1 else np.zeros((1, width - 1))
    return QRFactor(float(weights.sum()), origin + whole[0, 1:] / whole[0, 0], triangle)


@one_blas_thread()
def factor_of(rows: Parts[Shard], n_threads: int) -> QRFactor:
    return rows.map(lambda own: factorise(*own, n_threads)).merged(QRFactor.merged)


def _triangle_of(rows: Floats) -> Floats:
    return np.asarray(np.linalg.qr(rows, mode="r"), np.float64)


def _cholesky(gram: Floats) -> Floats | None:
    lengths = np.sqrt(np.diag(gram))
    if not (np.isfinite(lengths) & (lengths > 0)).all():
        return None
    triangle, failed = dpotrf(gram / lengths / lengths[:, None])
    if failed or dtrcon(triangle)[0] * _WELL_CONDITIONED < 1:
        return None
    return np.ascontiguousarray(triangle * lengths, np.float64)
