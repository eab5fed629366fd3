"""Generalised linear models (GLMs; Nelder and Wedderburn, 1972) of a Tweedie distribution, with offsets.

As in scikit-learn, the fit minimises half the mean deviance plus ½ α ‖β‖².
"""

import math
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, require, require_finite
from haogua.algorithms.data.design import Design
from haogua.algorithms.data.duplicates import group_duplicates
from haogua.algorithms.linear.collinearity import independent_columns
from haogua.algorithms.linear.factor import QRFactor, factorise, row_blocks
from haogua.algorithms.linear.glm_newton import Columns, Observations, minimise_deviance
from haogua.algorithms.linear.inference import Inference
from haogua.algorithms.linear.least_squares import least_squares
from haogua.algorithms.linear.tweedie import Tweedie
from haogua.algorithms.runtime.blas import one_blas_thread

# With more columns than these, aliased ones aren't looked for, and there are no tests.
_MAX_FACTORED_COLUMNS, _MAX_FACTORED_SPARSE_COLUMNS = 4000, 1000
# Past this many columns, forming the Hessian costs more than conjugate gradients do.
_MAX_HESSIAN_COLUMNS = 200
_MLE_TOL = 1e-6
_NULL_STEPS = 100
# At a maximum Newton's last step moves no score. A score that has no lower bound falls by about 1 at every step.
_STILL_FALLING = 0.2


class GLMParams(NamedTuple):
    family: Tweedie
    penalties: Floats
    """Each column's α. All are 0 for maximum likelihood."""
    intercept: bool
    estimates_dispersion: bool
    """If not, the dispersion φ is 1."""
    has_counts: bool
    """Whether the weights count rows. If not they are precisions, as a rate's exposure is."""
    tol: float
    max_steps: int
    n_threads: int

    def count_rows(self, weights: Floats) -> float:
        return float(weights.sum() if self.has_counts else len(weights))


@dataclass(frozen=True)
class GLMSolution:
    """`terms` starts with the intercept. Standard `errors` are NaN where they aren't valid."""

    terms: Floats
    errors: Floats
    redundant: Flags
    unbounded: Flags
    """The columns that pick out rows whose targets are all 0: the likelihood has no maximum along them."""
    losses: Floats
    converged: bool
    rows: float
    """The sum of the weights if they are counts, and otherwise the number of rows."""
    deviance: float
    null_deviance: float
    rank: int | None = None
    """The number of free terms. It is None with a penalty or too many columns, and then the next two are NaN."""
    dispersion: float = math.nan
    """Pearson's χ² over the residual degrees of freedom."""
    log_likelihood: float = math.nan

    @property
    def df(self) -> float:
        """The residual degrees of freedom."""
        return math.nan if self.rank is None else self.rows - self.rank

    def check(self, n_columns: int) -> None:
        require_finite(self.terms, (n_columns + 1,), "coefficients")
        require(self.errors.shape == self.terms.shape, "shape of the errors")
        require(self.redundant.shape == self.unbounded.shape == (n_columns,), "flags of the columns")
        require(self.losses.ndim == 1 and len(self.losses) > 0, "steps")
        require(0 < self.rows < math.inf and 0 <= (self.rank or 0) <= n_columns + 1, "rows and rank")


@dataclass(frozen=True)
class GLMFit:
    design: Design
    family: Tweedie
    alpha: float
    scaled_penalty: bool
    has_offsets: bool
    solution: GLMSolution
    inference: Inference

    @property
    def terms(self) -> Floats:
        return self.solution.terms

    def check(self, level_counts: Integers) -> None:
        self.design.check(level_counts)
        require(math.isfinite(self.family.power) and 0 <= self.alpha < math.inf, "power and penalty")
        self.solution.check(len(self.design))
        self.inference.check((1, len(self.terms)))


@one_blas_thread()
def fit_glm(rows: Observations, params: GLMParams) -> GLMSolution:
    """Without a penalty an aliased column gets 0, but a wide dense table gets the minimum-norm solution."""
    family, n_columns, is_dense = params.family, rows.matrix.shape[1], isinstance(rows.matrix, np.ndarray)
    penalised, total = bool(params.penalties.any()), float(rows.weights.sum())
    centre, whitening = rows.matrix.T @ (rows.weights / total) * params.intercept, None
    redundant, unbounded = np.zeros((2, n_columns), bool)
    if not penalised and n_columns <= (_MAX_FACTORED_COLUMNS if is_dense else _MAX_FACTORED_SPARSE_COLUMNS):
        factor = _factor_of(rows, params.n_threads)
        redundant, _, whitening, _ = independent_columns(factor, centred=params.intercept)
    forms_hessian = whitening is not None or n_columns <= _MAX_HESSIAN_COLUMNS
    change = columns = Columns(rows.matrix, centre, whitening, params.intercept, forms_hessian, params.n_threads)
    if is_dense:  # a copy loses no digits to columns that are far from 0 or nearly collinear
        matrix = rows.matrix - centre if whitening is None else (rows.matrix - centre) @ whitening
        columns = replace(change, matrix=matrix, centre=np.zeros(matrix.shape[1]), whitening=None)
    l2 = np.r_[np.zeros(int(params.intercept)), params.penalties] if penalised else np.zeros(columns.width)
    tol = params.tol if penalised else min(params.tol, _MLE_TOL)
    end = minimise_deviance(family, columns, rows, l2, tol, params.max_steps)

    terms, means = change.terms_of(end.position), family.means(columns.times(end.position) + rows.offsets)
    if is_dense and redundant.any() and len(group_duplicates(np.array(rows.matrix))[0]) <= n_columns:
        centred = rows.matrix - centre
        terms = replace(change, whitening=None).terms_of(
            np.r_[end.position[: params.intercept], np.linalg.lstsq(centred, centred @ terms[1:])[0]]
        )
    vanishing = np.zeros(len(means), bool)
    if end.converged and not penalised and family.link == "log":
        vanishing = (rows.y <= 0) & (columns.times(end.last_step) < -_STILL_FALLING)
    if vanishing.any():
        spans = rows.matrix.max(axis=0) - rows.matrix.min(axis=0)
        effects = np.abs(change.terms_of(end.last_step)[1:]) * (spans if is_dense else spans.toarray().ravel())
        unbounded = effects > _STILL_FALLING
    deviances = deviance_of(family, rows, means), null_deviance(family, rows)
    errors, n_rows = np.full(len(terms), np.nan), params.count_rows(rows.weights)
    solution = GLMSolution(terms, errors, redundant, unbounded, end.losses, end.converged, n_rows, *deviances)
    return solution if whitening is None else _with_errors(solution, columns.width, rows, means, vanishing, params)


def _with_errors(
    solution: GLMSolution, rank: int, rows: Observations, means: Floats, vanishing: Flags, params: GLMParams
) -> GLMSolution:
    """The covariance is φ (XᵀWX)⁻¹, for the Fisher information W. Rows whose means tend to 0 give none."""
    family, df = params.family, solution.rows - rank
    pearson = float(rows.weights @ family.pearson_squares(rows.y, means)) / df if df > 0 else math.nan
    dispersion = pearson if params.estimates_dispersion else 1.0
    information = rows._replace(weights=rows.weights * family.derivatives(rows.y, means).expected)
    if vanishing.any():
        information = information.take(~vanishing)
    weighted = least_squares(_factor_of(information, params.n_threads), intercept=params.intercept)
    errors = np.where(weighted.estimable, math.sqrt(dispersion) * np.linalg.norm(weighted.root, axis=1), np.nan)

    stretch = solution.rows / float(rows.weights.sum()) if params.estimates_dispersion else 1.0
    variance = solution.deviance / solution.rows if family.power == 0 else dispersion
    log_likelihood = stretch * float(rows.weights @ family.log_densities(rows.y, means, stretch * variance))
    return replace(solution, errors=errors, rank=rank, dispersion=pearson, log_likelihood=log_likelihood)


def wald_tests(solution: GLMSolution, params: GLMParams) -> Inference:
    """The tests are z tests where the dispersion is known, and t tests where it is estimated."""
    shape = 1, len(solution.terms)
    if solution.rank is None:
        return Inference.none(shape, solution.rows, "penalty" if params.penalties.any() else "too_wide")
    if not solution.converged:
        return Inference.none(shape, solution.rows, "unconverged")
    if params.estimates_dispersion and solution.df <= 0:
        return Inference.none(shape, solution.rows, "too_few_rows")
    estimates = np.where(np.isnan(solution.errors), np.nan, solution.terms)
    df = solution.df if params.estimates_dispersion else math.inf
    return Inference(estimates[None], solution.errors[None], df, solution.rows)


@one_blas_thread()
def deviance_of(family: Tweedie, rows: Observations, means: Floats) -> float:
    return max(float(rows.weights @ family.deviances(rows.y, means)), 0.0)


@one_blas_thread()
def null_deviance(family: Tweedie, rows: Observations) -> float:
    """The deviance of the best model that has only an intercept and the offsets. `rows.matrix` isn't read."""
    mean = np.average(rows.y, weights=rows.weights)
    if family.needs_positive_mean and mean <= 0:
        return math.nan
    if not rows.offsets.any():
        return deviance_of(family, rows, np.full(len(rows.y), mean))
    ones = Columns(np.empty((len(rows.y), 0)), np.empty(0), None, intercept=True)
    end = minimise_deviance(family, ones, rows, np.zeros(1), _MLE_TOL, _NULL_STEPS)
    return deviance_of(family, rows, family.means(end.position + rows.offsets))


def _factor_of(rows: Observations, n_threads: int) -> QRFactor:
    """The factor of the weighted columns. A sparse matrix is made dense a block at a time."""
    if isinstance(rows.matrix, np.ndarray):
        # The factor's target isn't used. One that no column explains lets it take the quick way, by Cholesky.
        return factorise(rows.matrix, np.sin(np.arange(len(rows.y))), rows.weights, n_threads)
    pieces = map(rows.take, row_blocks(*rows.matrix.shape))
    return reduce(QRFactor.merged, (_factor_of(own._replace(matrix=own.matrix.toarray()), n_threads) for own in pieces))
