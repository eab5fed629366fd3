"""The linear SVM on tall tables, by a primal-dual interior point method (Ferris and Munson, 2002).

A step solves one system with a row for each column, so its time is linear in the rows. A few dozen steps are enough
whatever C and the columns' units are, where SMO may need millions.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from haogua.algorithms.arrays import Floats
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.threads import blocks, map_in_order, threads_for
from haogua.algorithms.svm.dual import DualProblem, DualSolution, SVMParams, centred

MAX_STEPS = 200

_MIN_GAP, _MAX_GAP = 1e-10, 1e-6
_STEP_FRACTION = 0.99
_RIDGE = 1e-13
_ROWS_PER_BLOCK = 4096
_SIDES = np.array([[1.0], [-1.0]])


class _Iterate(NamedTuple):
    plane: Floats
    """The weights w, followed by the intercept b."""
    slacks: Floats
    """Two rows: how far each β is above its lower bound, and below its upper bound."""
    multipliers: Floats
    """The Lagrange multipliers of those two bounds."""

    def moved(self, step: "_Iterate", length: float) -> "_Iterate":
        return _Iterate(*(own + length * change for own, change in zip(self, step, strict=True)))

    @property
    def gap(self) -> float:
        return float(np.vdot(self.slacks, self.multipliers))


@one_blas_thread()
def solve_linear(problem: DualProblem, params: SVMParams, on_round: Callable[[int], None]) -> DualSolution:
    """Raises OverflowError if the columns' squares are beyond double precision."""
    # The tolerance is on the gradient, whose error is about √gap. A wide duality gap would hide the support vectors.
    precision = float(np.clip(min(params.tolerance / 100, 1) ** 2, _MIN_GAP, _MAX_GAP))
    matrix = _with_ones(centred(problem.points))
    widths, middle = problem.upper - problem.lower, np.median(problem.targets)
    targets = problem.targets - middle
    unit = np.abs(targets).mean() or 1.0
    point = _Iterate(np.zeros(matrix.shape[1]), np.array([widths, widths]) / 2, np.maximum(-_SIDES * targets, 0) + unit)
    n_steps, first_gap, error = 0, point.gap, 1.0
    while error > precision and n_steps < min(params.max_steps, MAX_STEPS):
        try:
            newton_step = _newton_system(matrix, targets, _betas(problem, point), point, params.n_threads)
        except np.linalg.LinAlgError:
            break  # as near as double precision can get
        # Mehrotra's predictor-corrector: the progress of the affine step sets the centring target.
        affine = newton_step(np.zeros_like(point.slacks))
        affine_gap = point.moved(affine, _max_step_length(point, affine)).gap
        centring = (affine_gap / point.gap) ** 3 * point.gap / point.slacks.size
        step = newton_step(centring - affine.slacks * affine.multipliers)
        point, n_steps = point.moved(step, _STEP_FRACTION * _max_step_length(point, step)), n_steps + 1
        error = point.gap / max(abs(float(targets @ _betas(problem, point))), 1e-20 * first_gap)
        on_round(n_steps)

    # Iterates never reach a bound. Of a bound's slack and its multiplier, the one that is vanishing is set to zero.
    betas, coef = _betas(problem, point), point.plane[:-1]
    at_lower, at_upper = point.slacks / np.abs(betas).max(initial=1e-20 * widths.max()) < point.multipliers / unit
    betas = np.where(at_lower, problem.lower, np.where(at_upper, problem.upper, betas))
    gradients = problem.targets - problem.points @ coef
    return DualSolution(betas, gradients, float(coef @ coef), n_steps, bool(error <= _MAX_GAP), coef)


def _with_ones(points: Any) -> Any:
    if isinstance(points, np.ndarray):
        return np.c_[points, np.ones(len(points))]
    from scipy.sparse import csr_array, hstack

    return hstack([points, csr_array(np.ones((points.shape[0], 1)))], format="csr")


def _betas(problem: DualProblem, point: _Iterate) -> Floats:
    """Each β, from its slack to the bound that is 0, which keeps the precision of a small β."""
    betas: Floats = np.where(problem.lower == 0, point.slacks[0], -point.slacks[1])
    return betas


def _newton_system(
    matrix: Any, targets: Floats, betas: Floats, point: _Iterate, n_threads: int
) -> Callable[[Floats], _Iterate]:
    """Factorise the linearised KKT conditions, and return the step as a function of the target slack · multiplier."""
    scaling = 1 / (point.multipliers / point.slacks).sum(axis=0)
    penalised = np.arange(matrix.shape[1]) < matrix.shape[1] - 1

    def gram_of(block: slice) -> Floats:
        weighted = matrix[block] * np.sqrt(scaling[block, None])
        gram = weighted.T @ weighted
        return np.asarray(gram if isinstance(gram, np.ndarray) else gram.toarray())

    n_threads = threads_for(matrix.size * matrix.shape[1] / 20, n_threads)
    system = sum(map_in_order(gram_of, blocks(len(betas), _ROWS_PER_BLOCK), n_threads), np.diag(1.0 * penalised))
    if not np.isfinite(system).all():
        raise OverflowError
    units = np.sqrt(system.diagonal())
    factor = cho_factor(system / units / units[:, None] + _RIDGE * np.eye(len(units)))
    residuals = targets - matrix @ point.plane

    def step_for(wanted: Floats) -> _Iterate:
        barrier = wanted / point.slacks
        rhs = residuals + barrier[0] - barrier[1]
        plane = cho_solve(factor, ((betas + scaling * rhs) @ matrix - penalised * point.plane) / units) / units
        slacks = _SIDES * (scaling * (rhs - matrix @ plane))
        return _Iterate(plane, slacks, barrier - point.multipliers * (1 + slacks / point.slacks))

    return step_for


def _max_step_length(point: _Iterate, step: _Iterate) -> float:
    """The largest step length, up to 1, that keeps every slack and multiplier non-negative."""
    return float(1 / max(1.0, -(step.slacks / point.slacks).min(), -(step.multipliers / point.multipliers).min()))
