"""Collinearity: the redundant (aliased) columns, and the coefficients that they make non-estimable."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtrtri

from haogua.algorithms.arrays import Flags, Floats
from haogua.algorithms.linear.factor import ROUNDING, QRFactor
from haogua.algorithms.runtime.threads import blocks

# A column is redundant if its residual is this small, relative to the norms of the columns that were subtracted.
_RANK_TOLERANCE = 10 * ROUNDING
# A smaller contribution to a redundant column is rounding error.
_ALIAS_TOLERANCE = 1e-7
_COLUMNS_PER_BLOCK = 32


class ColumnBasis(NamedTuple):
    """`rows @ whitening` is `basis`, whose columns are orthonormal. A redundant column's row of `whitening` is zero."""

    redundant: Flags
    estimable: Flags
    """For the intercept and then each column: whether every least-squares solution gives it the same coefficient."""
    whitening: Floats
    basis: Floats


def independent_columns(factor: QRFactor, *, centred: bool) -> ColumnBasis:
    """Block Gram-Schmidt in the table's order, so that of two collinear columns the later is the redundant one."""
    centre, rows = factor.reduced_rows(centred=centred)
    centre, rows, lengths = centre[:-1], rows[:, :-1], factor.lengths[:-1]
    n_columns, norms = rows.shape[1], np.linalg.norm(rows, axis=0)
    redundant, estimable = np.zeros(n_columns, bool), np.r_[centred, np.ones(n_columns, bool)]
    if len(rows) >= n_columns > 0:
        # At full rank, the whitening matrix is simply the inverse of R.
        whole, triangle = np.linalg.qr(rows)
        inverse, singular = dtrtri(triangle)
        with np.errstate(over="ignore", invalid="ignore"):
            if not singular and (_RANK_TOLERANCE * (lengths @ np.abs(inverse)) < 1).all():
                return ColumnBasis(redundant, estimable, inverse, whole)
    # Each row of `mixing` gives a basis vector as a linear combination of the kept columns.
    max_rank, rank = min(rows.shape), 0
    basis, mixing, kept = np.zeros((max_rank, len(rows))), np.zeros((max_rank, max_rank)), np.zeros(max_rank, np.int64)

    def project_out(first: int, residuals: Floats) -> tuple[Floats, Floats]:
        """Project out the basis vectors from `first` on. Returns the residuals and the kept columns' coefficients."""
        known, along = basis[first:rank], np.zeros((*residuals.shape[:-1], rank - first))
        for _ in range(2):  # the second pass reorthogonalises
            overlap = residuals @ known.T
            residuals, along = residuals - overlap @ known, along + overlap
        return residuals, along @ mixing[first:rank, :rank]

    for block in blocks(n_columns, _COLUMNS_PER_BLOCK):
        first = rank
        for column, (before, earlier) in enumerate(zip(*project_out(0, rows[:, block].T), strict=True), block.start):
            residual, taken = project_out(first, before)
            taken[:first] += earlier
            if 2 * (residual @ residual) < before @ before:  # cancellation has magnified the earlier blocks' errors
                residual, more = project_out(0, residual)
                taken += more
            used, combination = np.r_[kept[:rank], column], np.r_[-taken, 1]
            length, size = np.linalg.norm(residual), np.abs(combination) @ lengths[used]
            if rank < max_rank and length > _RANK_TOLERANCE * size:
                basis[rank], mixing[rank, : rank + 1], kept[rank] = residual / length, combination / length, column
                rank += 1
            else:
                redundant[column] = True
                estimable[1 + used] &= np.abs(combination) * norms[used] <= _ALIAS_TOLERANCE * norms[column]
                estimable[0] &= abs(combination @ centre[used]) <= _ALIAS_TOLERANCE * size / np.sqrt(factor.total)
    estimable[1:] &= ~redundant
    whitening = np.zeros((n_columns, rank))
    whitening[kept[:rank]] = mixing[:rank, :rank].T
    return ColumnBasis(redundant, estimable, whitening, basis[:rank].T)
