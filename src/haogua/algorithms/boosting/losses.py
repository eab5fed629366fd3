"""The losses that boosting can descend, with their first and second derivatives in the raw score."""

import math
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats
from haogua.algorithms.runtime.elementary import exp, log1p_of_fraction
from haogua.algorithms.runtime.jit import inline, inner

LOGISTIC, SOFTMAX, SQUARED, ABSOLUTE, HUBER, QUANTILE, POISSON = range(7)
LOSS_NAMES = ("logistic", "softmax", "squared_error", "absolute_error", "huber", "quantile", "poisson")

# Keeps the starting score finite for a class whose rows all have no weight.
_LEAST_SHARE = 1e-12


class Loss(NamedTuple):
    """`quantile` is the one to predict, or for Huber's loss the share of residuals that count as squares."""

    code: int
    n_scores: int = 1
    quantile: float = 0.5

    @property
    def has_curvature(self) -> bool:
        """Whether a Newton step gives a good leaf value. Otherwise a quantile of the leaf's residuals does."""
        return self.code not in (ABSOLUTE, HUBER, QUANTILE)


def starting_scores(loss: Loss, totals: Floats) -> Floats:
    """The raw scores of the best model that ignores the features, from the classes' weights or the target's mean."""
    if loss.code in (LOGISTIC, SOFTMAX):
        logs: Floats = np.log(np.maximum(totals / totals.sum(), _LEAST_SHARE))
        return logs[1:] - logs[:1] if loss.code == LOGISTIC else logs - float(logs.mean())
    return np.log(np.maximum(totals, _LEAST_SHARE)) if loss.code == POISSON else totals


@inner
def differentiate(
    loss: Loss, delta: float, y: Floats, scores: Floats, gradients: Floats, hessians: Floats, losses: Floats
) -> None:
    """Fill in each row's derivatives and loss, for a loss with one score a row.

    Within `delta` of the target, the gradient of a loss without curvature falls in a line to 0. The loss recorded for
    Huber is the absolute error, because its delta changes from round to round.
    """
    if loss.code == LOGISTIC:
        # In three short loops, so that the processor can overlap the long chains of multiplications in each.
        for row in range(len(y)):
            hessians[row] = exp(-abs(scores[row]))
        for row in range(len(y)):
            losses[row] = log1p_of_fraction(hessians[row]) + max(scores[row], 0.0) - y[row] * scores[row]
        for row in range(len(y)):
            score, odds = scores[row], hessians[row]
            likelier = 1.0 / (1.0 + odds)
            gradients[row] = (likelier if score >= 0 else odds * likelier) - y[row]
            hessians[row] = odds * likelier * likelier
    elif loss.code == POISSON:
        for row in range(len(y)):
            mean = exp(scores[row])
            gradients[row] = mean - y[row]
            hessians[row] = mean
            losses[row] = 2.0 * (mean - y[row] + (y[row] * (math.log(y[row]) - scores[row]) if y[row] > 0 else 0.0))
    else:
        above = 1.0 - loss.quantile if loss.code == QUANTILE else 1.0
        below = -loss.quantile if loss.code == QUANTILE else -1.0
        for row in range(len(y)):
            excess = scores[row] - y[row]
            slope = excess if loss.code == SQUARED else above * (excess > 0) + below * (excess < 0)
            near = min(abs(excess), delta)
            gradients[row] = slope * (near if loss.code == HUBER else near / delta if near < delta else 1.0)
            hessians[row] = 1.0
            losses[row] = slope * excess


@inner
def softmax_terms(y: Floats, scores: Floats, start: int, odds: Floats, all_odds: Floats, losses: Floats) -> None:
    """For the rows of classes-by-rows scores from `start` on: each class's odds, their sum, and the loss."""
    highest = losses
    for row in range(len(y)):
        highest[row], all_odds[row] = -np.inf, 0.0
    for label in range(len(scores)):
        own = scores[label][start:]
        for row in range(len(y)):
            highest[row] = max(highest[row], own[row])
    for label in range(len(scores)):
        own, own_odds = scores[label][start:], odds[label]
        for row in range(len(y)):
            own_odds[row] = exp(own[row] - highest[row])
            all_odds[row] += own_odds[row]
    for row in range(len(y)):
        losses[row] = highest[row] + math.log(all_odds[row]) - scores[int(y[row]), start + row]


@inline
def differentiate_softmax(
    y: Floats, label: int, odds: Floats, all_odds: Floats, gradients: Floats, hessians: Floats
) -> None:
    for row in range(len(y)):
        probability = odds[row] / all_odds[row]
        gradients[row] = probability - (y[row] == label)
        hessians[row] = probability * (1.0 - probability)
