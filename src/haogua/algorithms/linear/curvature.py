"""A loss and its penalty as the solvers for wide tables see them: row by row, with no Hessian of the coefficients."""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers


class RowDerivatives(NamedTuple):
    """The loss, and its derivatives by the scores, which have the shape (rows, equations).

    A row's Hessian is `diag(curvature) - outer(curvature, shares)`. With one equation there are no `shares`.
    """

    loss: float
    gradient: Floats
    curvature: Floats
    shares: Floats | None = None

    @property
    def diagonal(self) -> Floats:
        return self.curvature if self.shares is None else self.curvature * (1 - self.shares)


class ElasticPenalty(NamedTuple):
    """Σ l1 · |β| + ½ Σ l2 · β², with an entry for each term. The first is the intercept, which may be negative."""

    l1: Floats
    l2: Floats
    positive: bool = False

    @property
    def is_smooth(self) -> bool:
        return not (self.positive or self.l1.any())

    def at(self, position: Floats) -> float:
        return float((self.l1 @ np.abs(position) + self.l2 @ np.square(position) / 2).sum())


def subgradient(gradient: Floats, position: Floats, l1: Floats, positive: bool = False) -> Floats:
    """The smallest subgradient once the L1 penalty is added. It is 0 where the KKT conditions hold."""
    at_zero = np.minimum(gradient + l1, 0) if positive else gradient - np.clip(gradient, -l1, l1)
    return np.where(position == 0, at_zero, gradient + l1 * np.sign(position))


def squared_error(y: Floats, weights: Floats, scores: Floats) -> RowDerivatives:
    residuals = scores[:, 0] - y
    gradient = weights * residuals
    return RowDerivatives(float(gradient @ residuals / 2), gradient[:, None], weights[:, None])


def log_loss(labels: Integers, weights: Floats, scores: Floats) -> RowDerivatives:
    """Two classes have one score, the log odds of the second. More have one each."""
    if scores.shape[1] == 1:
        signs = 1.0 - 2 * labels
        wrong_log_odds = signs * scores[:, 0]
        odds = np.exp(-np.abs(wrong_log_odds))
        weighted = weights / (1 + odds)
        gradient = signs * weighted * np.where(wrong_log_odds > 0, 1, odds)
        loss = weights @ (np.maximum(wrong_log_odds, 0) + np.log1p(odds))
        return RowDerivatives(float(loss), gradient[:, None], (weighted * odds / (1 + odds))[:, None])
    truth, proba = (np.arange(len(labels)), labels), scores - scores.max(axis=1, keepdims=True)
    own_scores = proba[truth]
    totals = np.exp(proba, out=proba).sum(axis=1)
    proba /= totals[:, None]
    curvature = weights[:, None] * proba
    gradient = curvature.copy()
    gradient[truth] -= weights
    return RowDerivatives(float(weights @ (np.log(totals) - own_scores)), gradient, curvature, proba)
