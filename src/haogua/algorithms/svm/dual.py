"""The dual quadratic program, in one form for both SVC and SVR.

    maximise  Σ tᵢ βᵢ − ½ Σ βᵢ βⱼ K(xᵢ, xⱼ)    subject to  Σ βᵢ = 0  and  lowerᵢ ≤ βᵢ ≤ upperᵢ

The model is f(x) = Σ βᵢ K(xᵢ, x) + b. For classes, t = y = ±1 and β is the textbook's αy (Bottou and Lin, 2007).
"""

from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.sampling import weighted_quantile
from haogua.algorithms.svm.kernels import Kernel

Solver: TypeAlias = Literal["smo", "interior", "coordinate"]


class SVMParams(NamedTuple):
    function: Kernel
    solver: Solver
    tolerance: float
    max_steps: int
    cache_megabytes: float
    shrinking: bool
    n_threads: int
    gram: Floats | None = None
    """The kernel matrix, where it is given. A point is then just its position in this."""


class DualProblem(NamedTuple):
    points: Any
    """A dense matrix, or for the linear kernel perhaps a CSR one."""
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


def centred(points: Any) -> Any:
    """Move the origin to the mean, where fewest digits are lost. Of a CSR matrix, only the mostly filled columns."""
    if isinstance(points, np.ndarray):
        return points - points.mean(axis=0)
    n_rows, n_columns = points.shape
    if not (is_filled := 2 * np.bincount(points.indices, minlength=n_columns) > n_rows).any():
        return points
    csr_array = type(points)
    return points - csr_array(np.ones((n_rows, 1))) @ csr_array((points.mean(axis=0) * is_filled)[None])


def svc_dual(points: Any, signs: Floats, costs: Floats) -> DualProblem:
    return DualProblem(points, signs, np.minimum(signs * costs, 0.0), np.maximum(signs * costs, 0.0))


def svr_dual(points: Any, y: Floats, costs: Floats, epsilon: float) -> DualProblem:
    """The dual of ε-SVR. Each row has two variables, one for each edge of the ε-insensitive tube."""
    twice = svc_dual(points[np.tile(np.arange(len(y)), 2)], np.repeat([1.0, -1.0], len(y)), np.tile(costs, 2))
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
