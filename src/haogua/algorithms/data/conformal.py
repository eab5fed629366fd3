"""Conformal prediction intervals from a regressor's held-out errors (Papadopoulos et al., 2008).

Errors often grow with the prediction, so each is first divided by the typical error at its prediction. The two ends of
an interval are then quantiles of those normalised errors, which lets a skewed target have a lopsided interval.
"""

import math
from dataclasses import dataclass

import numpy as np

from haogua.algorithms.arrays import Floats, require, require_finite

_ROWS_PER_KNOT, _MAX_KNOTS = 150, 8
_MAX_ERRORS = 20_000
# Where the held-out rows happened to be predicted exactly, a new row's error would otherwise count as infinite.
_MIN_SHARE_OF_THE_MEAN_ERROR = 0.05


@dataclass(frozen=True)
class HeldOutErrors:
    knots: Floats
    scales: Floats
    """The mean absolute error of the rows whose predictions are around each knot."""
    errors: Floats
    """The normalised errors, in ascending order."""
    shares: Floats
    """The share of the weight up to and including each."""
    is_nonnegative: bool
    """Whether no target was below 0. No interval then is, unless its prediction is."""

    @property
    def highest_level(self) -> float:
        return 1 - 2 / (len(self.errors) + 1)

    def interval(self, predictions: Floats, level: float) -> Floats:
        """Each row's low and high end. `level` must not exceed `highest_level`."""
        count = len(self.errors)
        tail = math.floor((count + 1) * (1 - level) / 2 + 1e-9)  # of n errors, the tail-th from each end
        ends = np.searchsorted(self.shares, [(tail - 0.5) / count, (count - tail + 0.5) / count]).clip(0, count - 1)
        bounds = predictions[:, None] + np.outer(np.interp(predictions, self.knots, self.scales), self.errors[ends])
        return np.asarray(np.where(self.is_nonnegative & (predictions[:, None] >= 0), bounds.clip(0), bounds))

    def check(self) -> None:
        require(self.knots.ndim == self.errors.ndim == 1 and min(len(self.knots), len(self.errors)) >= 1, "errors")
        require_finite(self.scales, self.knots.shape, "scales of the errors")
        require(self.scales > 0, "scales of the errors")
        require(self.shares.shape == self.errors.shape, "shares of the errors")
        for ascending in self.knots, self.errors, self.shares:
            require(np.isfinite(ascending).all() and (ascending[1:] >= ascending[:-1]).all(), "order of the errors")


def held_out_errors(predictions: Floats, truth: Floats, weights: Floats, all_targets: Floats) -> HeldOutErrors | None:
    """None if the errors are too large to be finite."""
    order = np.argsort(predictions, kind="stable")[:: math.ceil(len(truth) / _MAX_ERRORS)]
    predictions, weights = predictions[order], weights[order] / weights[order].sum()
    with np.errstate(over="ignore", invalid="ignore"):
        errors = truth[order] - predictions
    if not np.isfinite(errors).all():
        return None
    # Rows of one prediction stay together, since their order is arbitrary.
    n_knots = min(max(len(errors) // _ROWS_PER_KNOT, 1), _MAX_KNOTS)
    bins = np.unique(np.searchsorted(predictions, predictions) * n_knots // len(errors), return_inverse=True)[1]
    knots, scales = (
        np.bincount(bins, weights * own) / np.bincount(bins, weights) for own in (predictions, abs(errors))
    )
    knots = np.maximum.accumulate(knots)  # rounding may swap two that are nearly equal
    scales = scales.clip(_MIN_SHARE_OF_THE_MEAN_ERROR * np.sum(weights * np.abs(errors)) or 1.0)
    errors = errors / np.interp(predictions, knots, scales)
    order = np.argsort(errors, kind="stable")
    return HeldOutErrors(knots, scales, errors[order], np.cumsum(weights[order]), bool(all_targets.min() >= 0))
