"""Calibration curves (reliability diagrams) for probabilities and for regression, and a test of calibration."""

import numpy as np
from scipy.special import chdtrc

from haogua.algorithms.arrays import Floats, Integers
from haogua.validation.inspection_results import Calibration

_MAX_BINS = 10
_ROWS_PER_BIN = 25
_SIGNIFICANCE = 0.005


def bands(counts: Integers, max_bins: int) -> Integers:
    """Merge ascending values, which have these row counts, into bins of about equal size, numbered from 0.

    A value that most rows have, as 0 often is, takes one bin and leaves the others to the remaining values.
    """
    if len(counts) <= max_bins:
        return np.arange(len(counts))
    weights = counts.astype(np.float64)
    for _ in range(2 * max_bins):
        weights = np.minimum(weights, weights.sum() / max_bins)
    midpoints = (np.cumsum(weights) - weights / 2) / weights.sum()
    return np.unique((max_bins * midpoints).astype(np.intp), return_inverse=True)[1]


def calibrate(
    predicted: Floats,
    actual: Floats,
    groups: Integers | None = None,
    weights: Floats | None = None,
    *,
    are_chances: bool,
) -> Calibration:
    """Bin the rows by their prediction, and test all bins' gaps together, after Hosmer and Lemeshow (1980).

    The errors within one of the `groups` may be correlated, which inflates the variance.
    """
    _, ranks, counts = np.unique(predicted, return_inverse=True, return_counts=True)
    bins = bands(counts, min(max(len(predicted) // _ROWS_PER_BIN, 2), _MAX_BINS))[ranks]
    weights = np.ones(len(bins)) if weights is None else weights / weights.mean()
    rows, totals = np.bincount(bins), np.bincount(bins, weights)
    mean_predicted, mean_actual = (np.bincount(bins, weights * values) / totals for values in (predicted, actual))
    residuals = weights * (actual - predicted)
    squares = np.bincount(bins, np.square(residuals))
    # One row more than the binomial variance, so that one error among near-certain predictions isn't significant.
    variances = squares
    if are_chances:
        variances = np.bincount(bins, weights**2 * (predicted * (1 - predicted) + 1 / rows[bins]))
    if groups is not None:
        together = [np.square(np.bincount(groups[bins == b], residuals[bins == b])).sum() for b in range(len(rows))]
        variances = variances * np.divide(together, squares, np.ones(len(rows)), where=together > squares)
    gaps = totals * (mean_actual - mean_predicted)
    statistic = np.divide(np.square(gaps), variances, np.zeros(len(rows)), where=variances > 0).sum()
    return Calibration(rows, mean_predicted, mean_actual, bool(chdtrc(len(rows), statistic) < _SIGNIFICANCE))
