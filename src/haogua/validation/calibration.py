"""Whether what a model predicts comes true on average: a probability of 80% four times in five, a number as itself."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from haogua.validation.inspection_results import Calibration

_MOST_BANDS = 10
_ROWS_A_BAND = 25
_BY_CHANCE = 0.005


def bands(counts: NDArray[np.intp], most: int) -> NDArray[np.intp]:
    """Join ascending values, with these counts of rows, into bands of about equal size, numbered from 0.

    A value that most rows have, as 0 often is, takes one band and leaves the others to the rest.
    """
    if len(counts) <= most:
        return np.arange(len(counts))
    weights = counts.astype(np.float64)
    for _ in range(2 * most):
        weights = np.minimum(weights, weights.sum() / most)
    middles = (np.cumsum(weights) - weights / 2) / weights.sum()
    return np.unique((most * middles).astype(np.intp), return_inverse=True)[1]


def calibrate(
    predicted: NDArray[np.float64],
    actual: NDArray[np.float64],
    groups: NDArray[np.intp] | None = None,
    *,
    are_chances: bool,
) -> Calibration:
    """Band the rows by their prediction, and test the bands' gaps together, after Hosmer and Lemeshow.

    Rows of one of the `groups` may err together.
    """
    _, ranks, counts = np.unique(predicted, return_inverse=True, return_counts=True)
    band = bands(counts, min(max(len(predicted) // _ROWS_A_BAND, 2), _MOST_BANDS))[ranks]
    rows = np.bincount(band)
    said, true = (np.bincount(band, values) / rows for values in (predicted, actual))
    misses = actual - predicted
    squares = np.bincount(band, np.square(misses))
    # One more than the binomial variance, so that a single surprise among near-certainties is not a verdict.
    variances = np.bincount(band, predicted * (1 - predicted)) + 1 if are_chances else squares
    if groups is not None:
        together = [np.square(np.bincount(groups[band == own], misses[band == own])).sum() for own in range(len(rows))]
        variances = variances * np.divide(together, squares, np.ones(len(rows)), where=together > squares)
    statistic = np.divide(np.square(rows * (true - said)), variances, np.zeros(len(rows)), where=variances > 0).sum()
    return Calibration(rows, said, true, bool(chdtrc(len(rows), statistic) < _BY_CHANCE))
