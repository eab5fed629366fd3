"""The dual quadratic program, in one form for both SVC and SVR.

    maximise  Σ tᵢ βᵢ − ½ Σ βᵢ βⱼ K(xᵢ, xⱼ)    subject to  Σ βᵢ = 0  and  lowerᵢ ≤ βᵢ ≤ upperᵢ

The model is f(x) = Σ βᵢ K(xᵢ, x) + b. For classes, t = y = ±1 and β is the textbook's αy (Bottou and Lin, 2007).
"""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.sampling import weighted_quantile
from haogua.algorithms.svm.kernels import Kernel


class SVMParams(NamedTuple):
    function: Kernel
    by_interior_point: bool
    tolerance: float
    max_steps: int
    cache_megabytes: float
    shrinking: bool
    n_threads: int


class DualProblem(NamedTuple):
    points: Floats
    targets: Floats
    lower: Floats
    upper: Floats


class DualSolution(NamedTuple):
    betas: Floats
    gradients: Floats
    """The dual objective's gradient, t − Kβ, which is also each point's residual before the intercept."""
    squared_norm: float
    """|w|², which is βᵀKβ."""
    n_steps: int
    converged: bool
    coef: Floats | None = None
    """The primal weights w, if the solver has them."""


def svc_dual(points: Floats, signs: Floats, costs: Floats) -> DualProblem:
    return DualProblem(points, signs, np.minimum(signs * costs, 0.0), np.maximum(signs * costs, 0.0))


def svr_dual(points: Floats, y: Floats, costs: Floats, epsilon: float) -> DualProblem:
    """The dual of ε-SVR. Each row has two variables, one for each edge of the ε-insensitive tube."""
    twice = svc_dual(np.vstack([points, points]), np.repeat([1.0, -1.0], len(y)), np.tile(costs, 2))
    return twice._replace(targets=np.r_[y - epsilon, y + epsilon])


def best_intercept(problem: DualProblem, solution: DualSolution) -> float:
    """The b that minimises the loss, given w. At the optimum it is the gradient of any free support vector."""
    widths = problem.upper - problem.lower
    return weighted_quantile(solution.gradients, widths, problem.upper.sum() / widths.sum())


def objectives(problem: DualProblem, solution: DualSolution, intercept: float) -> tuple[float, float]:
    """The primal objective, ½|w|² + C Σ loss, and the dual one. The optimum lies between them."""
    residuals = solution.gradients - intercept
    loss = np.maximum(problem.upper * residuals, problem.lower * residuals).sum()
    dual = (problem.targets * solution.betas).sum() - solution.squared_norm / 2
    return float(solution.squared_norm / 2 + loss), float(dual)
