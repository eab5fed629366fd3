"""Univariate outlier detection by IQR, z-score or MAD, and treatment by clipping, blanking or bin means."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from haogua.algorithms.arrays import Floats, require, require_finite
from haogua.algorithms.data.column_statistics import linear_quantiles, means_by_group, median
from haogua.algorithms.data.design import mean_and_deviation
from haogua.algorithms.preprocessing.discretizing import bin_numbers, equal_frequency_edges

OutlierMethod: TypeAlias = Literal["iqr", "zscore", "mad"]
Action: TypeAlias = Literal["clip", "blank", "bin_means"]

# Tukey's inner fences; three sigma; and Iglewicz and Hoaglin's limit on the modified z-score.
DEFAULT_THRESHOLDS: dict[OutlierMethod, float] = {"iqr": 1.5, "zscore": 3.0, "mad": 3.5}
_MAD_TO_SIGMA = 1.482602218505602


@dataclass(frozen=True)
class Fences:
    """A column's limits, and the weight of the training rows beyond each. Infinite limits mark no outliers."""

    column: int
    low: float = -math.inf
    high: float = math.inf
    below: float = 0.0
    above: float = 0.0


@dataclass(frozen=True)
class BinMeans:
    edges: Floats
    means: Floats


@dataclass(frozen=True)
class Smoothing:
    method: OutlierMethod
    action: Action
    threshold: float
    fences: tuple[Fences, ...]
    bins: tuple[BinMeans | None, ...]
    """One for each of `fences`, where its column is smoothed by bin means."""

    def check(self) -> None:
        for fences, bins in zip(self.fences, self.bins, strict=True):
            require(fences.low <= fences.high and math.isfinite(fences.below + fences.above), "fences")
            if bins is not None:
                require_finite(bins.edges, (bins.edges.size,), "edges")
                require_finite(bins.means, (bins.edges.size + 1,), "means")

    def smooth(self, index: int, numbers: Floats) -> Floats:
        fences, bins = self.fences[index], self.bins[index]
        if bins is not None:
            return np.where(np.isnan(numbers), np.nan, bins.means[bin_numbers(numbers, bins.edges)])
        clipped = np.clip(numbers, fences.low, fences.high)
        return np.where(clipped == numbers, numbers, np.nan) if self.action == "blank" else clipped


def find_fences(column: int, numbers: Floats, weights: Floats, method: OutlierMethod, threshold: float) -> Fences:
    """The outlier limits. A column with two values, or with zero spread, has no scale, so its limits are infinite."""
    if not len(numbers) or ((numbers == numbers.min()) | (numbers == numbers.max())).all():
        return Fences(column)
    if method == "iqr":
        low, high = linear_quantiles(numbers, weights, [0.25, 0.75]).tolist()
        spread = high - low
    elif method == "zscore":
        low, spread = mean_and_deviation(numbers, weights)
        high = low
    else:
        low = high = median(numbers, weights)
        spread = _MAD_TO_SIGMA * median(np.abs(numbers - low), weights)
    if not spread:
        return Fences(column)
    low, high = low - threshold * spread, high + threshold * spread
    return Fences(column, low, high, float(weights[numbers < low].sum()), float(weights[numbers > high].sum()))


def learn_bin_means(numbers: Floats, weights: Floats, fences: Fences, n_bins: int) -> BinMeans | None:
    """The means of equal-frequency bins. Outliers are clipped first, so that one can't distort its bin's mean."""
    if math.isinf(fences.low):
        return None
    clipped = np.clip(numbers, fences.low, fences.high)
    edges = equal_frequency_edges(clipped, weights, n_bins)
    return BinMeans(edges, means_by_group(clipped, weights, bin_numbers(clipped, edges), len(edges) + 1))
