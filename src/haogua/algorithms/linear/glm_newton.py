"""Minimising a penalised deviance by Newton's method, or iteratively reweighted least squares.

The steps and the stopping rule are affine invariant, so the units of the columns and the target don't matter.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from haogua.algorithms.arrays import Floats
from haogua.algorithms.linear.factor import row_blocks, streamed_blocks
from haogua.algorithms.linear.gram import MAX_TILED_WIDTH, WeightedDesign, is_worth_a_kernel
from haogua.algorithms.linear.tweedie import Tweedie
from haogua.algorithms.runtime.progress import report_step
from haogua.algorithms.runtime.threads import map_in_order, threads_for

_MAX_HALVINGS = 100
_ARMIJO = 1e-4
# A step this small changes the loss by little more than its rounding error, so it is taken on trust.
_TRUSTED_SIZE = 1e-5
_MIN_TOL = 1e-10
_DAMPING, _DAMPING_OF_FALLBACK = 1e-14, 1e-10
_MAX_CONJUGATE_STEPS = 2000


class InfeasibleError(ArithmeticError):
    """The starting point gives some row a mean that the distribution can't have, or a deviance that overflows."""


class Observations(NamedTuple):
    """`matrix` is the design matrix, dense or CSR."""

    matrix: Any
    y: Floats
    weights: Floats
    offsets: Floats

    def take(self, rows: Any) -> "Observations":
        return Observations._make(own[rows] for own in self)


@dataclass(frozen=True)
class Columns:
    """The solver's columns: 1 if there is an intercept, and `(matrix - centre) @ whitening`, which is never formed."""

    matrix: Any
    centre: Floats
    whitening: Floats | None
    intercept: bool
    forms_hessian: bool = True
    """If not, steps are found by conjugate gradients."""
    n_threads: int = 1

    @property
    def width(self) -> int:
        return self.intercept + int((self.matrix if self.whitening is None else self.whitening).shape[1])

    def terms_of(self, position: Floats) -> Floats:
        """The intercept and the coefficients of `matrix` itself."""
        own = position[self.intercept :]
        coefficients = own if self.whitening is None else self.whitening @ own
        return np.concatenate([[position[: self.intercept].sum() - self.centre @ coefficients], coefficients])

    def times(self, position: Floats) -> Floats:
        terms = self.terms_of(position)
        return np.asarray(self.matrix @ terms[1:] + terms[0])

    def transposed_times(self, by_row: Floats) -> Floats:
        total = by_row.sum(keepdims=True)
        own = self.matrix.T @ by_row - self.centre * total
        return np.concatenate([total[: self.intercept], own if self.whitening is None else own @ self.whitening])

    def gram(self, weights: Floats) -> Floats:
        """ZᵀWZ for these columns Z. The weights may be negative."""
        gram = self._uncentred_gram(np.maximum(weights, 0))
        if weights.min() < 0:
            gram -= self._uncentred_gram(np.maximum(-weights, 0))
        if self.whitening is None and not self.centre.any():
            return gram[1 - self.intercept :, 1 - self.intercept :]
        change = np.array([self.terms_of(unit) for unit in np.eye(self.width)]).reshape(self.width, len(gram))
        return np.asarray(change @ gram @ change.T)

    def gram_diagonal(self, weights: Floats) -> Floats:
        """For columns without whitening."""
        if isinstance(self.matrix, np.ndarray):
            squares = np.einsum("r,rc,rc->c", weights, self.matrix, self.matrix)
        else:
            squares = self.matrix.power(2).T @ weights
        squares += self.centre * (self.centre * weights.sum() - 2 * (self.matrix.T @ weights))
        return np.concatenate([weights.sum(keepdims=True)[: self.intercept], np.maximum(squares, 0)])

    def _uncentred_gram(self, weights: Floats) -> Floats:
        """That of a column of ones and `matrix`."""
        matrix, (n_rows, width) = self.matrix, self.matrix.shape
        if not isinstance(matrix, np.ndarray):
            sums, products = matrix.T @ weights, (matrix.T @ matrix.multiply(weights[:, None]).tocsr()).toarray()
            return np.block([[weights.sum(), sums], [sums[:, None], products]])
        compiled = is_worth_a_kernel(matrix) and width + 2 <= MAX_TILED_WIDTH

        def gram_of(rows: slice) -> Floats:
            own = WeightedDesign(matrix[rows], np.zeros(width), np.ones(width), weights[rows], weights[rows])
            return own.gram(compiled=compiled)[:-1, :-1]

        parts = (streamed_blocks if compiled else row_blocks)(n_rows, width)
        grams = map_in_order(gram_of, parts, threads_for(2 * matrix.size, self.n_threads))
        return sum(grams, np.zeros((width + 1, width + 1)))


class Minimum(NamedTuple):
    position: Floats
    last_step: Floats
    losses: Floats
    """At the start, and after each step."""
    converged: bool


@np.errstate(over="ignore", invalid="ignore", divide="ignore")
def minimise_deviance(
    family: Tweedie, columns: Columns, rows: Observations, l2: Floats, tol: float, max_steps: int
) -> Minimum:
    """Minimise half the mean deviance plus ½ Σ `l2` · position², with a backtracking line search.

    It stops after a step that changes the scores by at most `tol` in root mean square. With the identity link, that is
    relative to the target's spread.
    """
    y, shares = rows.y, rows.weights / rows.weights.sum()
    unit = 1.0 if family.link == "log" else float(np.std(y - rows.offsets) + _TRUSTED_SIZE * np.abs(y).mean()) or 1.0

    def at(position: Floats) -> tuple[float, Floats]:
        means = family.means(columns.times(position) + rows.offsets)
        return float(shares @ family.deviances(y, means) + l2 @ position**2) / 2, means

    position = _start(family, columns, rows, shares, l2)
    (loss, means), step, size = at(position), np.zeros_like(position), 1.0
    if not math.isfinite(loss):
        raise InfeasibleError
    losses, tol = [loss], max(tol, _MIN_TOL)
    for _ in range(max_steps):
        gradients, observed, expected = family.derivatives(y, means)
        gradient, precision = columns.transposed_times(shares * gradients) + l2 * position, min(0.1, math.sqrt(size))
        try:
            step = _solve(columns, shares * observed, l2, -gradient, _DAMPING, precision)
        except np.linalg.LinAlgError:  # the loss isn't convex here, so this step is one of Fisher scoring
            step = _solve(columns, shares * expected, l2, -gradient, _DAMPING_OF_FALLBACK, precision)
        decrement = float(-gradient @ step)
        size = math.sqrt(abs(decrement) / (shares @ expected)) / unit
        for length in 0.5 ** np.arange(_MAX_HALVINGS):
            trial, trial_means = at(position + length * step)
            if trial <= loss - _ARMIJO * length * decrement or (size <= _TRUSTED_SIZE and math.isfinite(trial)):
                break
        else:
            break
        position, loss, means = position + length * step, trial, trial_means
        losses.append(loss)
        report_step(len(losses), len(losses) + 3)
        if size <= tol:
            break
    return Minimum(position, step, np.array(losses), size <= tol)


def _start(family: Tweedie, columns: Columns, rows: Observations, shares: Floats, l2: Floats) -> Floats:
    """The constant score that gives the target's mean, or without an intercept the nearest that the columns come."""
    offsets, mean = rows.offsets, shares @ rows.y
    if family.link == "log":
        score = np.log(mean) - np.log(shares @ np.exp(offsets - offsets.max())) - offsets.max()
    else:
        score = mean - (offsets.min() if family.needs_positive_mean else shares @ offsets)
    if columns.intercept:
        return np.asarray(score * np.eye(1, columns.width)[0])
    return _solve(columns, shares, l2, columns.transposed_times(score * shares), _DAMPING_OF_FALLBACK, 0.01)


def _solve(columns: Columns, weights: Floats, l2: Floats, rhs: Floats, damping: float, precision: float) -> Floats:
    """Solve (ZᵀWZ + diag(l2)) x = rhs. Raises LinAlgError if that matrix isn't positive definite."""
    if not np.isfinite(rhs).all():
        raise InfeasibleError
    if not columns.forms_hessian:
        return _conjugate_gradients(columns, weights, l2, rhs, precision)
    hessian = columns.gram(weights) + np.diag(l2)
    if not np.isfinite(hessian).all():
        raise InfeasibleError
    units = np.sqrt(np.where(hessian.diagonal() > 0, hessian.diagonal(), 1.0))
    factor = cho_factor(hessian / units / units[:, None] + damping * np.eye(len(units)), check_finite=False)
    return np.asarray(cho_solve(factor, rhs / units, check_finite=False) / units)


def _conjugate_gradients(columns: Columns, weights: Floats, l2: Floats, rhs: Floats, precision: float) -> Floats:
    """With the diagonal as preconditioner, until the residual has fallen by the factor `precision`."""
    diagonal = columns.gram_diagonal(np.abs(weights)) + l2
    inverse = 1 / np.where(diagonal > 0, diagonal, np.inf)
    solution, residual, direction = np.zeros_like(rhs), rhs.copy(), inverse * rhs
    square = first = residual @ direction
    for _ in range(_MAX_CONJUGATE_STEPS):
        if square <= precision**2 * first:
            break
        product = columns.transposed_times(weights * columns.times(direction)) + l2 * direction
        if not (curvature := direction @ product) > 0:
            if weights.min() < 0:
                raise np.linalg.LinAlgError
            break
        solution += square / curvature * direction
        residual -= square / curvature * product
        before, square = square, residual @ (inverse * residual)
        direction = inverse * residual + square / before * direction
    return solution
