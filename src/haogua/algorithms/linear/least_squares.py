"""Ordinary least squares. In `terms` the intercept comes first, and is 0 in a model without one."""

import math
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, require, require_finite
from haogua.algorithms.data.duplicates import group_duplicates
from haogua.algorithms.data.parts import Parts, Shard
from haogua.algorithms.linear.collinearity import independent_columns
from haogua.algorithms.linear.factor import ROUNDING, QRFactor, row_blocks
from haogua.algorithms.linear.residuals import add_exact_gradient
from haogua.algorithms.linear.sparse import as_dense
from haogua.algorithms.runtime.blas import one_blas_thread

# Iterative refinement pays once the condition number magnifies rounding errors by about this factor.
_WORTH_REFINING = 1e5


@dataclass(frozen=True)
class LeastSquares:
    """The covariance of the terms is `root @ root.T` times the residual variance."""

    terms: Floats
    root: Floats
    redundant: Flags
    estimable: Flags
    rows: float
    rss: float = field(metadata={"stored_as": "residual_squares"})
    tss: float = field(metadata={"stored_as": "total_squares"})
    has_intercept: bool
    has_rank: bool = True
    """False for the iterative fit of a sparse table, which finds neither the rank nor the covariance."""

    @property
    def rank(self) -> int:
        return int(self.root.shape[1])

    @property
    def df(self) -> float:
        """The residual degrees of freedom."""
        return self.rows - self.rank if self.has_rank else math.nan

    @property
    def residual_sd(self) -> float:
        return math.sqrt(self.rss / self.df) if self.df > 0 else math.nan

    @property
    def errors(self) -> Floats:
        return np.where(self.estimable, self.residual_sd * np.linalg.norm(self.root, axis=1), np.nan)

    @property
    def r_squared(self) -> float:
        """R², centred on the mean, or uncentred in a model without an intercept."""
        return 1 - self.rss / self.tss if self.tss else math.nan

    @property
    def adjusted_r_squared(self) -> float:
        if not self.df > 0:
            return math.nan
        return 1 - (1 - self.r_squared) * (self.rows - self.has_intercept) / self.df

    @property
    def log_likelihood(self) -> float:
        variance = self.rss / self.rows
        return -self.rows / 2 * (math.log(2 * math.pi * variance) + 1) if variance else math.inf

    def check(self, n_columns: int) -> None:
        require_finite(self.terms, (n_columns + 1,), "coefficients")
        require(self.root.ndim == 2, "shape of the covariance")
        require_finite(self.root, (n_columns + 1, self.rank), "covariance")
        require(self.redundant.shape == (n_columns,) and self.estimable.shape == self.terms.shape, "redundant columns")
        require(0 < self.rows < math.inf and 0 <= self.rss < math.inf, "sums of squares")


def with_intercept(coefficients: Floats, centre: Floats) -> Floats:
    """The terms of the fit that passes through `centre`, whose last entry is the target's."""
    return np.concatenate([[centre[-1] - coefficients @ centre[:-1]], coefficients])


def _is_wide(rows: Parts[Shard], n_columns: int) -> bool:
    """Whether there are no more rows than columns. A row counts once, however much it weighs or often it comes."""
    if rows.n_rows <= n_columns:
        return True
    # The first rows nearly always settle it.
    if rows.first(lambda own: len(_distinct(_rows_of(own.take(slice(2 * n_columns + 1)))))) > n_columns:
        return False
    some = rows.map(partial(_some_distinct, n_columns + 1))
    return len(some.merged(lambda first, second: _distinct(np.vstack([first, second]))[: n_columns + 1])) <= n_columns


def _some_distinct(most: int, shard: Shard) -> Floats:
    found = np.empty((0, most))
    for rows in row_blocks(*shard.values.shape):
        if len(found := _distinct(np.vstack([found, _rows_of(shard.take(rows))]))) >= most:
            break
    return found[:most]


def _rows_of(shard: Shard) -> Floats:
    return np.ascontiguousarray(np.column_stack([as_dense(shard.values), shard.y]), np.float64)


def _distinct(rows: Floats) -> Floats:
    return rows[group_duplicates(rows)[0]]


@one_blas_thread()
def least_squares(factor: QRFactor, *, intercept: bool, table: Parts[Shard] | None = None) -> LeastSquares:
    """Solve from the factor. A redundant column gets 0, but a wide `table` gets the minimum-norm solution."""
    centre, rows = factor.reduced_rows(centred=intercept)
    columns, target = rows[:, :-1], rows[:, -1]
    redundant, estimable, whitening, basis = independent_columns(factor, centred=intercept)
    along = target @ basis
    coefficients = whitening @ along
    residual = float(np.linalg.norm(target - basis @ along))
    if residual <= ROUNDING / 10 * (np.append(np.abs(coefficients), 1) @ factor.lengths):
        residual = 0.0
    if redundant.any() and len(along) and table is not None and _is_wide(table, len(coefficients)):
        coefficients = np.linalg.lstsq(basis.T @ columns, along)[0].astype(np.float64)
    root = np.vstack([-centre[:-1] @ whitening, whitening])
    if intercept:
        root = np.column_stack([np.eye(len(root), 1) / math.sqrt(factor.total), root])
    terms = with_intercept(coefficients, centre)
    return LeastSquares(terms, root, redundant, estimable, factor.total, residual**2, float(target @ target), intercept)


@one_blas_thread()
def non_negative_least_squares(factor: QRFactor, *, intercept: bool) -> LeastSquares:
    """Least squares on the columns that Lawson and Hanson's active-set method leaves free. The others get 0."""
    from scipy.optimize import nnls

    rows = factor.reduced_rows(centred=intercept)[1]
    lengths = np.linalg.norm(rows, axis=0)
    rows = rows / np.where(lengths > 0, lengths, 1)
    is_free = np.ones(len(lengths), bool)
    if len(lengths) > 1:
        is_free[:-1] = nnls(rows[:, :-1], rows[:, -1], maxiter=30 * len(lengths))[0] > 0
    while True:
        fit = least_squares(
            QRFactor(factor.total, factor.means * is_free, factor.triangle * is_free), intercept=intercept
        )
        if not (is_negative := fit.terms[1:] < 0).any():  # only by rounding
            return replace(fit, redundant=np.zeros_like(fit.redundant), estimable=np.zeros_like(fit.estimable))
        is_free[:-1] &= ~is_negative


@one_blas_thread()
def refine(fit: LeastSquares, factor: QRFactor, rows: Parts[Shard]) -> LeastSquares:
    """Iterative refinement of an ill-conditioned fit, with the gradient in double-double precision (Björck, 1987)."""
    condition = (factor.lengths[:-1] @ np.abs(fit.root[1:])).max(initial=0)
    misfit = math.sqrt(fit.rss / (fit.tss or 1))
    if fit.df <= 0 or condition * (1 + condition * misfit) < _WORTH_REFINING:
        return fit
    centre, terms = factor.reduced_rows(centred=fit.has_intercept)[0][:-1], fit.terms
    whitening = fit.root[1:]
    for _ in range(2):
        # Large parts of the gradient cancel between shards, so those are added exactly too.
        sums = np.vstack(rows.map(partial(_exact_gradient, centre, terms)).gather())
        gradient = np.array([math.fsum(own) if np.isfinite(own).all() else np.nan for own in sums.T])
        change = whitening @ (gradient[1:] @ whitening)
        terms = terms + with_intercept(change, np.append(centre, fit.has_intercept * gradient[0] / fit.rows))
    return replace(fit, terms=terms) if np.isfinite(terms).all() else fit


def _exact_gradient(centre: Floats, terms: Floats, shard: Shard) -> Floats:
    """The gradient in double-double precision, as a row of high parts and a row of low parts."""
    sums = np.zeros((2, len(terms)))
    for rows in row_blocks(*shard.values.shape):
        # Copies, since a kernel compiles again for an array that is read-only or strided.
        matrix, y, weights = (as_dense(own[rows]).copy() for own in shard)
        add_exact_gradient(matrix, y, weights, centre.copy(), terms.copy(), sums)
    return sums
