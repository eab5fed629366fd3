"""The proximal Newton method (Lee, Sun and Saunders, 2014), for a smooth loss plus an L1 penalty.

Each step minimises the loss's quadratic model plus the penalty, which is a lasso on the Hessian's Cholesky factor.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import solve_triangular

from haogua.algorithms.arrays import Floats
from haogua.algorithms.linear.curvature import subgradient
from haogua.algorithms.linear.lasso import Shrinkage, lasso
from haogua.algorithms.linear.log_loss import LossPoint, MeanLoss
from haogua.algorithms.linear.solvers import MAX_HALVINGS, damped, gradient_norm, is_enough

_DAMPING = 1e-10
_STEP_TOL, _MAX_SWEEPS = 1e-12, 500
_MAX_IDLE_STEPS = 3


def proximal_newton(
    loss: MeanLoss, l1: Floats, start: Floats, tol: float, max_steps: int, on_point: Callable[[LossPoint], object]
) -> LossPoint:
    """As `minimise`. The points that it reports have the L1 penalty in their loss, and the smallest subgradient."""

    def penalised(own: LossPoint) -> LossPoint:
        total = own.loss + float(l1 @ np.abs(own.position))
        return own._replace(loss=total, gradient=subgradient(own.gradient, own.position, l1))

    smooth, idle = loss.at(start, with_hessian=True), 0
    on_point(point := penalised(smooth))
    for _ in range(max_steps):
        if gradient_norm(point) <= tol or idle >= _MAX_IDLE_STEPS:
            break
        lower, position = np.ascontiguousarray(np.linalg.cholesky(damped(smooth.hessian, _DAMPING))), smooth.position
        target = position @ lower - solve_triangular(lower, smooth.gradient, lower=True)
        step = lasso(lower, target, Shrinkage(l1), position, _STEP_TOL, _MAX_SWEEPS)[0] - position
        expected = step @ smooth.gradient + l1 @ (np.abs(position + step) - np.abs(position))
        for halvings in range(MAX_HALVINGS):
            smooth = loss.at(position + 0.5**halvings * step, with_hessian=True)
            if is_enough((trial := penalised(smooth)).loss, point.loss, 0.5**halvings * expected):
                break
        else:
            break
        idle = 0 if trial.loss < point.loss or gradient_norm(trial) < gradient_norm(point) / 2 else idle + 1
        on_point(point := trial)
    return point
