"""Naive Bayes: P(class | row) ∝ P(class) · Π P(cell | class), as in Li Hang, 统计学习方法, chapter 4.

A category's likelihood is a relative frequency with additive (Laplace) smoothing, and a number's a Gaussian density.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, Matrix, require, require_finite
from haogua.algorithms.data.softmax import probabilities
from haogua.algorithms.naive_bayes.counts import ClassStats, is_known
from haogua.algorithms.runtime.threads import blocks

_CELLS_PER_BLOCK = 100_000
# The largest z-score, whose square can be summed without overflow.
_MAX_Z = 1e100
# Where 0 has a larger z-score, taking its square away again would lose too many digits.
_MAX_Z_OF_ZERO = 1e3


class Fractions(NamedTuple):
    """Probabilities as unreduced fractions, so that a reader can see the counts in them."""

    numerators: Floats
    denominators: Floats

    @property
    def values(self) -> Floats:
        return self.numerators / self.denominators


class GaussianParams(NamedTuple):
    """Arrays of shape (classes, features). A feature that isn't `used` is a category, or is constant."""

    means: Floats
    deviations: Floats
    used: Flags


@dataclass(frozen=True)
class NaiveBayesFit:
    stats: ClassStats = field(metadata={"stored_as": "tallies"})
    alpha: float
    ddof: int
    min_variance: float = field(metadata={"stored_as": "least_variance"})
    """The floor on a class's variance, as a share of the column's variance over all classes."""
    costs: Floats | None = None
    """The cost matrix, of shape (true classes, decisions)."""

    @cached_property
    def prior(self) -> Fractions:
        """The smoothed class prior. A class with no weight keeps a prior of 0."""
        numerators = np.where(self.stats.classes > 0, self.stats.classes + self.alpha, 0.0)
        return Fractions(numerators, np.full(len(numerators), numerators.sum()))

    @cached_property
    def categories(self) -> dict[int, Fractions]:
        """P(level | class) for each categorical feature, of shape (classes, levels). NaN for a level without rows."""
        tables = {}
        for feature in np.flatnonzero(self.stats.level_counts).tolist():
            counts = self.stats.with_blanks(feature)
            numerators = np.where(counts.any(axis=0), counts + self.alpha, np.nan)
            # A class whose cells of this feature are all missing gets a uniform distribution.
            numerators += np.nansum(numerators, axis=1, keepdims=True) == 0
            totals = np.nansum(numerators, axis=1, keepdims=True)
            tables[feature] = Fractions(numerators, np.broadcast_to(totals, numerators.shape))
        return tables

    @cached_property
    def gaussians(self) -> GaussianParams:
        """A class with too few cells for a mean or a variance of its own takes the whole column's."""
        present, means, squares = self.stats.present, self.stats.means, self.stats.squares
        total = np.where(present.any(axis=0), present.sum(axis=0), 1.0)
        start = means[present.argmax(axis=0), np.arange(len(total))]
        mean = start + (present * (means - start)).sum(axis=0) / total
        variance = (squares + present * (means - mean) ** 2).sum(axis=0) / total
        has_own = present > 1 + 1e-9
        own = np.where(has_own, squares / np.where(has_own, present - self.ddof, 1.0), variance)
        deviations = np.sqrt(np.maximum(own, self.min_variance * variance))
        return GaussianParams(np.where(present > 0, means, mean), deviations, (deviations > 0).all(axis=0))

    def check(self, level_counts: Integers, n_classes: int) -> None:
        self.stats.check(level_counts, n_classes)
        require(0 <= self.alpha <= 1e100 and self.ddof in (0, 1) and 0 < self.min_variance <= 1, "smoothing")
        if self.costs is not None:
            require_finite(self.costs, (n_classes, n_classes), "costs")


def log_likelihoods(model: NaiveBayesFit, feature: int, cells: Floats) -> Floats:
    """The log-likelihoods ln P(cell | class), of shape (classes, rows). NaN for a cell that is skipped."""
    if feature in model.categories:
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = np.log(model.categories[feature].values)
        codes = model.stats.codes_of(feature, cells)
        known = is_known(codes, logs.shape[1])
        return np.where(known, logs[:, np.where(known, codes, 0).astype(np.intp)], np.nan)
    if not model.gaussians.used[feature]:
        return np.full((len(model.stats.classes), len(cells)), np.nan)
    mean, deviation = model.gaussians.means[:, feature, None], model.gaussians.deviations[:, feature, None]
    with np.errstate(over="ignore"):
        z = np.minimum(np.abs(cells - mean) / deviation, _MAX_Z)
    densities: Floats = -0.5 * z**2 - np.log(deviation * math.sqrt(2 * math.pi))
    return densities


def posterior(model: NaiveBayesFit, values: Matrix) -> Floats:
    """Class probabilities. If every class has a factor of 0, those with the fewest are compared on their others."""
    prior = model.prior.values[:, None]
    proba = np.empty((len(values), len(prior)))
    for block in blocks(len(values), max(1, _CELLS_PER_BLOCK // len(prior))):
        logs = np.repeat(np.log(np.where(prior > 0, prior, 1.0)), block.stop - block.start, axis=1)
        zeros = np.repeat(np.where(prior > 0, 0.0, np.inf), logs.shape[1], axis=1)
        for feature, cells in enumerate(values[block].T):
            factors = log_likelihoods(model, feature, cells.astype(np.float64))
            logs += np.where(np.isfinite(factors), factors, 0.0)
            if model.alpha == 0:
                zeros += factors == -np.inf
        proba[block] = probabilities(np.where(zeros == zeros.min(axis=0), logs, -np.inf).T)
    return proba


def sparse_posterior(model: NaiveBayesFit, csr: Any) -> Floats:
    """`posterior` for a CSR matrix of numbers: the log density of a row of zeros, corrected at each stored cell."""
    (means, deviations, used), (n_rows, _) = model.gaussians, csr.shape
    is_far = used & (np.abs(means) > _MAX_Z_OF_ZERO * deviations).any(axis=0)
    is_near = used & ~is_far
    near, far = csr if is_near.all() else csr[:, is_near], csr[:, is_far].tocsc()
    rows = np.repeat(np.arange(n_rows), np.diff(near.indptr))
    with np.errstate(divide="ignore", over="ignore"):
        logs = np.repeat(np.log(model.prior.values)[:, None], n_rows, axis=1)
        for own, mean, deviation in zip(logs, means[:, is_near], deviations[:, is_near], strict=True):
            of_zero = -mean / deviation
            steps = np.clip(near.data / deviation[near.indices], -_MAX_Z, _MAX_Z)
            own -= (of_zero**2 / 2 + np.log(deviation)).sum()
            own -= np.bincount(rows, steps * (steps / 2 + of_zero[near.indices]), n_rows)
    for place, feature in enumerate(np.flatnonzero(is_far).tolist()):
        logs += log_likelihoods(model, feature, far[:, [place]].toarray()[:, 0])
    return probabilities(logs.T)


def expected_costs(proba: Floats, costs: Floats) -> Floats:
    """The conditional risk, or expected cost, of each decision (Zhou Zhihua, 机器学习, 7.1)."""
    risks: Floats = np.einsum("rt,td->rd", proba, costs)
    return risks
