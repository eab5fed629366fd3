"""The regularisation paths of ridge and the lasso, and the choice of alpha by cross-validation.

As in scikit-learn, ridge minimises RSS + α‖β‖², and the lasso RSS / 2n + α‖β‖₁.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, require
from haogua.algorithms.data.parts import Parts, Shard
from haogua.algorithms.linear.factor import QRFactor
from haogua.algorithms.linear.lasso import lasso
from haogua.algorithms.linear.least_squares import least_squares, with_intercept
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.progress import report_step

_PATH_POINTS = 60
_WARM_STARTS = 8


@dataclass(frozen=True)
class Penalty:
    """An L2 or L1 penalty, which applies to each coefficient times its entry in `scales`."""

    kind: Literal["ridge", "lasso"]
    scales: Floats
    intercept: bool
    tol: float = 1e-10
    max_sweeps: int = 10_000

    def check(self, n_columns: int) -> None:
        require(self.scales.shape == (n_columns,) and np.isfinite(self.scales).all(), "shape of the scales")
        require((self.scales > 0).all() and self.tol >= 0 and self.max_sweeps > 0, "penalty")


class PathResult(NamedTuple):
    terms: Floats
    """A row for each alpha."""
    sweeps: int
    converged: bool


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
    """A log-spaced grid, from where every coefficient is 0, or nearly, down to where the penalty hardly matters."""
    _, columns, target = _scaled(factor, penalty)
    squares = np.square(columns).sum(axis=1)
    if not (squares.any() and (columns @ target).any()):
        return np.ones(1)
    if penalty.kind == "ridge":
        return _between(100 * squares.max(), 1e-5 * squares[squares > 0].min())
    highest = np.abs(columns @ target).max() / factor.total
    # Columns in small units come in only at a smaller alpha, and a wide table soon fits its noise.
    min_ratio = 1e-3 if len(factor.triangle) >= len(columns) else 1e-2
    return _between(highest, highest * (np.sqrt(squares[squares > 0].min() / squares.max()) * min_ratio))


def _between(highest: float, lowest: float) -> Floats:
    ends = np.clip([highest, lowest], 1e-300, 1e300)  # columns in extreme units would overflow
    return np.geomspace(ends[0], ends[1], _PATH_POINTS, dtype=np.float64)


@one_blas_thread()
def path(factor: QRFactor, penalty: Penalty, alphas: Floats) -> PathResult:
    """The fit at each positive alpha, from large to small: ridge by SVD, and the lasso with warm starts."""
    centre, columns, target = _scaled(factor, penalty)
    found, sweeps, converged = [], 0, True
    if penalty.kind == "ridge":
        directions, singular, rows = np.linalg.svd(columns, full_matrices=False)
        along = (rows @ target) * (singular > np.finfo(float).eps * singular.max(initial=0))
        found = list((singular * along / (singular**2 + alphas[:, None])) @ directions.T)
    else:
        coefficients = np.zeros(len(columns))
        for alpha in alphas:
            l1 = float(alpha * factor.total)
            coefficients, taken, converged = lasso(columns, target, l1, coefficients, penalty.tol, penalty.max_sweeps)
            found.append(coefficients)
            sweeps += taken
    return PathResult(np.array([with_intercept(each / penalty.scales, centre) for each in found]), sweeps, converged)


def fit_penalised(factor: QRFactor, penalty: Penalty, alpha: float, table: Parts[Shard]) -> PathResult:
    """A path whose last row is the fit at `alpha`."""
    if alpha == 0:
        return PathResult(least_squares(factor, intercept=penalty.intercept, table=table).terms[None], 1, True)
    larger = alpha_grid(factor, penalty)[::_WARM_STARTS]
    return path(factor, penalty, np.append(larger[larger > alpha], alpha))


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
    means = np.average(errors, axis=0, weights=totals)
    variances = np.average((np.array(errors) - means) ** 2, axis=0, weights=totals)
    return CVScores(alphas, means, np.sqrt(variances / max(count - 1, 1)))
