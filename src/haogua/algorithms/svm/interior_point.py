"""The linear kernel on tall tables, by a primal-dual interior point method (Ferris and Munson, 2002).

A step solves one system with a row for each column, so its time is linear in the rows. A few dozen steps are enough
whatever C and the columns' units are, where SMO may need millions.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from haogua.algorithms.arrays import Floats
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.threads import blocks, map_in_order, threads_worth
from haogua.algorithms.svm.dual import Problem, Settings, Solution

MOST_STEPS = 200

_PRECISION, _GOOD_ENOUGH = 1e-10, 1e-6
_NEAR_THE_BOUNDARY = 0.99
_RIDGE = 1e-13
_ROWS_A_BLOCK = 4096
_SIDES = np.array([[1.0], [-1.0]])


class _Point(NamedTuple):
    plane: Floats
    """w, and then b."""
    rooms: Floats
    """Two rows: how far each β is above its lowest, and below its highest."""
    prices: Floats
    """The multipliers of those two bounds."""

    def moved(self, step: "_Point", length: float) -> "_Point":
        return _Point(*(own + length * change for own, change in zip(self, step, strict=True)))

    @property
    def gap(self) -> float:
        return float(np.vdot(self.rooms, self.prices))


@one_blas_thread()
def solve_linear(problem: Problem, params: Settings, on_round: Callable[[int], None]) -> Solution:
    """Raises OverflowError if the columns' squares are beyond double precision."""
    # The tolerance is on the slopes, whose error is about the gap's root. A wide gap would hide the support vectors.
    precision = float(np.clip(min(params.tolerance / 100, 1) ** 2, _PRECISION, _GOOD_ENOUGH))
    matrix = np.c_[problem.points - problem.points.mean(axis=0), np.ones(len(problem.points))]
    widths, middle = problem.highest - problem.lowest, np.median(problem.targets)
    targets = problem.targets - middle
    unit = np.abs(targets).mean() or 1.0
    point = _Point(np.zeros(matrix.shape[1]), np.array([widths, widths]) / 2, np.maximum(-_SIDES * targets, 0) + unit)
    n_steps, first_gap, error = 0, point.gap, 1.0
    while error > precision and n_steps < min(params.most_steps, MOST_STEPS):
        try:
            newton_step = _newton_system(matrix, targets, _betas(problem, point), point, params.n_threads)
        except np.linalg.LinAlgError:
            break  # as near as double precision can get
        # Mehrotra's rule: see how far a step straight for the optimum would get, and aim accordingly.
        trial = newton_step(np.zeros_like(point.rooms))
        aim = (point.moved(trial, _longest(point, trial)).gap / point.gap) ** 3 * point.gap / point.rooms.size
        step = newton_step(aim - trial.rooms * trial.prices)
        point, n_steps = point.moved(step, _NEAR_THE_BOUNDARY * _longest(point, step)), n_steps + 1
        error = point.gap / max(abs(float(targets @ _betas(problem, point))), 1e-20 * first_gap)
        on_round(n_steps)

    # The method never quite reaches a bound. Of a bound's room and its price, the one that is vanishing is zero.
    betas, direction = _betas(problem, point), point.plane[:-1]
    at_lowest, at_highest = point.rooms / np.abs(betas).max(initial=1e-20 * widths.max()) < point.prices / unit
    betas = np.where(at_lowest, problem.lowest, np.where(at_highest, problem.highest, betas))
    slopes = problem.targets - problem.points @ direction
    return Solution(betas, slopes, float(direction @ direction), n_steps, bool(error <= _GOOD_ENOUGH), direction)


def _betas(problem: Problem, point: _Point) -> Floats:
    """Measured from the bound that is 0, which keeps the digits of a small β."""
    betas: Floats = np.where(problem.lowest == 0, point.rooms[0], -point.rooms[1])
    return betas


def _newton_system(
    matrix: Floats, targets: Floats, betas: Floats, point: _Point, n_threads: int
) -> Callable[[Floats], _Point]:
    """Factorise the linearised KKT conditions, and return the step for any wanted values of room · price."""
    freedom = 1 / (point.prices / point.rooms).sum(axis=0)
    penalised = np.arange(matrix.shape[1]) < matrix.shape[1] - 1

    def products_of(block: slice) -> Floats:
        weighted: Floats = matrix[block] * np.sqrt(freedom[block, None])
        return weighted.T @ weighted

    n_threads = threads_worth(matrix.size * matrix.shape[1] / 20, n_threads)
    system = sum(map_in_order(products_of, blocks(len(matrix), _ROWS_A_BLOCK), n_threads), np.diag(1.0 * penalised))
    if not np.isfinite(system).all():
        raise OverflowError
    units = np.sqrt(system.diagonal())
    factor = cho_factor(system / units / units[:, None] + _RIDGE * np.eye(len(units)))
    residuals = targets - matrix @ point.plane

    def step_for(wanted: Floats) -> _Point:
        pushes = wanted / point.rooms
        pull = residuals + pushes[0] - pushes[1]
        plane = cho_solve(factor, ((betas + freedom * pull) @ matrix - penalised * point.plane) / units) / units
        rooms = _SIDES * (freedom * (pull - matrix @ plane))
        return _Point(plane, rooms, pushes - point.prices * (1 + rooms / point.rooms))

    return step_for


def _longest(point: _Point, step: _Point) -> float:
    """How much of the step leaves every room and price positive."""
    return float(1 / max(1.0, -(step.rooms / point.rooms).min(), -(step.prices / point.prices).min()))
