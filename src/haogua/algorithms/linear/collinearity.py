"""Which columns add nothing to those before them, and which coefficients that leaves without a meaning."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtrtri

from haogua.algorithms.arrays import Flags, Floats
from haogua.algorithms.linear.factor import ROUNDING, Factor
from haogua.algorithms.runtime.threads import blocks

# What is left of a redundant column, beside the sizes of all that was taken off it.
_NOTHING_NEW = 10 * ROUNDING
# A share of a redundant column smaller than this is error in finding it.
_LEAST_SHARE = 1e-7
_COLUMNS_A_BLOCK = 32


class Independence(NamedTuple):
    """`rows @ whitening` is `basis`, whose columns are orthonormal. A redundant column's row of `whitening` is zero."""

    redundant: Flags
    estimable: Flags
    """For the intercept and then each column: whether every best fit gives it the same coefficient."""
    whitening: Floats
    basis: Floats


def independent_columns(factor: Factor, *, centred: bool) -> Independence:
    """Gram-Schmidt in the table's order, so that of two columns that say the same, the later is the redundant one."""
    centre, rows = factor.about(centred=centred)
    centre, rows, lengths = centre[:-1], rows[:, :-1], factor.lengths[:-1]
    n_columns, spreads = rows.shape[1], np.linalg.norm(rows, axis=0)
    redundant, estimable = np.zeros(n_columns, bool), np.r_[centred, np.ones(n_columns, bool)]
    if len(rows) >= n_columns > 0:
        # With nothing to skip, the same recipes come at once from a triangle's inverse.
        whole, triangle = np.linalg.qr(rows)
        inverse, singular = dtrtri(triangle)
        with np.errstate(over="ignore", invalid="ignore"):
            if not singular and (_NOTHING_NEW * (lengths @ np.abs(inverse)) < 1).all():
                return Independence(redundant, estimable, inverse, whole)
    # A recipe makes a row of the basis from the columns that were kept.
    most, rank = min(rows.shape), 0
    basis, recipes, kept = np.zeros((most, len(rows))), np.zeros((most, most)), np.zeros(most, np.int64)

    def take_off(first: int, rests: Floats) -> tuple[Floats, Floats]:
        """What is left without the basis from `first` on, and how much of each kept column that took."""
        known, along = basis[first:rank], np.zeros((*rests.shape[:-1], rank - first))
        for _ in range(2):  # the second round removes what rounding left of the first
            overlap = rests @ known.T
            rests, along = rests - overlap @ known, along + overlap
        return rests, along @ recipes[first:rank, :rank]

    for block in blocks(n_columns, _COLUMNS_A_BLOCK):
        first = rank
        for column, (before, earlier) in enumerate(zip(*take_off(0, rows[:, block].T), strict=True), block.start):
            rest, taken = take_off(first, before)
            taken[:first] += earlier
            if 2 * (rest @ rest) < before @ before:  # cancelling has magnified what was left of the earlier blocks
                rest, more = take_off(0, rest)
                taken += more
            used, recipe = np.r_[kept[:rank], column], np.r_[-taken, 1]
            length, size = np.linalg.norm(rest), np.abs(recipe) @ lengths[used]
            if rank < most and length > _NOTHING_NEW * size:
                basis[rank], recipes[rank, : rank + 1], kept[rank] = rest / length, recipe / length, column
                rank += 1
            else:
                redundant[column] = True
                estimable[1 + used] &= np.abs(recipe) * spreads[used] <= _LEAST_SHARE * spreads[column]
                estimable[0] &= abs(recipe @ centre[used]) <= _LEAST_SHARE * size / np.sqrt(factor.total)
    estimable[1:] &= ~redundant
    whitening = np.zeros((n_columns, rank))
    whitening[kept[:rank]] = recipes[:rank, :rank].T
    return Independence(redundant, estimable, whitening, basis[:rank].T)
