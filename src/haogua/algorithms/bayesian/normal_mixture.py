"""Mixtures of normal distributions, which every posterior predictive distribution here is."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from haogua.algorithms.arrays import Floats


class NormalMixture(NamedTuple):
    """A mixture for each row. `means` and `variances` are (rows, components), and `sigmas` has each component's σ."""

    weights: Floats
    means: Floats
    variances: Floats
    sigmas: Floats

    def predictive(self, extra_variance: Floats) -> "NormalMixture":
        """The predictive distribution of a new observation, given that this is the posterior of its expected value."""
        return self._replace(variances=self.variances + self.sigmas**2 + extra_variance[:, None])

    def interval(self, level: float) -> Floats:
        return np.column_stack([self._quantile((1 - level) / 2), self._quantile((1 + level) / 2)])

    def density(self, row: int, values: Floats) -> Floats:
        deviations, variances = values[:, None] - self.means[row], self.variances[row]
        densities = np.exp(-(deviations**2) / (2 * variances)) / np.sqrt(2 * np.pi * variances)
        return np.asarray(densities @ self.weights)

    def _quantile(self, share: float) -> Floats:
        """Newton's method, with bisection whenever a step would leave the bracket."""
        deviations = np.sqrt(self.variances) + np.finfo(float).tiny
        each = self.means + ndtri(share) * deviations
        low, high, guess = each.min(axis=1), each.max(axis=1), each @ self.weights
        for _ in range(100):
            standardised = np.clip((guess[:, None] - self.means) / deviations, -30, 30)
            excess = ndtr(standardised) @ self.weights - share
            is_found = (np.abs(excess) < 1e-12) | (high - low <= 1e-15 * np.abs(guess) + 1e-300)
            if is_found.all():
                break
            low, high = np.where(excess < 0, guess, low), np.where(excess < 0, high, guess)
            slope = (np.exp(-(standardised**2) / 2) / deviations) @ self.weights / np.sqrt(2 * np.pi)
            newton = guess - excess / (slope + np.finfo(float).tiny)
            guess = np.where(is_found, guess, np.where((low < newton) & (newton < high), newton, (low + high) / 2))
        return np.asarray(guess)
