"""Minimising the log loss by Newton's method, gradient descent or L-BFGS, each with a backtracking line search."""

import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from haogua.algorithms.arrays import Floats
from haogua.algorithms.linear.log_loss import LossPoint, MeanLoss

Solver: TypeAlias = Literal["newton", "gradient", "lbfgs"]

MAX_HALVINGS = 40
_ARMIJO = 1e-4
_LOSS_ROUNDING = 1e-14
_DAMPING, _DAMPING_TO_FACTOR = 1e-14, 1e-10
_LBFGS_MEMORY = 20
_MAX_HESSIAN_PARAMS = 2500


def gradient_norm(point: LossPoint) -> float:
    """The gradient's largest absolute component."""
    return float(np.abs(point.gradient).max(initial=0))


def newton_step(hessian: Floats | None, gradient: Floats) -> Floats:
    return np.asarray(np.linalg.solve(damped(hessian, _DAMPING), -gradient))


def damped(hessian: Floats | None, share: float) -> Floats:
    """Add a small ridge, since under separation the Hessian is nearly singular and the step must stay finite."""
    assert hessian is not None
    result: Floats = hessian + (share * hessian.diagonal().max(initial=0) + 1e-30) * np.eye(len(hessian))
    return result


def minimise(
    loss: MeanLoss,
    start: Floats,
    solver: Solver,
    tol: float,
    max_steps: int,
    on_point: Callable[[LossPoint], object] = lambda point: None,
    *,
    warm_start: bool = False,
) -> LossPoint:
    """Iterate until no gradient component exceeds `tol`, or the line search fails. `on_point` also sees the start.

    Near the minimum the Hessian hardly changes, so with `warm_start` it is reused while the gradient falls quickly.
    """
    point, length = loss.at(start, with_hessian=solver == "newton"), 1.0
    hessian, reuses = point.hessian, warm_start
    on_point(point)
    if solver == "lbfgs":
        return _lbfgs(loss, point, tol, max_steps, on_point)
    for _ in range(max_steps):
        if gradient_norm(point) <= tol:
            break
        step = newton_step(hessian, point.gradient) if solver == "newton" else -length * point.gradient
        accepted = _backtrack(loss, point, step, with_hessian=solver == "newton" and not reuses)
        if accepted is None:
            break
        # The step size of Barzilai and Borwein (1988), from the changes s in position and y in gradient.
        s, y = accepted.position - point.position, accepted.gradient - point.gradient
        length = float(s @ y / (y @ y)) if s @ y > 0 else 1.0
        reuses = warm_start and gradient_norm(accepted) < gradient_norm(point) / 8
        point, hessian = accepted, hessian if accepted.hessian is None else accepted.hessian
        on_point(point)
    return point


def is_enough(reached: float, before: float, expected_change: Any) -> bool:
    """The Armijo condition, with room for the rounding of the loss."""
    return bool(reached <= before * (1 + _LOSS_ROUNDING) + _ARMIJO * expected_change)


def _backtrack(loss: MeanLoss, point: LossPoint, step: Floats, *, with_hessian: bool) -> LossPoint | None:
    """Backtracking line search: halve the step until the loss meets the Armijo condition."""
    for _ in range(MAX_HALVINGS):
        trial = loss.at(point.position + step, with_hessian=with_hessian)
        if is_enough(trial.loss, point.loss, step @ point.gradient):
            return trial
        step = step / 2
    return None


def _lbfgs(
    loss: MeanLoss, point: LossPoint, tol: float, max_steps: int, on_point: Callable[[LossPoint], object]
) -> LossPoint:
    """L-BFGS. When it converges slowly, it restarts with the exact Hessian as its initial approximation."""
    memory, factor, norms = deque[tuple[Floats, Floats]](maxlen=_LBFGS_MEMORY), None, [gradient_norm(point)]
    cost = _hessian_cost(loss.parts.n_rows, len(point.position))
    for _ in range(max_steps):
        if gradient_norm(point) <= tol:
            break
        if len(norms) > cost and _steps_left(norms, tol) > 2 * cost:
            hessian = loss.at(point.position, with_hessian=True).hessian
            with suppress(np.linalg.LinAlgError):  # under separation, the Hessian may be only rounding error
                factor = cho_factor(damped(hessian, _DAMPING_TO_FACTOR), check_finite=False)
            norms = norms[-1:]
            memory.clear()
        accepted = _backtrack(loss, point, quasi_newton_step(point.gradient, memory, factor), with_hessian=False)
        if accepted is None:
            break
        s, y, point = accepted.position - point.position, accepted.gradient - point.gradient, accepted
        on_point(point)
        if not s @ y > 0:  # the loss is convex, so this is rounding
            break
        memory.append((s, y))
        norms.append(min(norms[-1], gradient_norm(point)))
    return point


def _hessian_cost(n_rows: int, n_params: int) -> float:
    """About how many L-BFGS steps take as long as forming the Hessian and factorising it."""
    return 10 + n_params / 20 * (1 + n_params / (3 * n_rows)) if n_params <= _MAX_HESSIAN_PARAMS else math.inf


def _steps_left(norms: list[float], tol: float) -> float:
    """The steps still needed, if the gradient norm keeps falling at the rate of the later half of these steps."""
    half = len(norms) // 2
    gained = math.log(norms[-1 - half] / norms[-1])
    return half * math.log(norms[-1] / max(tol, _LOSS_ROUNDING)) / gained if gained else math.inf


def quasi_newton_step(gradient: Floats, memory: deque[tuple[Floats, Floats]], factor: Any) -> Floats:
    """The two-loop recursion (Nocedal, 1980), starting from a Hessian's Cholesky factor or else a scaled identity."""
    step, alphas = -gradient, []
    for s, y in reversed(memory):
        alphas.append(s @ step / (s @ y))
        step -= alphas[-1] * y
    if factor:
        step = cho_solve(factor, step, check_finite=False)
    elif memory:
        s, y = memory[-1]
        step *= s @ y / (y @ y)
    for (s, y), share in zip(memory, reversed(alphas), strict=True):
        step += (share - y @ step / (s @ y)) * s
    return step
