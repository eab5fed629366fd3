"""Weighted quantiles, modes and group means of a column without missing values. Weights are frequency weights."""

from typing import Any

import numpy as np

from haogua.algorithms.arrays import Floats


def linear_quantiles(numbers: Floats, weights: Floats, shares: Any) -> Floats:
    """Quantiles by linear interpolation (Hyndman and Fan's type 7), as in NumPy and Excel's QUARTILE.INC."""
    weights = weights / min(1.0, float(weights.mean()))
    if (weights == 1).all():
        ordered, below = np.sort(numbers), np.arange(1.0, len(numbers) + 1)
    else:
        order = np.argsort(numbers)
        ordered, below = numbers[order], np.cumsum(weights[order])
    ranks = np.asarray(shares, np.float64) * (below[-1] - 1)
    lower, upper = (
        ordered[np.minimum(np.searchsorted(below, np.floor(ranks) + step, "right"), len(ordered) - 1)]
        for step in (0, 1)
    )
    between = lower + (upper / 2 - lower / 2) * (ranks % 1) * 2
    # With fractional weights an extreme value may weigh less than 1, so the two ends are set explicitly.
    ends = [ranks <= 0, ranks >= below[-1] - 1]
    return np.asarray(np.select(ends, [ordered[0], ordered[-1]], between), np.float64)


def median(numbers: Floats, weights: Floats) -> float:
    return float(linear_quantiles(numbers, weights, 0.5))


def most_frequent(numbers: Floats, weights: Floats, count: int = 1) -> Floats:
    """The `count` most frequent values, by weight. Ties go to the smaller value."""
    distinct, positions = np.unique(numbers, return_inverse=True)
    return distinct[np.argsort(-np.bincount(positions, weights), kind="stable")[:count]]


def means_by_group(numbers: Floats, weights: Floats, groups: Any, n_groups: int) -> Floats:
    """The weighted mean of each group, or NaN for an empty group."""
    totals = np.bincount(groups, weights, n_groups)
    origin = numbers[0] if len(numbers) else 0.0
    sums = np.bincount(groups, weights * (numbers - origin), n_groups)
    return np.asarray(origin + np.divide(sums, totals, out=np.full(n_groups, np.nan), where=totals > 0))
