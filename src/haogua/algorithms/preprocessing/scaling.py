"""Feature scaling (normalisation) and its inverse (Han, Kamber and Pei, Data Mining, section 3.5.2).

Most methods are `(x - centre) / spread`, which "sigmoid" follows with the logistic. "log" and "quantile" aren't linear.
"""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from haogua.algorithms.arrays import Floats, require
from haogua.algorithms.data.column_statistics import linear_quantiles
from haogua.algorithms.data.design import mean_and_deviation

ScaleMethod: TypeAlias = Literal["minmax", "zscore", "decimal", "robust", "log", "sigmoid", "quantile"]

_MIN_SHARE = 1e-7


@dataclass(frozen=True)
class ColumnScale:
    column: int
    lowest: float
    highest: float
    centre: float = 0.0
    spread: float = 1.0
    quantiles: Floats | None = None


@dataclass(frozen=True)
class Scaling:
    method: ScaleMethod
    target_range: tuple[float, float]
    """Where min-max scaling puts the extremes."""
    to_normal: bool
    """Whether the quantile transform's output is normal rather than uniform."""
    scales: tuple[ColumnScale, ...]

    def check(self) -> None:
        require(np.isfinite(self.target_range).all() and self.target_range[0] < self.target_range[1], "range")
        for scale in self.scales:
            require(math.isfinite(scale.centre) and scale.spread > 0, "scale")
            if (quantiles := scale.quantiles) is not None:
                require(quantiles.ndim == 1 and len(quantiles) and np.isfinite(quantiles).all(), "quantiles")

    def forward(self, scale: ColumnScale, numbers: Floats) -> Floats:
        if scale.quantiles is not None:
            shares = _empirical_cdf(numbers, scale.quantiles)
            return ndtri(np.clip(shares, _MIN_SHARE, 1 - _MIN_SHARE)) if self.to_normal else shares
        if self.method == "log":
            return np.asarray(np.sign(numbers) * np.log1p(np.abs(numbers)))
        scaled, (low, high) = (numbers - scale.centre) / scale.spread, self.target_range
        if self.method == "minmax":
            return low + scaled * (high - low)
        return expit(scaled) if self.method == "sigmoid" else scaled

    def backward(self, scale: ColumnScale, scaled: Floats) -> Floats:
        if scale.quantiles is not None:
            shares = ndtr(scaled) if self.to_normal else scaled
            numbers = np.interp(shares, np.linspace(0, 1, len(scale.quantiles)), scale.quantiles)
            return np.where(np.isnan(scaled), np.nan, numbers)
        if self.method == "log":
            return np.asarray(np.sign(scaled) * np.expm1(np.abs(scaled)))
        if self.method == "minmax":
            low, high = self.target_range
            scaled = (scaled - low) / (high - low)
        elif self.method == "sigmoid":
            # Far from the mean the curve rounds to 0 or 1, whose inverse would be infinite.
            scaled = logit(np.clip(scaled, np.finfo(float).tiny, np.nextafter(1, 0)))
        return scaled * scale.spread + scale.centre


def learn_scale(column: int, numbers: Floats, weights: Floats, method: ScaleMethod, n_quantiles: int) -> ColumnScale:
    """Fit one column's scale. A constant column is only centred, and an all-missing one is left unchanged."""
    if not len(numbers):
        return ColumnScale(column, math.nan, math.nan)
    lowest, highest = float(numbers.min()), float(numbers.max())
    centre, spread, quantiles = 0.0, 1.0, None
    if method == "minmax":
        centre, spread = lowest, highest - lowest
    elif method in ("zscore", "sigmoid"):
        centre, spread = mean_and_deviation(numbers, weights)
    elif method == "robust":
        first, centre, third = linear_quantiles(numbers, weights, [0.25, 0.5, 0.75]).tolist()
        spread = third - first
    elif method == "decimal" and (largest := max(-lowest, highest)):
        # From the digits, since a logarithm rounds 999.9999999999999 up to 3.
        spread = float(f"1e{min(int(np.format_float_scientific(largest).partition('e')[2]) + 1, 308)}")
    elif method == "quantile":
        quantiles = np.maximum.accumulate(linear_quantiles(numbers, weights, np.linspace(0, 1, n_quantiles)))
    return ColumnScale(column, lowest, highest, centre, spread or 1.0, quantiles)


def _empirical_cdf(numbers: Floats, quantiles: Floats) -> Floats:
    """The empirical CDF. A value that spans several quantiles gets their midpoint, but the extremes are 0 and 1."""
    shares = np.linspace(0, 1, len(quantiles))
    middle = (np.interp(numbers, quantiles, shares) - np.interp(-numbers, -quantiles[::-1], -shares[::-1])) / 2
    return np.select([np.isnan(numbers), numbers <= quantiles[0], numbers >= quantiles[-1]], [np.nan, 0, 1], middle)
