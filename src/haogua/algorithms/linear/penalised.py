"""The regularisation paths of ridge, the lasso and the elastic net, and the choice of alpha by cross-validation.

As in scikit-learn, ridge minimises RSS + α‖β‖², and the lasso RSS / 2n + α‖β‖₁. The elastic net minimises
RSS / 2n + αρ‖β‖₁ + ½α(1 − ρ)‖β‖², where ρ is `l1_ratio`.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, require
from haogua.algorithms.data.parts import Parts, Shard
from haogua.algorithms.linear.curvature import subgradient
from haogua.algorithms.linear.factor import QRFactor
from haogua.algorithms.linear.lasso import Shrinkage, lasso
from haogua.algorithms.linear.least_squares import least_squares, non_negative_least_squares, with_intercept
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.progress import report_step

_PATH_POINTS = 60
_WARM_STARTS = 8


@dataclass(frozen=True)
class Penalty:
    """An L2, L1 or mixed penalty, which applies to each coefficient times its entry in `scales`."""

    kind: Literal["ridge", "lasso", "elastic_net"]
    scales: Floats
    intercept: bool
    tol: float = 1e-10
    max_sweeps: int = 10_000
    l1_ratio: float = 1.0
    """Ridge has none."""
    positive: bool = False

    def strengths(self, alpha: float, total: float) -> tuple[float, float]:
        """The factors on ‖β‖₁ and ½‖β‖² beside half the RSS of rows that weigh `total`."""
        if self.kind == "ridge":
            return 0.0, float(alpha)
        return float(alpha * total * self.l1_ratio), float(alpha * total * (1 - self.l1_ratio))

    def check(self, n_columns: int) -> None:
        require(self.scales.shape == (n_columns,) and np.isfinite(self.scales).all(), "shape of the scales")
        require((self.scales > 0).all() and self.tol >= 0 and self.max_sweeps > 0, "penalty")
        require(0 <= self.l1_ratio <= 1, "l1_ratio")


class PathResult(NamedTuple):
    terms: Floats
    """A row for each alpha."""
    sweeps: int
    converged: bool
    gap: float = math.nan
    """The duality gap of the last row, where it is the fit that was asked for."""


@dataclass(frozen=True)
class CVScores:
    """The mean squared error on held-out rows at each alpha, from large to small, and that mean's standard error."""

    alphas: Floats
    errors: Floats
    standard_errors: Floats = field(metadata={"stored_as": "margins"})

    def best(self, *, one_se: bool) -> float:
        """The largest alpha of lowest error or, by the one-standard-error rule, within a standard error of it."""
        lowest = self.errors.argmin()
        return float(self.alphas[np.argmax(self.errors <= self.errors[lowest] + one_se * self.standard_errors[lowest])])

    def check(self) -> None:
        require(self.alphas.shape == self.errors.shape == self.standard_errors.shape, "cross-validation scores")
        require(self.alphas.ndim == 1 and len(self.alphas) > 0 and (self.alphas > 0).all(), "alphas")


def _scaled(factor: QRFactor, penalty: Penalty) -> tuple[Floats, Floats, Floats]:
    centre, rows = factor.reduced_rows(centred=penalty.intercept)
    return centre, np.ascontiguousarray((rows[:, :-1] / penalty.scales).T), rows[:, -1].copy()


@one_blas_thread()
def alpha_grid(factor: QRFactor, penalty: Penalty) -> Floats:
    _, columns, target = _scaled(factor, penalty)
    squares, is_tall = np.square(columns).sum(axis=1), len(factor.triangle) >= len(columns)
    return grid_between(squares, columns @ target, factor.total, penalty, is_tall=is_tall)


def grid_between(squares: Floats, products: Floats, total: float, penalty: Penalty, *, is_tall: bool) -> Floats:
    """A log-spaced grid, from where every coefficient is 0, or nearly, down to where the penalty hardly matters.

    It takes each column's sum of squares, and of products with the target.
    """
    if not (squares.any() and products.any()):
        return np.ones(1)
    largest, smallest, ratio = squares.max(), squares[squares > 0].min(), penalty.l1_ratio
    if penalty.kind == "ridge" or ratio == 0:
        unit = penalty.strengths(1.0, total)[1]
        return _between(100 * largest / unit, 1e-5 * smallest / unit)
    highest = np.abs(products).max() / total
    # Columns in small units come in only at a smaller alpha, and a wide table soon fits its noise.
    min_ratio = 1e-3 if is_tall else 1e-2
    lowest = highest * (np.sqrt(smallest / largest) * min_ratio)
    if ratio < 1:  # the L2 part doesn't follow the target's units, and must fade too
        lowest = min(lowest, min_ratio * smallest / total / (1 - ratio))
    return _between(highest / ratio, lowest)


def _between(highest: float, lowest: float) -> Floats:
    ends = np.clip([highest, lowest], 1e-300, 1e300)  # columns in extreme units would overflow
    return np.geomspace(ends[0], ends[1], _PATH_POINTS, dtype=np.float64)


@one_blas_thread()
def path(factor: QRFactor, penalty: Penalty, alphas: Floats, start: Floats | None = None) -> PathResult:
    """The fit at each positive alpha, from large to small: ridge by SVD, and the others with warm starts."""
    centre, columns, target = _scaled(factor, penalty)
    found, sweeps, converged = [], 0, True
    if penalty.kind == "ridge" and not penalty.positive:
        directions, singular, rows = np.linalg.svd(columns, full_matrices=False)
        along = (rows @ target) * (singular > np.finfo(float).eps * singular.max(initial=0))
        found = list((singular * along / (singular**2 + alphas[:, None])) @ directions.T)
    else:
        coefficients = np.zeros(len(columns)) if start is None else start[1:] * penalty.scales
        for alpha in alphas:
            l1, l2 = penalty.strengths(alpha, factor.total)
            own = Shrinkage(np.full(len(columns), l1), l2, penalty.positive)
            coefficients, taken, converged = lasso(columns, target, own, coefficients, penalty.tol, penalty.max_sweeps)
            found.append(coefficients)
            sweeps += taken
    return PathResult(np.array([with_intercept(each / penalty.scales, centre) for each in found]), sweeps, converged)


@one_blas_thread()
def fit_penalised(
    factor: QRFactor, penalty: Penalty, alpha: float, table: Parts[Shard], start: Floats | None = None
) -> PathResult:
    """A path whose last row is the fit at `alpha`. It goes straight there from the terms `start`, if there are any."""
    if alpha == 0:
        result = PathResult(_without_penalty(factor, penalty, table)[None], 1, True)
    else:
        larger = alpha_grid(factor, penalty)[::_WARM_STARTS] if start is None else np.empty(0)
        result = path(factor, penalty, np.append(larger[larger > alpha], alpha), start)
    (_, columns, target), coefficients = _scaled(factor, penalty), result.terms[-1, 1:] * penalty.scales
    residuals = target - coefficients @ columns
    gap = duality_gap(float(residuals @ residuals), columns @ residuals, coefficients, alpha, factor.total, penalty)
    return result._replace(sweeps=max(result.sweeps, 1), gap=gap)


def _without_penalty(factor: QRFactor, penalty: Penalty, table: Parts[Shard]) -> Floats:
    """Least squares. Ridge shares a coefficient among collinear columns, as it does at any alpha above 0."""
    if penalty.positive:
        return non_negative_least_squares(factor, intercept=penalty.intercept).terms
    fit = least_squares(factor, intercept=penalty.intercept, table=table)
    if penalty.kind != "ridge" or not fit.redundant.any():
        return fit.terms
    (centre, columns, _), coefficients, shared = (
        _scaled(factor, penalty),
        fit.terms[1:] * penalty.scales,
        ~fit.estimable[1:],
    )
    span = np.linalg.svd(columns[shared], full_matrices=False)[0][:, : shared.sum() - fit.redundant.sum()]
    coefficients[shared] = span @ (coefficients[shared] @ span)
    return with_intercept(coefficients / penalty.scales, centre)


def duality_gap(
    rss: float, products: Floats, coefficients: Floats, alpha: float, total: float, penalty: Penalty
) -> float:
    """A bound on how far RSS / 2n plus the penalty is above its minimum. `products` is Xᵀr. NaN without a penalty."""
    l1, l2 = penalty.strengths(alpha, total)
    slack = products - l2 * coefficients
    with np.errstate(over="ignore", invalid="ignore"):
        if not l1:
            slack = subgradient(-slack, coefficients, np.zeros(len(slack)), penalty.positive)
            return float(slack @ slack / (2 * l2 * total)) if l2 else math.nan
        # The residuals, shrunk until they are feasible, are the dual point.
        shrink = l1 / (slack if penalty.positive else np.abs(slack)).max(initial=l1)
        gap = (1 - shrink) ** 2 * (rss + l2 * coefficients @ coefficients) / 2
        return max(float(gap + l1 * np.abs(coefficients).sum() - shrink * coefficients @ slack), 0.0) / total


@one_blas_thread()
def cross_validate_alphas(
    whole: QRFactor, folds: Iterable[tuple[QRFactor, QRFactor]], count: int, penalty: Penalty
) -> CVScores:
    """Cross-validate the grid of alphas. Each fold is the factor of its training rows and of its held-out rows."""
    alphas, errors, totals = alpha_grid(whole, penalty), [], []
    for training, held_out in folds:
        # Ridge's alpha is weighed against a sum over the rows, of which a fold has fewer.
        share = training.total / whole.total if penalty.kind == "ridge" else 1.0
        terms = path(training, penalty, alphas * share).terms
        combinations = np.column_stack([terms[:, 1:], -np.ones(len(alphas))])
        bias = terms[:, 0] + combinations @ held_out.means
        errors.append(np.square(combinations @ held_out.triangle.T).sum(axis=1) / held_out.total + bias**2)
        totals.append(held_out.total)
        report_step(len(errors), count)
    return scores_of_folds(alphas, np.array(errors), totals)


def scores_of_folds(alphas: Floats, errors: Floats, totals: Sequence[float]) -> CVScores:
    """`errors` has a row for each fold, and `totals` the weight of its held-out rows."""
    means = np.average(errors, axis=0, weights=totals)
    variances = np.average((errors - means) ** 2, axis=0, weights=totals)
    return CVScores(alphas, means, np.sqrt(variances / max(len(totals) - 1, 1)))
