"""Stacking (Wolpert, 1992): learn the weights that best blend several models' out-of-fold predictions.

`predictions` is always models by rows by outputs: one output for regression, or one probability for each class.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from haogua.algorithms.arrays import Floats
from haogua.algorithms.runtime.blas import one_blas_thread

_STEPS = 10
_MIN_WEIGHT = 0.05
_MAX_WEIGHT = 2.0
_PENALTY = 3.0
# A tree's probability of 0 would veto a class, so probabilities are clipped at this divided by the number of classes.
PROBA_FLOOR = 0.002


def blend(predictions: Floats, weights: Floats) -> Floats:
    """Blend predictions: a weighted sum for regression, and logarithmic pooling for class probabilities.

    The pool is the normalised product of the probabilities, each to the power of its model's weight. Weights that sum
    to more than 1 sharpen the probabilities, so the blend also calibrates.
    """
    is_regression = predictions.shape[2] == 1
    total = np.zeros(predictions.shape[1:])
    for own, weight in zip(predictions if is_regression else _log_proba(predictions), weights, strict=True):
        total += weight * own
    return total if is_regression else np.asarray(softmax(total, axis=1))


@one_blas_thread()
def learn_blend_weights(predictions: Floats, truth: Floats, sample_weight: Floats, *, absolute: bool = False) -> Floats:
    """Non-negative weights, exactly 0 for a model that adds little. `absolute` minimises MAE instead of MSE."""
    if predictions.shape[2] == 1:
        return _ensemble_selection(predictions[:, :, 0] - truth, sample_weight, 1 if absolute else 2)
    return _log_pool_weights(_log_proba(predictions), truth, sample_weight)


def _log_proba(proba: Floats) -> Floats:
    return np.asarray(np.log(np.maximum(proba, PROBA_FLOOR / proba.shape[2])))


def _ensemble_selection(residuals: Floats, sample_weight: Floats, power: int) -> Floats:
    """Ensemble selection (Caruana et al., 2004): greedily add, with replacement, the model that helps most."""
    residuals = residuals / (np.abs(residuals).max() or 1)
    counts = np.zeros(len(residuals))
    for _ in range(_STEPS):
        counts[np.argmin(np.abs(counts @ residuals + residuals) ** power @ sample_weight)] += 1
    return counts / _STEPS


def _log_pool_weights(log_proba: Floats, truth: Floats, sample_weight: Floats) -> Floats:
    """Logistic regression on the log probabilities, with one coefficient for each model."""
    shares, penalty = sample_weight / sample_weight.sum(), _PENALTY / len(truth)
    on_truth = log_proba[:, np.arange(len(truth)), truth.astype(np.intp)] @ shares

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        scores = np.tensordot(weights, log_proba, 1)
        highest = scores.max(axis=1)
        exp_scores = np.exp(scores - highest[:, None])  # SciPy's logsumexp takes longer than all the rest
        sums = exp_scores.sum(axis=1)
        totals = highest + np.log(sums)
        expected = np.tensordot(log_proba, exp_scores * (shares / sums)[:, None], 2)
        loss = totals @ shares - weights @ on_truth + penalty * weights @ weights
        return loss, expected - on_truth + 2 * penalty * weights

    def solve(allowed: Floats) -> Floats:
        bounds = [(0, _MAX_WEIGHT * each) for each in allowed]
        return np.asarray(minimize(loss_and_gradient, allowed / allowed.sum(), jac=True, bounds=bounds).x)

    weights = solve(np.ones(len(log_proba)))
    weights = solve((weights >= min(_MIN_WEIGHT, weights.max())).astype(np.float64))
    return weights.round(3)
