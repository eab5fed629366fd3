"""Scores of text for a target, by ridge regression. The training rows get theirs by cross-fitting.

A model that was fitted to a row's own target would predict it far too well, and the next model would trust the score
too much. So each row is scored by a regression on the other folds, as in target encoding. The table's other columns
are in the regression as covariates, so that the words get the credit only for what those don't explain.
"""

from typing import Any, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.runtime.blas import one_blas_thread
from haogua.algorithms.runtime.progress import raise_if_cancelled
from haogua.algorithms.text.product import SparseProduct

_ALPHAS = (20.0, 6.0, 2.0, 0.7, 0.2)
_COVARIATE_ALPHA = 3.0
_ROWS_TO_CHOOSE_ALPHA = 1500
_MIN_STANDARD_ERRORS = 2
_TOL, _MAX_ITERATIONS = 3e-3, 200
_DIAGONAL_SHARE = 0.1


class TextScores(NamedTuple):
    coefficients: Floats
    """Terms by targets, from all rows."""
    out_of_fold: Floats
    """Rows by targets, centred."""


@one_blas_thread()
def cross_fitted_scores(
    text: SparseProduct, covariates: Any, y: Floats, weights: Floats, folds: Integers, groups: Integers
) -> TextScores | None:
    """None unless the text clearly lowers the held-out error. `covariates` is sparse, and `y` has a column a target."""
    held_out = [folds == fold for fold in np.unique(folds)]
    if len(held_out) < 2:
        return None
    alone, n_terms = SparseProduct.of(covariates), text.shape[1]
    both, starts = text.beside(alone), [np.zeros((n_terms + alone.shape[1], y.shape[1])) for _ in held_out]

    def alphas(alpha: float) -> Floats:
        return np.repeat([alpha, _COVARIATE_ALPHA], [n_terms, alone.shape[1]])

    n_tuned = 1 + np.cumsum([rows.sum() for rows in held_out[:-1]]).searchsorted(_ROWS_TO_CHOOSE_ALPHA)
    best, lowest = _ALPHAS[0], np.inf
    for alpha in _ALPHAS:
        fits = [
            ridge(both, y, weights * ~rows, alphas(alpha), starts[at]) for at, rows in enumerate(held_out[:n_tuned])
        ]
        error = sum(weights[rows] @ fit.errors[rows] for fit, rows in zip(fits, held_out, strict=False))
        if error >= lowest:
            break
        best, lowest, starts[:n_tuned] = alpha, error, [fit.coefficients for fit in fits]

    # No fold starts from another's coefficients, which have seen its held-out rows.
    gains, scores = np.zeros(len(y)), np.zeros_like(y)
    for at, rows in enumerate(held_out):
        own = weights * ~rows
        fit = ridge(both, y, own, alphas(best), starts[at])
        without = ridge(alone, y, own, alphas(best)[n_terms:], np.zeros_like(starts[at][n_terms:]))
        starts[at], by_text = fit.coefficients, text.times(fit.coefficients[:n_terms])
        gains[rows], scores[rows] = (without.errors - fit.errors)[rows], by_text[rows] - own @ by_text / own.sum()
    by_group = np.bincount(np.unique(groups, return_inverse=True)[1], weights * gains)
    if not by_group.mean() > _MIN_STANDARD_ERRORS * by_group.std() / np.sqrt(len(by_group)):
        return None
    return TextScores(ridge(both, y, weights, alphas(best), np.mean(starts, axis=0)).coefficients[:n_terms], scores)


class RidgeFit(NamedTuple):
    coefficients: Floats
    errors: Floats
    """Each row's squared error, also where it has no weight."""


def ridge(matrix: SparseProduct, y: Floats, weights: Floats, alphas: Floats, start: Floats) -> RidgeFit:
    """With an intercept, by preconditioned conjugate gradients. All targets share each pass over the matrix."""
    shares, alphas = weights / weights.sum(), alphas[:, None]

    def centred(by_row: Floats) -> Floats:
        return np.asarray(by_row - shares @ by_row)

    def transposed_times(by_row: Floats) -> Floats:
        return matrix.transposed_times(weights[:, None] * centred(by_row))

    def dot(first: Floats, second: Floats) -> Floats:
        return np.asarray(np.einsum("tk,tk->k", first, second))

    inverse = 1 / (alphas + _DIAGONAL_SHARE * matrix.squares(weights)[:, None])
    coefficients, right = start.copy(), transposed_times(y)
    residual = right - transposed_times(matrix.times(start)) - alphas * start
    direction = inverse * residual
    size, enough = dot(residual, direction), _TOL**2 * dot(right, inverse * right)
    for _ in range(_MAX_ITERATIONS):
        if (size <= enough).all():
            break
        raise_if_cancelled()
        product = transposed_times(matrix.times(direction)) + alphas * direction
        step = size / dot(direction, product).clip(1e-300)
        coefficients += step * direction
        residual -= step * product
        size, before = dot(residual, preconditioned := inverse * residual), size
        direction = preconditioned + size / before.clip(1e-300) * direction
    return RidgeFit(coefficients, np.square(centred(y - matrix.times(coefficients))).sum(axis=1))
