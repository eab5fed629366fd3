"""Three ways down the log loss: Newton's method, gradient descent and L-BFGS."""

import math
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from haogua.algorithms.arrays import Floats
from haogua.algorithms.linear.log_loss import MeanLoss, Point

Solver: TypeAlias = Literal["newton", "gradient", "lbfgs"]

_MOST_HALVINGS = 40
_ENOUGH_FALL = 1e-4
_LOSS_ROUNDING = 1e-14
_DAMPING, _DAMPING_TO_FACTOR = 1e-14, 1e-10
_REMEMBERED_STEPS = 20
_MOST_TO_FACTOR = 2500


def steepness(point: Point) -> float:
    return float(np.abs(point.gradient).max(initial=0))


def newton_step(hessian: Floats | None, gradient: Floats) -> Floats:
    return np.asarray(np.linalg.solve(_damped(hessian, _DAMPING), -gradient))


def _damped(hessian: Floats | None, share: float) -> Floats:
    """Under separation the curvature vanishes along some directions, and the step must stay finite."""
    assert hessian is not None
    damped: Floats = hessian + (share * hessian.diagonal().max(initial=0) + 1e-30) * np.eye(len(hessian))
    return damped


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
    if solver == "lbfgs":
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


def _lbfgs(loss: MeanLoss, point: Point, tol: float, max_steps: int, on_point: Callable[[Point], object]) -> Point:
    """Where the steps are slow to get there, it measures the curvature, and then has only its change to learn."""
    memory, factor, slopes = deque[tuple[Floats, Floats]](maxlen=_REMEMBERED_STEPS), None, [steepness(point)]
    price = _price_of_curvature(loss.parts.n_rows, len(point.position))
    for _ in range(max_steps):
        if steepness(point) <= tol:
            break
        if len(slopes) > price and _steps_left(slopes, tol) > 2 * price:
            hessian = loss.at(point.position, curvature=True).hessian
            with suppress(np.linalg.LinAlgError):  # under separation, all that is left of it may be rounding
                factor = cho_factor(_damped(hessian, _DAMPING_TO_FACTOR), check_finite=False)
            slopes = slopes[-1:]
            memory.clear()
        lower = _backtrack(loss, point, _quasi_newton_step(point.gradient, memory, factor), curvature=False)
        if lower is None:
            break
        moved, turned, point = lower.position - point.position, lower.gradient - point.gradient, lower
        on_point(point)
        if not moved @ turned > 0:  # the loss is convex, so this is rounding
            break
        memory.append((moved, turned))
        slopes.append(min(slopes[-1], steepness(point)))
    return point


def _price_of_curvature(n_rows: int, unknowns: int) -> float:
    """About how many steps take as long as forming the second derivatives and factoring them."""
    return 10 + unknowns / 20 * (1 + unknowns / (3 * n_rows)) if unknowns <= _MOST_TO_FACTOR else math.inf


def _steps_left(slopes: list[float], tol: float) -> float:
    """If the slope goes on falling as it did in the later half of these steps."""
    half = len(slopes) // 2
    gained = math.log(slopes[-1 - half] / slopes[-1])
    return half * math.log(slopes[-1] / max(tol, _LOSS_ROUNDING)) / gained if gained else math.inf


def _quasi_newton_step(gradient: Floats, memory: deque[tuple[Floats, Floats]], factor: Any) -> Floats:
    """Nocedal's (1980) two loops, about a measured curvature's Cholesky factor or else about a constant."""
    step, shares = -gradient, []
    for moved, turned in reversed(memory):
        shares.append(moved @ step / (moved @ turned))
        step -= shares[-1] * turned
    if factor:
        step = cho_solve(factor, step, check_finite=False)
    elif memory:
        moved, turned = memory[-1]
        step *= moved @ turned / (turned @ turned)
    for (moved, turned), share in zip(memory, reversed(shares), strict=True):
        step += (share - turned @ step / (moved @ turned)) * moved
    return step
