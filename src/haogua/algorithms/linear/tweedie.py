"""The Tweedie distributions, whose variance is φ μ^power, with a link from the mean μ to a linear score.

Power 0 is the normal, 1 the Poisson, 2 the gamma and 3 the inverse Gaussian. Between 1 and 2 are the compound
Poisson-gamma distributions, which are continuous but for a mass at 0.
"""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy.special import gammaln, xlogy

from haogua.algorithms.arrays import Floats

Link: TypeAlias = Literal["log", "identity"]


class Derivatives(NamedTuple):
    """Those of half of each row's unit deviance, with respect to its score."""

    gradients: Floats
    observed: Floats
    """The second derivative, which may be negative."""
    expected: Floats
    """Its expectation, the Fisher information, which never is."""


@dataclass(frozen=True)
class Tweedie:
    power: float
    link: Link

    def accepts(self, y: Floats) -> bool:
        """Whether the distribution can give these targets."""
        return self.power <= 0 or bool(y.min() >= 0 if self.power < 2 else y.min() > 0)

    @property
    def needs_positive_mean(self) -> bool:
        return self.power != 0 or self.link == "log"

    def means(self, scores: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(scores) if self.link == "log" else scores

    def deviances(self, y: Floats, means: Floats) -> Floats:
        """The unit deviances. They aren't finite for a mean that the distribution can't have."""
        power = self.power
        with np.errstate(all="ignore"):
            if power == 0:
                return (y - means) ** 2
            ratios = y / means
            if power == 1:
                halves = y * np.log(ratios + (y == 0)) + means - y
            elif power == 2:
                halves = ratios - 1 - np.log(ratios)
            else:
                halves = np.maximum(ratios, 0) ** (2 - power) / ((1 - power) * (2 - power)) - ratios / (1 - power)
                halves = (halves + 1 / (2 - power)) * means ** (2 - power)
            return np.where(means > 0, 2 * halves, np.inf)

    def derivatives(self, y: Floats, means: Floats) -> Derivatives:
        power, residuals = self.power, means - y
        if self.link == "log":
            factors = 1.0 if power == 1 else means ** (1 - power)
            gradients, expected = factors * residuals, factors * means
            return Derivatives(gradients, expected if power == 1 else expected + (1 - power) * gradients, expected)
        expected = means**-power
        gradients = expected * residuals
        return Derivatives(gradients, expected - power * gradients / means if power else expected, expected)

    def pearson_squares(self, y: Floats, means: Floats) -> Floats:
        squares: Floats = ((y - means) / means ** (self.power / 2)) ** 2
        return squares

    def log_densities(self, y: Floats, means: Floats, dispersion: float) -> Floats:
        """Those of the normal, the Poisson and the gamma distribution. NaN for any other."""
        if self.power == 0 and dispersion > 0:
            return -(self.deviances(y, means) / dispersion + math.log(2 * math.pi * dispersion)) / 2
        if self.power == 1 and dispersion == 1:
            return np.asarray(xlogy(y, means) - means - gammaln(y + 1))
        if self.power == 2 and dispersion > 0:
            shape, scaled = 1 / dispersion, y / means / dispersion
            return np.asarray(shape * np.log(scaled) - scaled - np.log(y) - gammaln(shape))
        return np.full(len(y), np.nan)
