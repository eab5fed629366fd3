"""Naive Bayes: P(class | row) ∝ P(class) · Π P(cell | class), as in Li Hang, 统计学习方法, chapter 4.

A category's factor is a smoothed share of counts, and a number's is a normal density.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, Matrix, require, require_finite
from haogua.algorithms.data.softmax import probabilities
from haogua.algorithms.naive_bayes.counts import Tallies, is_known
from haogua.algorithms.runtime.threads import blocks

_CELLS_A_BLOCK = 100_000
# In standard deviations. Its square can be summed without overflow.
_FARTHEST = 1e100


class Fractions(NamedTuple):
    """Unreduced, so that a reader can see the counts in them."""

    above: Floats
    below: Floats

    @property
    def values(self) -> Floats:
        return self.above / self.below


class Bells(NamedTuple):
    """Classes by features. A feature that isn't `used` is a category, or never varied."""

    means: Floats
    deviations: Floats
    used: Flags


@dataclass(frozen=True)
class Bayes:
    tallies: Tallies
    alpha: float
    ddof: int
    least_variance: float
    """As a share of the column's variance over all classes."""
    costs: Floats | None = None
    """True classes by decisions."""

    @cached_property
    def prior(self) -> Fractions:
        """A class whose rows all have no weight isn't smoothed into being."""
        above = np.where(self.tallies.classes > 0, self.tallies.classes + self.alpha, 0.0)
        return Fractions(above, np.full(len(above), above.sum()))

    @cached_property
    def categories(self) -> dict[int, Fractions]:
        """By feature, classes by levels. A level that no row had is NaN."""
        tables = {}
        for feature in np.flatnonzero(self.tallies.level_counts).tolist():
            counts = self.tallies.with_blanks(feature)
            above = np.where(counts.any(axis=0), counts + self.alpha, np.nan)
            # A class that has none of these cells finds every level as likely as any other.
            above += np.nansum(above, axis=1, keepdims=True) == 0
            tables[feature] = Fractions(above, np.broadcast_to(np.nansum(above, axis=1, keepdims=True), above.shape))
        return tables

    @cached_property
    def bells(self) -> Bells:
        """A class with too few cells for a mean or a variance of its own takes the whole column's."""
        present, means, squares = self.tallies.present, self.tallies.means, self.tallies.squares
        total = np.where(present.any(axis=0), present.sum(axis=0), 1.0)
        start = means[present.argmax(axis=0), np.arange(len(total))]
        mean = start + (present * (means - start)).sum(axis=0) / total
        variance = (squares + present * (means - mean) ** 2).sum(axis=0) / total
        has_own = present > 1 + 1e-9
        own = np.where(has_own, squares / np.where(has_own, present - self.ddof, 1.0), variance)
        deviations = np.sqrt(np.maximum(own, self.least_variance * variance))
        return Bells(np.where(present > 0, means, mean), deviations, (deviations > 0).all(axis=0))

    def check(self, level_counts: Integers, n_classes: int) -> None:
        self.tallies.check(level_counts, n_classes)
        require(0 <= self.alpha <= 1e100 and self.ddof in (0, 1) and 0 < self.least_variance <= 1, "smoothing")
        if self.costs is not None:
            require_finite(self.costs, (n_classes, n_classes), "costs")


def log_factors(model: Bayes, feature: int, cells: Floats) -> Floats:
    """Classes by rows: ln P(cell | class), and NaN for a cell that is skipped."""
    if feature in model.categories:
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = np.log(model.categories[feature].values)
        codes = model.tallies.codes_of(feature, cells)
        known = is_known(codes, logs.shape[1])
        return np.where(known, logs[:, np.where(known, codes, 0).astype(np.intp)], np.nan)
    if not model.bells.used[feature]:
        return np.full((len(model.tallies.classes), len(cells)), np.nan)
    mean, deviation = model.bells.means[:, feature, None], model.bells.deviations[:, feature, None]
    with np.errstate(over="ignore"):
        away = np.minimum(np.abs(cells - mean) / deviation, _FARTHEST)
    densities: Floats = -0.5 * away**2 - np.log(deviation * math.sqrt(2 * math.pi))
    return densities


def posterior(model: Bayes, values: Matrix) -> Floats:
    """Rows by classes. Where every class has a factor of 0, those with the fewest stay in, judged by the rest."""
    prior = model.prior.values[:, None]
    chances = np.empty((len(values), len(prior)))
    for block in blocks(len(values), max(1, _CELLS_A_BLOCK // len(prior))):
        logs = np.repeat(np.log(np.where(prior > 0, prior, 1.0)), block.stop - block.start, axis=1)
        zeros = np.repeat(np.where(prior > 0, 0.0, np.inf), logs.shape[1], axis=1)
        for feature, cells in enumerate(values[block].T):
            factors = log_factors(model, feature, cells.astype(np.float64))
            logs += np.where(np.isfinite(factors), factors, 0.0)
            if model.alpha == 0:
                zeros += factors == -np.inf
        chances[block] = probabilities(np.where(zeros == zeros.min(axis=0), logs, -np.inf).T)
    return chances


def expected_costs(chances: Floats, costs: Floats) -> Floats:
    """The risk of each decision (Zhou Zhihua, 机器学习, 7.1)."""
    risks: Floats = np.einsum("rt,td->rd", chances, costs)
    return risks
