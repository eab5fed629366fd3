"""Logistic regression: two classes, or several by softmax. As in scikit-learn, it minimises C·Σ loss + ½‖β‖²."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert

from haogua.algorithms.arrays import Flags, Floats, Integers, require, require_finite
from haogua.algorithms.data.parts import InMemory, Parts, Shard
from haogua.algorithms.linear.binary_log_loss import CompiledLogLoss
from haogua.algorithms.linear.collinearity import independent_columns
from haogua.algorithms.linear.factor import factor_of, row_blocks
from haogua.algorithms.linear.gram import is_worth_a_kernel
from haogua.algorithms.linear.log_loss import LogLoss, MeanLoss, Point
from haogua.algorithms.linear.solvers import Solver, descend, newton_step, steepness
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.progress import report_step
from haogua.algorithms.runtime.threads import run_all, threads_worth

MOST_FOR_NEWTON = 4000
"""The most unknowns whose matrix of second derivatives is formed."""
MOST_TRACED = 8
"""The most unknowns whose values are kept at each step."""

_TIGHT = 1e-10
# A solver that rounding stops at this slope has converged.
_FLAT_ENOUGH = 1e-7
_NO_CURVATURE = 1e-13
_SAMPLED_ROWS = 20_000
_STEPS_TO_SEPARATE = 100


class Settings(NamedTuple):
    """The penalty falls on each coefficient times its entry in `scales`."""

    C: float
    scales: Floats
    intercept: bool
    solver: Solver
    tol: float
    max_steps: int
    n_threads: int


@dataclass(frozen=True)
class Steps:
    """The start and each step after it. `terms` has no columns in a model too large to follow by eye."""

    losses: Floats
    slopes: Floats
    terms: Floats
    sampled_start: bool
    converged: bool


@dataclass(frozen=True)
class Logistic:
    """`terms` has one equation for two classes, and otherwise one for each class. `errors` is NaN where not valid."""

    terms: Floats
    errors: Floats
    steps: Steps
    log_likelihood: float
    unknowns: int
    redundant: Flags
    separating: Flags
    """The columns along which the likelihood rises for ever."""

    def check(self, n_equations: int, n_columns: int) -> None:
        require_finite(self.terms, (n_equations, n_columns + 1), "coefficients")
        require(self.errors.shape == self.terms.shape, "shape of the errors")
        require(self.redundant.shape == self.separating.shape == (n_columns,), "flags of the columns")
        steps = self.steps
        require(steps.losses.ndim == 1 and steps.losses.shape == steps.slopes.shape and len(steps.losses) > 0, "steps")
        require(steps.terms.shape in [(len(steps.losses), width) for width in (0, self.terms.size)], "terms by step")


class _Axes(NamedTuple):
    """Columns that suit a solver: `(row - centre) @ stretch`, where a `stretch` of one dimension is a diagonal."""

    centre: Floats
    stretch: Floats
    intercept: bool

    def matrix_of(self, matrix: Floats, n_threads: int) -> Floats:
        result = np.empty((len(matrix), self.intercept + self.stretch.shape[-1]))
        apply = np.multiply if self.stretch.ndim == 1 else np.matmul

        def fill(rows: slice) -> None:
            result[rows, : self.intercept] = 1
            result[rows, self.intercept :] = apply(matrix[rows] - self.centre, self.stretch)

        run_all(fill, row_blocks(*matrix.shape), threads_worth(2 * matrix.size, n_threads))
        return result

    def terms_of(self, positions: Floats) -> Floats:
        """Rows of the solver's unknowns as terms in the table's units."""
        own = positions[:, self.intercept :]
        coefficients = own * self.stretch if self.stretch.ndim == 1 else own @ self.stretch.T
        return np.column_stack([positions[:, : self.intercept].sum(axis=1) - coefficients @ self.centre, coefficients])


@one_blas_thread()
def fit_logistic(rows: Parts[Shard], n_classes: int, settings: Settings) -> Logistic:
    """Without a penalty the first class is the reference, and scores 0. With one, the classes' scores sum to 0."""
    penalised, total = math.isfinite(settings.C), float(rows.total(lambda own: own.weights.sum()))
    n_columns, n_threads = len(settings.scales), settings.n_threads
    redundant, estimable = np.zeros(n_columns, bool), np.zeros(n_columns + 1, bool)
    if penalised:
        axes, stiffness = _standard_axes(rows, total, settings)
    else:
        factor = factor_of(rows, n_threads)
        redundant, estimable, whitening, _ = independent_columns(factor, centred=settings.intercept)
        axes = _Axes(factor.means[:-1] * settings.intercept, whitening * math.sqrt(total), settings.intercept)
        stiffness = np.zeros(settings.intercept + whitening.shape[1])
    contrasts = helmert(n_classes).T if penalised and n_classes > 2 else np.eye(n_classes)[:, 1:]
    parts = rows.map(lambda own: _loss_along(axes, own, contrasts, n_threads))
    loss = MeanLoss(parts.kept_if_room(8 * (n_columns + 3)), total, np.tile(stiffness, n_classes - 1))
    shape = n_classes - 1, len(stiffness)
    reported = contrasts[1:] if n_classes == 2 else contrasts

    def terms_of(position: Floats) -> Floats:
        return reported @ axes.terms_of(position.reshape(shape))

    history: list[tuple[float, float, Floats]] = []
    is_traced = (n_classes - 1) * len(estimable) <= MOST_TRACED

    def record(point: Point) -> None:
        history.append((point.loss, steepness(point), terms_of(point.position).ravel() if is_traced else np.empty(0)))
        report_step(len(history), len(history) + 3)

    tol = settings.tol if penalised else min(settings.tol, _TIGHT)
    start = _start_from_sample(loss, settings)
    end = descend(loss, start, settings.solver, tol, settings.max_steps, record, starts_near=bool(start.any()))
    losses, slopes, traced = map(np.array, zip(*history, strict=True))
    steps = Steps(losses, slopes, traced, bool(start.any()), steepness(end) <= max(tol, _FLAT_ENOUGH))
    terms, mean_loss = terms_of(end.position), end.loss - loss.stiffness @ end.position**2 / 2
    nothing, log_likelihood = np.zeros_like(redundant), float(-total * mean_loss)
    fit = Logistic(terms, np.full(terms.shape, np.nan), steps, log_likelihood, len(start), redundant, nothing)
    if penalised or len(start) > MOST_FOR_NEWTON:
        return fit

    if end.hessian is None or steepness(end) > _TIGHT:
        end = descend(loss, end.position, "newton", _TIGHT, _STEPS_TO_SEPARATE)
    assert end.hessian is not None
    curvatures, directions = np.linalg.eigh(end.hessian)
    # At a maximum Newton's next step moves no score. Under separation it moves some by 1, however long it has run,
    # unless it has run so far that the curvature is lost in rounding.
    endless, step = list(directions.T[curvatures < _NO_CURVATURE]), newton_step(end.hessian, end.gradient)
    if loss.parts.map(lambda own: np.abs(own.matrix @ step.reshape(shape).T).max(initial=0)).merged(max) > 0.1:
        endless.append(step)
    if endless:
        ends = rows.map(lambda own: np.array([own.values.min(axis=0), own.values.max(axis=0)])).gather()
        pulls = np.array([np.abs(terms_of(each)[:, 1:]).max(axis=0) for each in endless])
        pulls *= np.ptp(np.vstack(ends), axis=0)
        return replace(fit, separating=np.any(pulls >= 0.1 * pulls.max(axis=1, keepdims=True, initial=0), axis=0))
    if not steps.converged:
        return fit
    spreads = (directions / np.sqrt(curvatures * total)).T
    errors = np.sqrt(sum((terms_of(each) ** 2 for each in spreads), np.zeros_like(terms)))
    return replace(fit, errors=np.where(estimable & (errors > 0), errors, np.nan))


def _loss_along(axes: _Axes, shard: Shard, contrasts: Floats, n_threads: int) -> LogLoss:
    """A shard's loss in the preconditioned columns. The compiled loss applies a diagonal scaling without a copy."""
    rest = shard.y.astype(np.int64), shard.weights, contrasts, n_threads
    is_compiled = len(contrasts) == 2 and is_worth_a_kernel(shard.values)
    if is_compiled and axes.stretch.ndim == 1:
        return CompiledLogLoss(shard.values, *rest, *axes)
    matrix = axes.matrix_of(shard.values, n_threads)
    if is_compiled:
        return CompiledLogLoss(matrix, *rest, np.zeros(matrix.shape[1]), np.ones(matrix.shape[1]), intercept=False)
    return LogLoss(matrix, *rest)


def _standard_axes(rows: Parts[Shard], total: float, settings: Settings) -> tuple[_Axes, Floats]:
    """Columns along which the loss curves about alike. Any centre and scale give the same fit, so a sample will do."""
    origin = rows.first(lambda own: own.values[0].copy()) * settings.intercept
    sampled = np.arange(0, rows.n_rows, 1 + rows.n_rows // _SAMPLED_ROWS)
    weight, shift, squares = np.sum(rows.pick(sampled, partial(_moments_about, origin)), axis=0)
    shift *= settings.intercept / weight
    centre, stiffness = origin + shift, settings.scales**2 / (settings.C * total)
    stretch = 1 / np.sqrt(np.maximum(squares / weight - shift**2, 0) + 4 * stiffness)
    return _Axes(centre, stretch, settings.intercept), np.r_[np.zeros(int(settings.intercept)), stiffness * stretch**2]


def _moments_about(origin: Floats, shard: Shard, positions: Integers) -> Floats:
    """The weighted sums of powers 0, 1 and 2, a block at a time, since a wide table's sample is the whole table."""
    sums = np.zeros((3, len(origin)))
    for block in row_blocks(len(positions), len(origin), squared=False):
        values, _, weights = shard.take(positions[block])
        values -= origin
        sums[0] += weights.sum()
        sums[1] += weights @ values
        sums[2] += weights @ np.square(values, out=values)
    return sums


def _start_from_sample(loss: MeanLoss, settings: Settings) -> Floats:
    """Zeros, or for a long table the fit to a sample, which saves most of the passes over all its rows."""
    zeros, stride = np.zeros(len(loss.stiffness)), loss.parts.n_rows // _SAMPLED_ROWS
    if stride < 4 or 50 * len(zeros) > _SAMPLED_ROWS:
        return zeros
    pieces = loss.parts.pick(np.arange(0, loss.parts.n_rows, stride), LogLoss.take)
    parts = InMemory(np.array([len(piece.weights) for piece in pieces]), pieces)
    # The extra penalty keeps the start near for a column that separates the sample but not the table.
    sample = MeanLoss(parts, parts.total(lambda piece: piece.weights.sum()), loss.stiffness + 1 / _SAMPLED_ROWS)
    return descend(sample, zeros, settings.solver, 1e-3, 30).position
