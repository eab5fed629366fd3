"""Which columns add nothing to those before them, and which coefficients that leaves without a meaning."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtrtri

from haogua.algorithms.arrays import Flags, Floats
from haogua.algorithms.linear.factor import ROUNDING, Factor

# What is left of a redundant column, beside the sizes of all that was taken off it.
_NOTHING_NEW = 10 * ROUNDING
# A share of a redundant column smaller than this is error in finding it.
_LEAST_SHARE = 1e-7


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
    basis, recipes = np.zeros((min(rows.shape), len(rows))), np.zeros((min(rows.shape), n_columns))
    redundant, estimable = np.zeros(n_columns, bool), np.r_[centred, np.ones(n_columns, bool)]
    if len(rows) >= n_columns > 0:
        # With nothing to skip, the same recipes come at once from a triangle's inverse.
        whole, triangle = np.linalg.qr(rows)
        inverse, singular = dtrtri(triangle)
        with np.errstate(over="ignore", invalid="ignore"):
            if not singular and (_NOTHING_NEW * (lengths @ np.abs(inverse)) < 1).all():
                return Independence(redundant, estimable, inverse, whole)
    rank = 0
    for column in range(n_columns):
        rest, along = rows[:, column], np.zeros(rank)
        for _ in range(2):  # the second round removes what rounding left of the first
            overlap = basis[:rank] @ rest
            rest, along = rest - overlap @ basis[:rank], along + overlap
        recipe = -along @ recipes[:rank]
        recipe[column] = 1
        length, sizes = np.linalg.norm(rest), np.abs(recipe)
        if rank < len(basis) and length > _NOTHING_NEW * (sizes @ lengths):
            basis[rank], recipes[rank] = rest / length, recipe / length
            rank += 1
        else:
            redundant[column] = True
            estimable[1:] &= sizes * spreads <= _LEAST_SHARE * spreads[column]
            estimable[0] &= abs(recipe @ centre) <= _LEAST_SHARE * (sizes @ lengths) / np.sqrt(factor.total)
    estimable[1:] &= ~redundant
    return Independence(redundant, estimable, recipes[:rank].T, basis[:rank].T)
