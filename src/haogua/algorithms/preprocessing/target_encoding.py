"""Target encoding: a category's levels as the shrunken means of the target (Micci-Barreca, 2001)."""

from dataclasses import dataclass

import numpy as np

from haogua.algorithms.arrays import Floats, Integers

# Levels that seem not to differ at all still get a hundredth of the variance within them.
_MIN_VARIANCE_RATIO = 0.01


@dataclass(frozen=True)
class LevelStatistic:
    """A number for each level of a feature, and last for a missing or unseen one."""

    feature: int
    output: int | None
    """The class whose share it is, or 0 for the mean of a number. None for the level's weight in the training rows."""
    values: Floats

    def of(self, codes: Floats) -> Floats:
        return self.values[level_positions(codes, len(self.values) - 1)]


def level_positions(codes: Floats, n_levels: int) -> Integers:
    return np.where(np.isnan(codes), n_levels, codes).astype(np.int64)


def shrunken_means(levels: Integers, y: Floats, weights: Floats, size: int) -> Floats:
    """Each level's mean, shrunk towards the overall mean by the variances of a one-way random-effects ANOVA."""
    total, mean = weights.sum(), np.average(y, weights=weights)
    unit = np.abs(y - mean).max() or 1.0
    errors = (y - mean) / unit
    counts, sums = np.bincount(levels, weights, size), np.bincount(levels, weights * errors, size)
    seen = counts > 0
    between, n_seen = np.sum(sums[seen] ** 2 / counts[seen]), seen.sum()
    within = max(np.sum(weights * errors**2) - between, 0) / max(total - n_seen, 1)
    spread = (between - (n_seen - 1) * within) / max(total - np.sum(counts**2) / total, 1)
    prior_weight = within / max(spread, _MIN_VARIANCE_RATIO * within) if within else 1.0
    return np.asarray(mean + unit * sums / (counts + prior_weight))


def cross_fitted_means(levels: Integers, y: Floats, weights: Floats, size: int, folds: Integers) -> Floats:
    """Each row's `shrunken_means` from the other folds, so that its own target doesn't leak into it."""
    means = np.full(len(y), np.nan)
    for fold in np.unique(folds):
        if (others := folds != fold).any():
            means[~others] = shrunken_means(levels[others], y[others], weights[others], size)[levels[~others]]
    return means
