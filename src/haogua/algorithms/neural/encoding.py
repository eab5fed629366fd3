"""Piecewise-linear encoding of a network's number inputs (Gorishniy, Rubachev and Babenko, 2022).

Each quantile bin of a column becomes one more input, which rises from 0 to 1 across the bin. A network then learns a
step or a bend in one column about as easily as a tree does.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, require, require_finite
from haogua.algorithms.data.design import mean_and_deviation
from haogua.algorithms.data.sampling import weighted_quantile

_MAX_DEVIATIONS = 3


@dataclass(frozen=True)
class PiecewiseLinear:
    """Each input is a column of the design matrix, clipped, centred and scaled. The whole columns come first."""

    columns: Integers
    lows: Floats
    highs: Floats
    centres: Floats
    scales: Floats

    def inputs(self, matrix: Floats) -> Floats:
        inputs = matrix[:, self.columns]
        inputs.clip(self.lows, self.highs, out=inputs)
        inputs -= self.centres
        inputs /= self.scales
        return np.ascontiguousarray(inputs)

    def slopes_by_column(self, row: Floats, slopes: Floats) -> Floats:
        """The gradient with respect to one row of the design matrix, from that with respect to its inputs."""
        values = row[self.columns]
        is_inside = (values >= self.lows) & (values < self.highs)
        return np.bincount(self.columns, slopes * is_inside / self.scales, len(row)).astype(np.float64)

    def check(self, n_columns: int) -> None:
        require(self.columns.ndim == 1 and len(self.columns) >= n_columns, "encoded inputs")
        require((self.columns >= 0) & (self.columns < n_columns), "encoded inputs")
        for figures in self.lows, self.highs, self.centres, self.scales:
            require_finite(figures, self.columns.shape, "encoded inputs")
        require((self.scales > 0) & (self.lows <= self.highs), "encoded inputs")


def learn_encoding(matrix: Floats, is_number: Flags, weights: Floats, n_bins: int) -> PiecewiseLinear:
    """A whole number column is clipped at three standard deviations, so that an outlier can't swamp the others."""
    whole, bins = [], []
    for column, values in enumerate(matrix.T):
        if not is_number[column]:
            whole.append((column, 0.0, 2.0, 1.0))  # 1 lies inside, so that an indicator keeps its slope
            continue
        mean, deviation = mean_and_deviation(values, weights)
        reach = _MAX_DEVIATIONS * deviation
        whole.append((column, mean - reach, mean + reach, deviation or 1.0))
        inner = [weighted_quantile(values, weights, share) for share in np.arange(1, n_bins) / n_bins]
        if len(edges := np.unique([values.min(), *inner, values.max()])) > 2:
            bins += [(column, low, high, high - low) for low, high in pairwise(edges)]
    columns, lows, highs, scales = np.array([*whole, *bins]).T.copy()
    columns = columns.astype(np.int64)
    centres = [
        np.average(matrix[:, own].clip(*ends), weights=weights) for own, *ends in zip(columns, lows, highs, strict=True)
    ]
    return PiecewiseLinear(columns, lows, highs, np.array(centres), scales)
