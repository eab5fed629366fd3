"""Stacking (Wolpert, 1992): the weights with which several models' held-out answers are best combined.

`answers` is always models by rows by outputs. One output is a number, and several are the classes' probabilities.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from haogua.algorithms.arrays import Floats
from haogua.algorithms.runtime.blas import one_blas_thread

_STEPS = 10
_LEAST_SAY = 0.05
_MOST_SAY = 2.0
_PENALTY = 2.0
# A forest or a tree may give a class no chance at all, which would be a veto. This much is shared among the classes.
_DOUBT = 0.002


def blend(answers: Floats, says: Floats) -> Floats:
    """The weighted sum of numbers; or the product of the probabilities, each to the power of its say, made to sum to 1.

    Says that sum to more than 1 sharpen the probabilities, so the blend also calibrates.
    """
    is_number = answers.shape[2] == 1
    total = np.zeros(answers.shape[1:])
    for own, say in zip(answers if is_number else _logarithms(answers), says, strict=True):
        total += say * own
    return total if is_number else np.asarray(softmax(total, axis=1))


@one_blas_thread()
def learn_says(answers: Floats, truth: Floats, weights: Floats, *, absolute: bool = False) -> Floats:
    """None is negative, and a model that adds little gets exactly 0. `absolute` minimises plain misses, not squares."""
    if answers.shape[2] == 1:
        return _greedy_shares(answers[:, :, 0] - truth, weights, 1 if absolute else 2)
    return _likeliest_powers(_logarithms(answers), truth, weights)


def _logarithms(chances: Floats) -> Floats:
    return np.asarray(np.log(np.maximum(chances, _DOUBT / chances.shape[2])))


def _greedy_shares(misses: Floats, weights: Floats, power: int) -> Floats:
    """Ensemble selection (Caruana and others, 2004): add, again and again, the model that helps the mean most."""
    misses = misses / (np.abs(misses).max() or 1)
    counts = np.zeros(len(misses))
    for _ in range(_STEPS):
        counts[np.argmin(np.abs(counts @ misses + misses) ** power @ weights)] += 1
    return counts / _STEPS


def _likeliest_powers(logarithms: Floats, truth: Floats, weights: Floats) -> Floats:
    """Logistic regression on the log probabilities, with one coefficient for each model."""
    shares, penalty = weights / weights.sum(), _PENALTY / len(truth)
    on_truth = logarithms[:, np.arange(len(truth)), truth.astype(np.intp)] @ shares

    def loss_and_slopes(says: Floats) -> tuple[float, Floats]:
        scores = np.tensordot(says, logarithms, 1)
        highest = scores.max(axis=1)
        odds = np.exp(scores - highest[:, None])  # SciPy's logsumexp takes longer than all the rest
        sums = odds.sum(axis=1)
        totals = highest + np.log(sums)
        expected = np.tensordot(logarithms, odds * (shares / sums)[:, None], 2)
        return totals @ shares - says @ on_truth + penalty * says @ says, expected - on_truth + 2 * penalty * says

    def solve(allowed: Floats) -> Floats:
        bounds = [(0, _MOST_SAY * each) for each in allowed]
        return np.asarray(minimize(loss_and_slopes, allowed / allowed.sum(), jac=True, bounds=bounds).x)

    says = solve(np.ones(len(logarithms)))
    says = solve((says >= min(_LEAST_SAY, says.max())).astype(np.float64))
    return says.round(3)
