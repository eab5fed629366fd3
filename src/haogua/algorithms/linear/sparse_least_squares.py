"""Least squares on a wide sparse table, with any penalty, by methods that need only its stored cells."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data.parts import Shard
from haogua.algorithms.linear.curvature import ElasticPenalty, squared_error
from haogua.algorithms.linear.least_squares import LeastSquares
from haogua.algorithms.linear.penalised import CVScores, PathResult, Penalty, duality_gap, grid_between, scores_of_folds
from haogua.algorithms.linear.sparse import CentredMatrix, column_moments
from haogua.algorithms.linear.truncated_newton import (
    Problem,
    conjugate_gradients,
    inverse_roots,
    truncated_newton,
)
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.progress import report_step

_ROUNDING_TOL = 1e-14
# Held-out errors need fewer digits than coefficients do.
_FOLD_TOL = 1e-5
_MAX_LANCZOS_STEPS = 1000
_WORSE_ALPHAS_TO_STOP = 3


class SparseRegression:
    """One table, as the solvers need it. Their loss is the weighted mean of half the squared residuals."""

    @one_blas_thread()
    def __init__(self, shard: Shard, penalty: Penalty) -> None:
        csr, y, self.weights = shard
        self.penalty, self.total, intercept = penalty, float(self.weights.sum()), penalty.intercept
        means, variances = column_moments(csr, self.weights)
        self.y_centre = intercept * float(y[0] + self.weights @ (y - y[0]) / self.total)
        self.y = y - self.y_centre
        self.y_squares = float(self.weights @ self.y**2)
        self.mean_squares = np.concatenate([[float(intercept)], variances if intercept else variances + means**2])
        self.units = inverse_roots(self.mean_squares) / (np.sqrt(self.y_squares / self.total) or 1.0)
        self.is_smooth = not (penalty.positive or penalty.strengths(1.0, 1.0)[0])
        self.is_tall = len(y) > csr.shape[1]
        self.by_rows = CentredMatrix.by_rows(csr, means * intercept, variances, intercept=intercept)
        self.matrix = (
            self.by_rows if self.is_smooth else CentredMatrix.by_columns(csr, means * intercept, intercept=intercept)
        )

    @one_blas_thread()
    def fit(self, alpha: float, start: Floats | None = None) -> PathResult:
        """The fit at one alpha, from `start` if there is one."""
        penalty, tol = self.penalty, max(self.penalty.tol, _ROUNDING_TOL)
        position = np.zeros((len(self.units), 1))
        if self.is_smooth or not (alpha or penalty.positive):
            matrix, problem = self.by_rows, self._problem(alpha, self.weights)._replace(matrix=self.by_rows)
            rows = problem.derivatives(matrix.times(position))
            # Steps in the penalty's own units stay in the span of the rows, and so find the minimum-norm solution.
            diagonal = self.mean_squares + problem.penalty.l2 if self.is_tall else np.r_[np.inf, penalty.scales**2]
            gradient = matrix.transposed_times(rows.gradient)
            position, passes, converged = conjugate_gradients(
                problem, rows, gradient, diagonal, tol, penalty.max_sweeps
            )
        else:
            matrix = self.matrix
            if start is not None:
                position = matrix.position_of(np.r_[start[0] - self.y_centre, start[1:]][None])
            end = truncated_newton(self._problem(alpha, self.weights), position, tol, max_passes=penalty.max_sweeps)
            position, passes, converged = end.position, max(end.passes, 1), end.gradient_norm <= tol
        terms = matrix.terms_of(position)
        terms[0, 0] += self.y_centre
        residuals = self.residuals(terms[0])
        products = self.by_rows.transposed_times((self.weights * residuals)[:, None])[1:, 0] / penalty.scales
        gap = duality_gap(
            float(self.weights @ residuals**2), products, terms[0, 1:] * penalty.scales, alpha, self.total, penalty
        )
        return PathResult(terms, passes, converged, gap)

    def residuals(self, terms: Floats) -> Floats:
        position = self.by_rows.position_of(np.r_[terms[0] - self.y_centre, terms[1:]][None])
        return self.y - self.by_rows.times(position)[:, 0]

    @one_blas_thread()
    def as_least_squares(self, terms: Floats) -> LeastSquares:
        flags, rss = np.zeros(len(terms), bool), float(self.weights @ self.residuals(terms) ** 2)
        root, intercept = np.empty((len(terms), 0)), self.penalty.intercept
        return LeastSquares(terms, root, flags[1:], flags, self.total, rss, self.y_squares, intercept, has_rank=False)

    @one_blas_thread()
    def cross_validate(self, splits: Sequence[tuple[Integers, Integers]]) -> CVScores:
        """Go down the grid of alphas, until the error is clearly rising or the solver no longer converges."""
        scales = self.penalty.scales
        products = self.by_rows.transposed_times((self.weights * self.y)[:, None])[1:, 0] / scales
        squares = self.total * self.mean_squares[1:] / scales**2
        alphas = grid_between(squares, products, self.total, self.penalty, is_tall=self.is_tall)
        predict = self._shifted_path if self.is_smooth else self._warm_path
        paths = [
            predict(alphas, self.weights * np.bincount(fitted, minlength=len(self.y)), held_out)
            for fitted, held_out in splits
        ]
        totals, errors = [float(self.weights[held_out].sum()) for _, held_out in splits], []
        for predictions in zip(*paths, strict=False):
            folds = zip(predictions, splits, strict=True)
            errors.append(
                [np.average((own - self.y[rows]) ** 2, weights=self.weights[rows]) for own, (_, rows) in folds]
            )
            scores = scores_of_folds(alphas[: len(errors)], np.array(errors).T, totals)
            report_step(len(errors), len(alphas))
            best = scores.errors.argmin()
            is_worse = scores.errors[best:] > scores.errors[best] + scores.standard_errors[best]
            if not self.is_smooth and is_worse[-_WORSE_ALPHAS_TO_STOP:].all():
                break
        return scores

    def _strengths(self, alpha: float) -> tuple[float, float]:
        """The L1 and L2 strengths against the mean loss, which are the same for a fold as for the whole table."""
        l1, l2 = self.penalty.strengths(alpha, self.total)
        return l1 / self.total, l2 / self.total

    def _problem(self, alpha: float, weights: Floats) -> Problem:
        (l1, l2), scales = self._strengths(alpha), np.r_[0, self.penalty.scales]
        penalty = ElasticPenalty(l1 * scales, l2 * scales**2, self.penalty.positive)
        return Problem(self.matrix, partial(squared_error, self.y, weights / weights.sum()), penalty, self.units)

    def _warm_path(self, alphas: Floats, weights: Floats, held_out: Integers) -> Iterator[Floats]:
        """The held-out rows' predictions at each alpha, starting each fit from the one before."""
        position, tol = np.zeros((len(self.units), 1)), max(self.penalty.tol, _FOLD_TOL)
        for alpha in alphas:
            end = truncated_newton(self._problem(alpha, weights), position, tol, max_passes=self.penalty.max_sweeps)
            position = end.position
            yield end.scores[held_out, 0]

    def _shifted_path(self, alphas: Floats, weights: Floats, held_out: Integers) -> Iterator[Floats]:
        """The same for ridge, whose systems differ by multiples of I, so that one Lanczos process solves them all.

        Each alpha has its own LDLᵀ factorisation of the tridiagonal matrix, and keeps only held-out predictions.
        """
        shares, matrix = (weights / weights.sum())[:, None], self.matrix.centred_on(weights)
        inverse, mean = np.r_[0, 1 / self.penalty.scales][:, None], matrix.intercept * (self.y @ shares)
        shifts, units = np.array([self._strengths(alpha)[1] for alpha in alphas]), self.units[1:] * self.penalty.scales
        following = inverse * matrix.transposed_times(shares * (self.y[:, None] - mean))
        predictions, directions = np.tile(mean, (len(alphas), len(held_out))), np.zeros((len(alphas), len(held_out)))
        vector, along, pivots, done = np.zeros_like(following), -np.ones(len(alphas)), np.ones(len(alphas)), 0
        for step in range(_MAX_LANCZOS_STEPS):
            # Each system's residual is a multiple of the next Lanczos vector. Larger alphas converge first.
            residuals = np.abs(along / pivots) * np.abs(units * following[1:, 0]).max()
            done += int(np.cumprod(residuals[done:] <= _FOLD_TOL).sum())
            if done == len(alphas):
                break
            length, own = float(np.linalg.norm(following)), slice(done, None)
            previous, vector = vector, following / length
            scores = matrix.times(inverse * vector)
            following = inverse * matrix.transposed_times(shares * scores) - length * previous
            diagonal = np.vdot(following, vector)
            following -= diagonal * vector
            along[own] *= -length / pivots[own]
            pivots[own] = diagonal + shifts[own] - (length**2 / pivots[own] if step else 0)
            directions[own] = (scores[held_out, 0] - length * directions[own]) / pivots[own, None]
            predictions[own] += along[own, None] * directions[own]
        return iter(predictions[: max(done, 1)])
