"""The log-likelihood of each family, with its scores and observed information. All are concave.

A row's *margins* are the linear functions of the parameters that its likelihood depends on, signed so that separation
sends them to +∞. One that has gone far enough to say nothing more about the parameters is *saturated*.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import expit, gammaln, log_expit, log_softmax, logit, logsumexp, softmax

from haogua.algorithms.arrays import Flags, Floats, Integers

# Odds of 10⁹ to 1. The estimates of the other terms are then at their limits, to about as many digits.
_SATURATED = 21.0


def gram(matrix: Floats, weights: Floats | Flags) -> Floats:
    return np.asarray((matrix.T * weights) @ matrix)


@dataclass(frozen=True)
class Likelihood(ABC):
    """The first column of `X` is the intercept's. `y` holds numbers, or the codes of classes that all occur."""

    X: Floats
    y: Floats
    weights: Floats
    offset: Floats

    @abstractmethod
    def start(self) -> Floats:
        """The maximum of the model without columns."""

    @abstractmethod
    def by_row(self, params: Floats) -> Floats: ...

    @abstractmethod
    def scores(self, params: Floats) -> Floats:
        """Each row's gradient, without its weight."""

    @abstractmethod
    def information(self, params: Floats) -> Floats: ...

    @abstractmethod
    def fitted(self, params: Floats) -> Floats:
        """Each row's mean, or its probability of each class."""

    @abstractmethod
    def margins(self, params: Floats) -> Floats: ...

    def total(self, params: Floats) -> float:
        with np.errstate(all="ignore"):  # a trial step may overflow, and is then refused
            return float(self.weights @ self.by_row(params))

    def saturated(self, params: Floats) -> Flags:
        return self.margins(params) > _SATURATED

    def margin_gram(self, chosen: Flags) -> Floats:
        """The Gram matrix of the chosen margins' gradients. Its null space holds the directions that leave them be."""
        return gram(self.X, chosen)

    @cached_property
    def codes(self) -> Integers:
        return self.y.astype(np.int64)

    @cached_property
    def class_totals(self) -> Floats:
        return np.bincount(self.codes, self.weights).astype(np.float64)


class Gaussian(Likelihood):
    """Least squares, with the variance taken as 1."""

    def start(self) -> Floats:
        return np.append(np.average(self.y, weights=self.weights), np.zeros(self.X.shape[1] - 1))

    def by_row(self, params: Floats) -> Floats:
        return -((self.y - self.fitted(params)) ** 2) / 2

    def scores(self, params: Floats) -> Floats:
        return self.X * (self.y - self.fitted(params))[:, None]

    def information(self, params: Floats) -> Floats:
        return gram(self.X, self.weights)

    def fitted(self, params: Floats) -> Floats:
        return np.asarray(self.X @ params)

    def margins(self, params: Floats) -> Floats:
        return np.asarray(self.fitted(params) / np.abs(self.y).max())

    def saturated(self, params: Floats) -> Flags:
        return np.zeros(len(self.y), bool)


class Poisson(Likelihood):
    def start(self) -> Floats:
        intercept = np.log(self.weights @ self.y) - logsumexp(self.offset, b=self.weights)
        return np.append(intercept, np.zeros(self.X.shape[1] - 1))

    def by_row(self, params: Floats) -> Floats:
        log_means = -self.margins(params)
        return np.asarray(self.y * log_means - np.exp(log_means) - gammaln(self.y + 1))

    def scores(self, params: Floats) -> Floats:
        return self.X * (self.y - self.fitted(params))[:, None]

    def information(self, params: Floats) -> Floats:
        return gram(self.X, self.weights * self.fitted(params))

    def fitted(self, params: Floats) -> Floats:
        return np.exp(-self.margins(params))

    def margins(self, params: Floats) -> Floats:
        return np.asarray(-(self.X @ params) - self.offset)

    def saturated(self, params: Floats) -> Flags:
        return np.asarray(super().saturated(params) & (self.y == 0))


class Multinomial(Likelihood):
    """An equation for each class after the first, which scores 0. With two classes it is logistic regression."""

    def start(self) -> Floats:
        params = np.zeros((len(self.class_totals) - 1, self.X.shape[1]))
        params[:, 0] = np.log(self.class_totals[1:] / self.class_totals[0])
        return params.ravel()

    def by_row(self, params: Floats) -> Floats:
        return np.asarray(log_softmax(self._predictors(params), axis=0)[self.codes, np.arange(len(self.y))])

    def scores(self, params: Floats) -> Floats:
        residuals = (self._is_class - self.fitted(params))[:, 1:]
        return (residuals[:, :, None] * self.X[:, None, :]).reshape(len(self.y), -1)

    def information(self, params: Floats) -> Floats:
        proba = self.fitted(params).T
        return self._blocks({(j, k): self.weights * proba[j] * ((j == k) - proba[k]) for j, k in self._pairs})

    def fitted(self, params: Floats) -> Floats:
        return np.asarray(softmax(self._predictors(params), axis=0).T)

    def margins(self, params: Floats) -> Floats:
        """The log odds of a row's own class against each class."""
        predictors = self._predictors(params)
        return np.asarray(predictors[self.codes, np.arange(len(self.y))] - predictors).T

    def margin_gram(self, chosen: Flags) -> Floats:
        own, other = self._is_class.T, (chosen & ~self._is_class).T * 1.0
        own_too = own * other.sum(axis=0)
        across = {(j, k): -(own[j] * other[k] + own[k] * other[j]) for j, k in self._pairs}
        return self._blocks(across | {(j, k): own_too[j] + other[j] for j, k in self._pairs if j == k})

    @cached_property
    def _is_class(self) -> Flags:
        return np.asarray(self.codes[:, None] == np.arange(len(self.class_totals)))

    @property
    def _pairs(self) -> list[tuple[int, int]]:
        return list(combinations_with_replacement(range(1, len(self.class_totals)), 2))

    def _predictors(self, params: Floats) -> Floats:
        return np.vstack([np.zeros(len(self.y)), params.reshape(-1, self.X.shape[1]) @ self.X.T])

    def _blocks(self, weights: dict[tuple[int, int], Floats]) -> Floats:
        grams, classes = {pair: gram(self.X, own) for pair, own in weights.items()}, range(1, len(self.class_totals))
        return np.block([[grams[min(j, k), max(j, k)] for k in classes] for j in classes])


class Ordinal(Likelihood):
    """Proportional odds (McCullagh, 1980): logit P(y ≤ k) = threshold k − x · β. The thresholds come first."""

    def start(self) -> Floats:
        shares = np.cumsum(self.class_totals)[:-1] / self.class_totals.sum()
        return np.append(logit(shares), np.zeros(self.X.shape[1] - 1))

    def by_row(self, params: Floats) -> Floats:
        upper, lower = self._bounds(params)
        return np.asarray(log_expit(upper) + log_expit(-lower) + np.log(-np.expm1(lower - upper)))

    def scores(self, params: Floats) -> Floats:
        (upper, lower), (of_upper, of_lower) = self._bounds(params), self._gradients
        near = 1 / np.expm1(np.minimum(upper - lower, 700))
        return np.asarray(of_upper * (expit(-upper) + near)[:, None] - of_lower * (expit(lower) + near)[:, None])

    def information(self, params: Floats) -> Floats:
        (upper, lower), (of_upper, of_lower) = self._bounds(params), self._gradients
        near = 1 / np.expm1(np.minimum(upper - lower, 700))
        return (
            gram(of_upper, self.weights * expit(upper) * expit(-upper))
            + gram(of_lower, self.weights * expit(lower) * expit(-lower))
            + gram(of_upper - of_lower, self.weights * near * (1 + near))
        )

    def fitted(self, params: Floats) -> Floats:
        thresholds, predictor = self._split(params)
        return np.diff(expit(thresholds - predictor[:, None]), axis=1)

    def margins(self, params: Floats) -> Floats:
        upper, lower = self._bounds(params)
        return np.asarray(np.minimum(np.column_stack([upper, -lower]), 1e300))

    def margin_gram(self, chosen: Flags) -> Floats:
        return gram(self._gradients[0], chosen[:, 0]) + gram(self._gradients[1], chosen[:, 1])

    def _split(self, params: Floats) -> tuple[Floats, Floats]:
        count = len(self.class_totals) - 1
        return np.r_[-np.inf, params[:count], np.inf], self.X[:, 1:] @ params[count:]

    def _bounds(self, params: Floats) -> tuple[Floats, Floats]:
        thresholds, predictor = self._split(params)
        return thresholds[self.codes + 1] - predictor, thresholds[self.codes] - predictor

    @cached_property
    def _gradients(self) -> tuple[Floats, Floats]:
        """Those of each row's upper and lower bound."""
        steps = np.arange(len(self.class_totals) - 1)
        upper, lower = (np.column_stack([self.codes[:, None] == steps + shift, -self.X[:, 1:]]) for shift in (0, 1))
        return upper, lower
