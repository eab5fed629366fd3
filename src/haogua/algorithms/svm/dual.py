"""The one problem that classification and regression both come down to.

    maximise  Σ tᵢ βᵢ − ½ Σ βᵢ βⱼ K(xᵢ, xⱼ)    subject to  Σ βᵢ = 0  and  lowestᵢ ≤ βᵢ ≤ highestᵢ

The model is f(x) = Σ βᵢ K(xᵢ, x) + b. For classes, t = y = ±1 and β is the textbook's αy (Bottou and Lin, 2007).
"""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.sampling import weighted_quantile
from haogua.algorithms.svm.kernels import Kernel


class Settings(NamedTuple):
    function: Kernel
    by_interior_point: bool
    tolerance: float
    most_steps: int
    cache_megabytes: float
    shrinking: bool
    n_threads: int


class Problem(NamedTuple):
    points: Floats
    targets: Floats
    lowest: Floats
    highest: Floats


class Solution(NamedTuple):
    betas: Floats
    slopes: Floats
    """The objective's gradient, t − Kβ, which is also each point's residual before the intercept."""
    squared_norm: float
    """|w|², which is βᵀKβ."""
    n_steps: int
    converged: bool
    direction: Floats | None = None
    """w itself, if the solver has it."""


def for_classes(points: Floats, signs: Floats, costs: Floats) -> Problem:
    return Problem(points, signs, np.minimum(signs * costs, 0.0), np.maximum(signs * costs, 0.0))


def for_numbers(points: Floats, y: Floats, costs: Floats, epsilon: float) -> Problem:
    """Each row comes twice: once to pull f up to the tube's lower edge, and once to pull it down to the upper."""
    twice = for_classes(np.vstack([points, points]), np.repeat([1.0, -1.0], len(y)), np.tile(costs, 2))
    return twice._replace(targets=np.r_[y - epsilon, y + epsilon])


def best_intercept(problem: Problem, solution: Solution) -> float:
    """The b that minimises the loss, given w. At the optimum it is the slope of any β between its bounds."""
    widths = problem.highest - problem.lowest
    return weighted_quantile(solution.slopes, widths, problem.highest.sum() / widths.sum())


def objectives(problem: Problem, solution: Solution, intercept: float) -> tuple[float, float]:
    """The primal objective, ½|w|² + C Σ loss, and the dual one. The optimum lies between them."""
    residuals = solution.slopes - intercept
    loss = np.maximum(problem.highest * residuals, problem.lowest * residuals).sum()
    dual = (problem.targets * solution.betas).sum() - solution.squared_norm / 2
    return float(solution.squared_norm / 2 + loss), float(dual)
