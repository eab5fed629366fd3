"""Newton's method without the Hessian, for sparse or wide tables.

Each step is solved only roughly: by conjugate gradients, or by coordinate descent under an L1 penalty or a constraint.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.linear.coordinate_descent import proximal_step
from haogua.algorithms.linear.curvature import ElasticPenalty, RowDerivatives, subgradient
from haogua.algorithms.linear.solvers import MAX_HALVINGS, is_enough
from haogua.algorithms.linear.sparse import CentredMatrix

_MAX_PASSES_PER_STEP = 250
_MAX_IDLE_STEPS = 3
# The whole diagonal of the Hessian would spread out the eigenvalues that the penalty clusters (Hsia and others, 2018).
_DIAGONAL_SHARE = 0.1


class Problem(NamedTuple):
    """`units` turn each term's gradient into that of its standardised column. A term whose unit is 0 stays put."""

    matrix: CentredMatrix
    derivatives: Callable[[Floats], RowDerivatives]
    penalty: ElasticPenalty
    units: Floats


class Iterate(NamedTuple):
    position: Floats
    scores: Floats
    objective: float
    gradient_norm: float
    passes: int
    """The sweeps, or iterations of conjugate gradients, so far."""


def truncated_newton(
    problem: Problem,
    position: Floats,
    tol: float,
    *,
    max_steps: float = math.inf,
    max_passes: float = math.inf,
    on_step: Callable[[Iterate], object] = lambda iterate: None,
) -> Iterate:
    """Iterate until no standardised gradient exceeds `tol`, or rounding stops progress. `on_step` sees the start."""
    matrix, derivatives, penalty, units = problem
    scores, l1 = matrix.times(position), penalty.l1[:, None]
    rows = derivatives(scores)
    objective, norms, passes, idle = rows.loss + penalty.at(position), list[float](), 0, 0
    while True:
        gradient = matrix.transposed_times(rows.gradient)
        gradient += penalty.l2[:, None] * position
        violations = np.abs(gradient if penalty.is_smooth else subgradient(gradient, position, l1, penalty.positive))
        if penalty.positive:
            violations[0] = np.abs(gradient[0])
        violations *= units[:, None]
        norm = float(violations.max())
        idle, iterate = (
            0 if norm < min(norms, default=np.inf) else idle,
            Iterate(position, scores, objective, norm, passes),
        )
        norms.append(norm)
        on_step(iterate)
        if norm <= tol or len(norms) > max_steps or passes >= max_passes or idle >= _MAX_IDLE_STEPS:
            return iterate
        most = int(min(_MAX_PASSES_PER_STEP, max_passes - passes))
        if penalty.is_smooth:
            del violations
            step, taken = _newton_step(
                problem, rows, gradient, max(norm * min(0.25, (norm / norms[0]) ** 0.5), tol / 2), most
            )
            change, expected = matrix.times(step), np.vdot(gradient, step)
        else:
            step, change, taken = proximal_step(
                matrix,
                rows,
                penalty,
                position,
                gradient,
                violations,
                units,
                tol=max(norm / 10, tol / 4),
                max_sweeps=most,
            )
            expected = np.vdot(gradient, step) + (l1 * (np.abs(position + step) - np.abs(position))).sum()
        for halvings in range(MAX_HALVINGS):
            length = 0.5**halvings
            trial, trial_scores = position + length * step, scores + length * change
            rows = derivatives(trial_scores)
            if is_enough(reached := rows.loss + penalty.at(trial), objective, length * float(expected)):
                break
        else:
            return iterate
        idle = 0 if reached < objective * (1 - 1e-14) else idle + 1
        position, scores, objective, passes = trial, trial_scores, reached, passes + taken


def _newton_step(
    problem: Problem, rows: RowDerivatives, gradient: Floats, tol: float, max_passes: int
) -> tuple[Floats, int]:
    # One diagonal for all classes keeps their coefficients' sum at 0.
    diagonal = problem.matrix.squares(rows.diagonal.mean(axis=1))
    return conjugate_gradients(
        problem, rows, gradient, problem.penalty.l2 + _DIAGONAL_SHARE * diagonal, tol, max_passes
    )[:2]


def conjugate_gradients(
    problem: Problem, rows: RowDerivatives, gradient: Floats, preconditioner: Floats, tol: float, max_passes: int
) -> tuple[Floats, int, bool]:
    """Solve H · step = −gradient. Returns the step, the iterations, and whether the residual came within `tol`."""
    matrix, l2, units = problem.matrix, problem.penalty.l2[:, None], problem.units[:, None]
    is_free = (problem.units > 0) & (preconditioner > 1e-300)
    inverse = np.divide(1, preconditioner, out=np.zeros(len(preconditioner)), where=is_free)[:, None]
    step, residual = np.zeros_like(gradient), -gradient
    direction, scratch = inverse * residual, np.empty_like(gradient)
    size = np.vdot(residual, direction)
    for done in range(1, max_passes + 1):
        product = _hessian_times(matrix, rows, direction)
        product += np.multiply(l2, direction, out=scratch)
        if not (curvature := np.vdot(direction, product)) > 0:
            return step, done, bool(np.abs(units * residual).max() <= tol)
        step += np.multiply(direction, size / curvature, out=scratch)
        residual -= np.multiply(product, size / curvature, out=scratch)
        np.multiply(units, residual, out=scratch)
        if max(scratch.max(), -scratch.min()) <= tol:
            return step, done, True
        size, before = np.vdot(residual, np.multiply(inverse, residual, out=scratch)), size
        direction *= size / before
        direction += scratch
    return step, max_passes, False


def _hessian_times(matrix: CentredMatrix, rows: RowDerivatives, direction: Floats) -> Floats:
    if rows.shares is None:
        return matrix.gram_times(rows.curvature[:, 0], direction)
    change = matrix.times(direction)
    change -= np.einsum("rk,rk->r", rows.shares, change)[:, None]
    change *= rows.curvature
    return matrix.transposed_times(change)


def inverse_roots(squares: Floats) -> Floats:
    """1 / √squares, or 0 for a column of zeros."""
    return np.asarray(np.divide(1, np.sqrt(squares), out=np.zeros(len(squares)), where=squares > 0))
