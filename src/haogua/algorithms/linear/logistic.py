"""Binary and multinomial (softmax) logistic regression. As in scikit-learn, it minimises C·Σ loss + ½‖β‖².

With an `l1_ratio` ρ, the penalty is ρ‖β‖₁ + ½(1 − ρ)‖β‖².
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy.linalg import helmert

from haogua.algorithms.arrays import Flags, Floats, Integers, require, require_finite
from haogua.algorithms.data.parts import InMemory, Parts, Shard
from haogua.algorithms.linear.binary_log_loss import CompiledLogLoss
from haogua.algorithms.linear.collinearity import independent_columns
from haogua.algorithms.linear.factor import factor_of, row_blocks
from haogua.algorithms.linear.gram import is_worth_a_kernel
from haogua.algorithms.linear.log_loss import LogLoss, LossPoint, MeanLoss
from haogua.algorithms.linear.proximal_newton import proximal_newton
from haogua.algorithms.linear.solvers import Solver, gradient_norm, minimise, newton_step
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.progress import report_step
from haogua.algorithms.runtime.threads import run_all, threads_for

Method: TypeAlias = Literal["newton", "gradient", "lbfgs", "proximal_newton", "newton_cg", "coordinate_newton"]
"""The last two are those of wide_logistic.py."""

MAX_NEWTON_PARAMS = 4000
"""The largest number of parameters for which the Hessian is formed."""
_MAX_TRACED_PARAMS = 8
"""The largest number of parameters whose values are recorded at each step."""

_MLE_TOL = 1e-10
# A solver that is stopped by rounding error at a gradient this small has converged.
_STALL_TOL = 1e-7
_MIN_EIGENVALUE = 1e-13
_SAMPLED_ROWS = 20_000
_STEPS_TO_SEPARATE = 100
# Each further Newton step divides the curvature along a separating direction by e.
_STEPS_TO_FLATTEN, _FLAT_EIGENVALUE, _FLAT_SHARE = 10, 1e-9, 1e-10


class LogisticParams(NamedTuple):
    """The penalty applies to each coefficient times its entry in `scales`."""

    C: float
    scales: Floats
    intercept: bool
    solver: Method
    tol: float
    max_steps: int
    n_threads: int
    l1_ratio: float = 0.0
    intercept_scale: float = 0.0
    """Above 0, the penalty also applies to this times the score at `origin`, as it does in liblinear."""
    origin: Floats | None = None

    def strengths(self, total: float) -> tuple[Floats, Floats]:
        """Each term's L1 and L2 weights beside the mean loss, the intercept's first."""
        scales = np.concatenate([[self.intercept_scale], self.scales])
        return self.l1_ratio * scales / (self.C * total), (1 - self.l1_ratio) * scales**2 / (self.C * total)


@dataclass(frozen=True)
class SolverHistory:
    """The solver's state at the start and after each step. `terms` has no columns in a model too large to show."""

    losses: Floats
    gradient_norms: Floats = field(metadata={"stored_as": "slopes"})
    terms: Floats
    sampled_start: bool
    converged: bool
    warm_start: bool = False
    """Whether it started from an earlier fit."""


class Recorder:
    """Collects a `SolverHistory`, and reports progress."""

    def __init__(self, n_params: int) -> None:
        self._is_traced, self._steps = n_params <= _MAX_TRACED_PARAMS, list[tuple[float, float, Floats]]()

    def add(self, loss: float, norm: float, terms: Callable[[], Floats]) -> None:
        self._steps.append((loss, norm, terms().ravel() if self._is_traced else np.empty(0)))
        report_step(len(self._steps), len(self._steps) + 3)

    def history(self, tol: float, *, sampled_start: bool, warm_start: bool) -> SolverHistory:
        losses, norms, traced = map(np.array, zip(*self._steps, strict=True))
        return SolverHistory(losses, norms, traced, sampled_start, bool(norms[-1] <= max(tol, _STALL_TOL)), warm_start)


@dataclass(frozen=True)
class LogisticSolution:
    """`terms` has one row for two classes, and otherwise one for each class. Standard `errors` are NaN if invalid."""

    terms: Floats
    errors: Floats
    steps: SolverHistory
    log_likelihood: float
    n_params: int = field(metadata={"stored_as": "unknowns"})
    redundant: Flags
    separating: Flags
    """The columns that cause complete or quasi-complete separation: the likelihood has no maximum along them."""

    def check(self, n_equations: int, n_columns: int) -> None:
        require_finite(self.terms, (n_equations, n_columns + 1), "coefficients")
        require(self.errors.shape == self.terms.shape, "shape of the errors")
        require(self.redundant.shape == self.separating.shape == (n_columns,), "flags of the columns")
        steps = self.steps
        require(steps.losses.ndim == 1 and len(steps.losses) > 0, "steps")
        require(steps.gradient_norms.shape == steps.losses.shape, "steps")
        require(steps.terms.shape in [(len(steps.losses), width) for width in (0, self.terms.size)], "terms by step")


class _Preconditioner(NamedTuple):
    """The solver's change of variables, `(row - centre) @ scaling`. A one-dimensional `scaling` is a diagonal."""

    centre: Floats
    scaling: Floats
    intercept: bool

    def matrix_of(self, matrix: Floats, n_threads: int) -> Floats:
        result = np.empty((len(matrix), self.intercept + self.scaling.shape[-1]))
        apply = np.multiply if self.scaling.ndim == 1 else np.matmul

        def fill(rows: slice) -> None:
            result[rows, : self.intercept] = 1
            result[rows, self.intercept :] = apply(matrix[rows] - self.centre, self.scaling)

        run_all(fill, row_blocks(*matrix.shape), threads_for(2 * matrix.size, n_threads))
        return result

    def terms_of(self, positions: Floats) -> Floats:
        """Convert rows of the solver's parameters to intercepts and coefficients in the table's units."""
        own = positions[:, self.intercept :]
        coefficients = own * self.scaling if self.scaling.ndim == 1 else own @ self.scaling.T
        return np.column_stack([positions[:, : self.intercept].sum(axis=1) - coefficients @ self.centre, coefficients])

    def positions_of(self, terms: Floats) -> Floats:
        """The inverse of `terms_of`, or the nearest to it where redundant columns have been left out."""
        if self.scaling.ndim == 1:
            own = terms[:, 1:] / self.scaling
        else:
            sizes = np.linalg.norm(self.scaling, axis=1, keepdims=True)
            sizes[sizes == 0] = 1
            own = np.linalg.lstsq(self.scaling / sizes, terms[:, 1:].T / sizes)[0].T
        return np.column_stack([terms[:, 0] + terms[:, 1:] @ self.centre, own])[:, 1 - self.intercept :]


@one_blas_thread()
def fit_logistic(
    rows: Parts[Shard], n_classes: int, params: LogisticParams, earlier: Floats | None = None
) -> LogisticSolution:
    """Without a penalty the first class is the reference, and scores 0. With L2, the classes' scores sum to 0.

    The solver starts from the terms of an `earlier` fit, if there are any.
    """
    penalised, total = math.isfinite(params.C), float(rows.total(lambda own: own.weights.sum()))
    n_columns, n_threads = len(params.scales), params.n_threads
    redundant, estimable = np.zeros(n_columns, bool), np.zeros(n_columns + 1, bool)
    if penalised:
        preconditioner, l1, l2 = _standardise(rows, total, params)
    else:
        factor = factor_of(rows, n_threads)
        redundant, estimable, whitening, _ = independent_columns(factor, centred=params.intercept)
        centre = factor.means[:-1] * params.intercept
        preconditioner = _Preconditioner(centre, whitening * math.sqrt(total), params.intercept)
        l1 = l2 = np.zeros(params.intercept + whitening.shape[1])
    contrasts = helmert(n_classes).T if penalised and n_classes > 2 else np.eye(n_classes)[:, 1:]
    if params.l1_ratio and n_classes > 2:  # an L1 penalty isn't the same in every basis
        contrasts = np.eye(n_classes)
    parts = rows.map(lambda own: _preconditioned_loss(preconditioner, own, contrasts, n_threads))
    loss = MeanLoss(parts.kept_if_room(8 * (n_columns + 3)), total, np.tile(l2, contrasts.shape[1]))
    shape, l1 = (contrasts.shape[1], len(l2)), np.tile(l1, contrasts.shape[1])
    reported = contrasts[1:] if n_classes == 2 else contrasts

    def terms_of(position: Floats) -> Floats:
        terms = reported @ preconditioner.terms_of(position.reshape(shape))
        if params.l1_ratio and n_classes > 2 and params.intercept:
            terms[:, 0] -= terms[:, 0].mean()
        return terms

    recorder, tol = Recorder((n_classes - 1) * len(estimable)), params.tol if penalised else min(params.tol, _MLE_TOL)

    def record(point: LossPoint) -> None:
        recorder.add(point.loss, gradient_norm(point), lambda: terms_of(point.position))

    solver: Solver = "gradient" if params.solver == "gradient" else "lbfgs" if params.solver == "lbfgs" else "newton"
    if earlier is None:
        start = _start_from_sample(loss, solver)
    else:
        by_class = earlier if penalised or n_classes == 2 else earlier - earlier[0]
        start = preconditioner.positions_of(reported.T @ by_class).ravel()
    is_sampled = earlier is None and bool(start.any())
    if params.l1_ratio:
        end = proximal_newton(loss, l1, start, tol, params.max_steps, record)
    else:
        end = minimise(loss, start, solver, tol, params.max_steps, record, warm_start=is_sampled)
    steps = recorder.history(tol, sampled_start=is_sampled, warm_start=earlier is not None)
    terms, mean_loss = terms_of(end.position), end.loss - loss.l2 @ end.position**2 / 2 - l1 @ np.abs(end.position)
    errors, separating = np.full(terms.shape, np.nan), np.zeros_like(redundant)
    fit = LogisticSolution(terms, errors, steps, float(-total * mean_loss), len(start), redundant, separating)
    if penalised or len(start) > MAX_NEWTON_PARAMS:
        return fit

    if end.hessian is None or gradient_norm(end) > _MLE_TOL:
        end = minimise(loss, end.position, "newton", _MLE_TOL, _STEPS_TO_SEPARATE)
    assert end.hessian is not None
    eigenvalues, directions = np.linalg.eigh(end.hessian)
    # At a maximum Newton's next step moves no score. Under separation it moves some by 1, however long it has run,
    # unless it has run so far that the curvature is lost in rounding.
    unbounded, step = list(directions.T[eigenvalues < _MIN_EIGENVALUE]), newton_step(end.hessian, end.gradient)
    if loss.parts.map(lambda own: np.abs(own.matrix @ step.reshape(shape).T).max(initial=0)).merged(max) > 0.1:
        unbounded.append(step)
    if unbounded:
        ends = rows.map(lambda own: np.array([own.values.min(axis=0), own.values.max(axis=0)])).gather()
        effects = np.array([np.abs(terms_of(each)[:, 1:]).max(axis=0) for each in unbounded])
        effects *= np.ptp(np.vstack(ends), axis=0)
        fit = replace(fit, separating=np.any(effects >= 0.1 * effects.max(axis=1, keepdims=True, initial=0), axis=0))
        # The other terms tend to their fit without the separated rows, and keep its standard errors.
        further = minimise(loss, end.position, "newton", 0, _STEPS_TO_FLATTEN)
        assert further.hessian is not None
        eigenvalues, directions = np.linalg.eigh(further.hessian)
        is_flat = eigenvalues < _FLAT_EIGENVALUE
        squares = np.array([terms_of(each) ** 2 for each in directions.T])
        estimable = estimable & is_flat.any() & (squares[is_flat].sum(axis=0) <= _FLAT_SHARE * squares.sum(axis=0))
        eigenvalues, directions = eigenvalues[~is_flat], directions[:, ~is_flat]
    if not steps.converged:
        return fit
    spreads = (directions / np.sqrt(eigenvalues * total)).T
    errors = np.sqrt(sum((terms_of(each) ** 2 for each in spreads), np.zeros_like(terms)))
    return replace(fit, errors=np.where(estimable & (errors > 0), errors, np.nan))


def _preconditioned_loss(preconditioner: _Preconditioner, shard: Shard, contrasts: Floats, n_threads: int) -> LogLoss:
    """A shard's loss in the preconditioned columns. The compiled loss applies a diagonal scaling without a copy."""
    rest = shard.y.astype(np.int64), shard.weights, contrasts, n_threads
    is_compiled = len(contrasts) == 2 and is_worth_a_kernel(shard.values)
    if is_compiled and preconditioner.scaling.ndim == 1:
        return CompiledLogLoss(shard.values, *rest, *preconditioner)
    matrix = preconditioner.matrix_of(shard.values, n_threads)
    if is_compiled:
        return CompiledLogLoss(matrix, *rest, np.zeros(matrix.shape[1]), np.ones(matrix.shape[1]), intercept=False)
    return LogLoss(matrix, *rest)


def _standardise(rows: Parts[Shard], total: float, params: LogisticParams) -> tuple[_Preconditioner, Floats, Floats]:
    """A diagonal preconditioner, with its L1 and L2 weights.

    Any scale gives the same fit, and so does any centre unless the intercept is penalised, so a sample will do.
    """
    is_centred = params.intercept and params.origin is None
    origin = rows.first(lambda own: own.values[0].copy()) * is_centred if params.origin is None else params.origin
    sampled = np.arange(0, rows.n_rows, 1 + rows.n_rows // _SAMPLED_ROWS)
    weight, shift, squares = np.sum(rows.pick(sampled, partial(_moments_about, origin)), axis=0)
    shift *= is_centred / weight
    (l1, l2), own = params.strengths(total), slice(1 - params.intercept, None)
    floor = 4 * (params.scales**2 / (params.C * total))
    scaling = np.concatenate([[1.0], 1 / np.sqrt(np.maximum(squares / weight - shift**2, 0) + floor)])
    return _Preconditioner(origin + shift, scaling[1:], params.intercept), (l1 * scaling)[own], (l2 * scaling**2)[own]


def _moments_about(origin: Floats, shard: Shard, positions: Integers) -> Floats:
    """The weighted sums of powers 0, 1 and 2, a block at a time, since a wide table's sample is the whole table."""
    sums = np.zeros((3, len(origin)))
    for block in row_blocks(len(positions), len(origin), for_gram=False):
        values, _, weights = shard.take(positions[block])
        values -= origin
        sums[0] += weights.sum()
        sums[1] += weights @ values
        sums[2] += weights @ np.square(values, out=values)
    return sums


def _start_from_sample(loss: MeanLoss, solver: Solver) -> Floats:
    """The starting point: zeros, or for a long table the fit to a sample, which saves most passes over all rows."""
    zeros, stride = np.zeros(len(loss.l2)), loss.parts.n_rows // _SAMPLED_ROWS
    if stride < 4 or 50 * len(zeros) > _SAMPLED_ROWS:
        return zeros
    pieces = loss.parts.pick(np.arange(0, loss.parts.n_rows, stride), LogLoss.take)
    parts = InMemory(np.array([len(piece.weights) for piece in pieces]), pieces)
    # The extra penalty keeps the start finite for a column that separates the sample but not the table.
    sample = MeanLoss(parts, parts.total(lambda piece: piece.weights.sum()), loss.l2 + 1 / _SAMPLED_ROWS)
    return minimise(sample, zeros, solver, 1e-3, 30).position
