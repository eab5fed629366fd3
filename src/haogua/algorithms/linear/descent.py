"""Three ways down the log loss: Newton's method, gradient descent and L-BFGS."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.linear.log_loss import MeanLoss, Point

Solver: TypeAlias = Literal["newton", "gradient", "lbfgs"]

_MOST_HALVINGS = 40
_ENOUGH_FALL = 1e-4
_LOSS_ROUNDING = 1e-14


def steepness(point: Point) -> float:
    return float(np.abs(point.gradient).max(initial=0))


def newton_step(hessian: Floats | None, gradient: Floats) -> Floats:
    assert hessian is not None
    # Under separation the curvature vanishes along some directions, and the step must stay finite.
    damping = 1e-14 * hessian.diagonal().max(initial=0) + 1e-30
    return np.asarray(np.linalg.solve(hessian + damping * np.eye(len(hessian)), -gradient))


def descend(
    loss: MeanLoss,
    start: Floats,
    solver: Solver,
    tol: float,
    max_steps: int,
    on_point: Callable[[Point], object] = lambda point: None,
    *,
    starts_near: bool = False,
) -> Point:
    """Step until no slope exceeds `tol`, or rounding hides any further fall. `on_point` also sees the start.

    Near the minimum the curvature hardly changes, so with `starts_near` it is reused for as long as it serves.
    """
    point, length = loss.at(start, curvature=solver == "newton"), 1.0
    hessian, reuses = point.hessian, starts_near
    on_point(point)
    if solver == "lbfgs" and steepness(point) > tol:
        return _lbfgs(loss, point, tol, max_steps, on_point)
    for _ in range(max_steps):
        if steepness(point) <= tol:
            break
        step = newton_step(hessian, point.gradient) if solver == "newton" else -length * point.gradient
        lower = _backtrack(loss, point, step, curvature=solver == "newton" and not reuses)
        if lower is None:
            break
        # Barzilai and Borwein (1988): the step that would be exact if the last one's curvature held everywhere.
        moved, turned = lower.position - point.position, lower.gradient - point.gradient
        length = float(moved @ turned / (turned @ turned)) if moved @ turned > 0 else 1.0
        reuses = starts_near and steepness(lower) < steepness(point) / 8
        point, hessian = lower, hessian if lower.hessian is None else lower.hessian
        on_point(point)
    return point


def _backtrack(loss: MeanLoss, point: Point, step: Floats, *, curvature: bool) -> Point | None:
    """Halve the step until the loss falls by a fair share of what its slope promises."""
    for _ in range(_MOST_HALVINGS):
        trial = loss.at(point.position + step, curvature=curvature)
        if trial.loss <= point.loss * (1 + _LOSS_ROUNDING) + _ENOUGH_FALL * (step @ point.gradient):
            return trial
        step = step / 2
    return None


def _lbfgs(loss: MeanLoss, start: Point, tol: float, max_steps: int, on_point: Callable[[Point], object]) -> Point:
    from scipy.optimize import minimize

    latest = accepted = start

    def evaluate(position: Floats) -> tuple[float, Floats]:
        nonlocal latest
        if not np.array_equal(position, latest.position):
            latest = loss.at(position.copy(), curvature=False)
        return latest.loss, latest.gradient

    def accept(intermediate_result: Any) -> None:
        nonlocal accepted
        accepted = latest
        on_point(accepted)

    options: Any = {"gtol": tol, "ftol": 0, "maxiter": max_steps, "maxfun": 50 * max_steps, "maxcor": 20}
    minimize(evaluate, start.position, jac=True, method="L-BFGS-B", callback=accept, options=options)
    return accepted
