"""Firth's (1993) logistic regression, with the tests and intervals of Heinze and Schemper (2002).

It maximises log L + ½ log det I, which is finite under separation. Tests are penalised likelihood-ratio tests, and
intervals come from the profile of the same function, since it is far from quadratic where it matters.
"""

import math
from collections import deque
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, null_space
from scipy.optimize import brentq
from scipy.special import expit, log_expit, ndtri

from haogua.algorithms.arrays import Floats
from haogua.algorithms.linear.solvers import damped, quasi_newton_step
from haogua.algorithms.regress.likelihoods import gram
from haogua.algorithms.regress.newton import NotConvergedError, ascend

_MAX_STEPS = 1000
_MEMORY = 10
_MAX_MOVE = 5.0  # in a row's log odds
_SETTLED, _ROUNDING = 1e-18, 1e-12
_DAMPING = 1e-14


@dataclass(frozen=True)
class Firth:
    X: Floats
    y: Floats
    weights: Floats

    @cached_property
    def params(self) -> Floats:
        width = self.X.shape[1]
        return self._maximise(np.zeros(width), np.eye(width))

    def statistic(self, contrasts: Floats) -> float:
        """The χ² for the hypothesis that each row of `contrasts`, times the parameters, is 0."""
        return self._deviance(self._maximise(np.zeros_like(self.params), _free_directions(contrasts)))

    def interval(self, contrast: Floats, covariance: Floats, level: float) -> tuple[float, float]:
        """The values of `contrast @ params` that the test accepts."""
        error, free = math.sqrt(contrast @ covariance @ contrast), _free_directions(contrast[None])
        along, critical = covariance @ contrast / error, float(ndtri((1 + level) / 2))
        solved = {0.0: self.params}

        def excess(distance: float) -> float:
            """Nearly linear in the `distance` from the estimate, which is in standard errors."""
            if distance not in solved:
                nearest = min(solved, key=lambda known: abs(known - distance))
                solved[distance] = self._maximise(solved[nearest] + (distance - nearest) * along, free)
            return math.sqrt(self._deviance(solved[distance])) - critical

        def end(side: float) -> float:
            inner, outer = 0.0, side * critical / 2
            while excess(outer) < 0:
                inner, outer = outer, outer + side * max(critical, abs(outer)) / 2
            return float(contrast @ self.params + error * brentq(excess, inner, outer, xtol=1e-9))

        return end(-1), end(1)

    def _deviance(self, params: Floats) -> float:
        return max(2 * (self._penalised(self.params) - self._penalised(params)), 0)

    def _penalised(self, params: Floats) -> float:
        log_odds = self.X @ params
        information = gram(self.X, self.weights * expit(log_odds) * expit(-log_odds))
        return float(self.weights @ log_expit((2 * self.y - 1) * log_odds) + np.linalg.slogdet(information)[1] / 2)

    def _maximise(self, params: Floats, free: Floats) -> Floats:
        """L-BFGS along the `free` directions, from the curvature that the penalty would have with fixed leverages.

        It then acts as h/2 more rows of each class, for a row of leverage h.
        """
        value, memory, last = self._penalised(params), deque[tuple[Floats, Floats]](maxlen=_MEMORY), None
        for _ in range(_MAX_STEPS):
            log_odds = self.X @ params
            proba, variances = expit(log_odds), expit(log_odds) * expit(-log_odds)
            inverse = np.linalg.inv(damped(gram(self.X, self.weights * variances), _DAMPING))
            leverages = self.weights * variances * np.einsum("ij,ij->i", self.X @ inverse, self.X)
            gradient = (self.weights * (self.y - proba) + leverages * (0.5 - proba)) @ self.X @ free
            if last is not None and (moved := (params - last[0]) @ free) @ (fall := last[1] - gradient) > 0:
                memory.append((moved, fall))
            curvature = free.T @ gram(self.X, (self.weights + leverages) * variances) @ free
            step = quasi_newton_step(-gradient, memory, cho_factor(damped(curvature, _DAMPING)))
            gain, step, last = gradient @ step, free @ step, (params, gradient)
            # A longer step could reach the flat tails. Rows that are far out in them may move further.
            step /= (np.abs(self.X @ step) / np.maximum(_MAX_MOVE, np.abs(log_odds) / 2)).max(initial=1)
            before, (params, value) = value, ascend(self._penalised, params, value, step)
            if gain < _SETTLED or (value <= before and gain < _ROUNDING * (1 + abs(value))):
                return params
        raise NotConvergedError


def _free_directions(contrasts: Floats) -> Floats:
    return np.asarray(null_space(contrasts / np.linalg.norm(contrasts, axis=1, keepdims=True)), np.float64)
