"""The design matrix: a table as plain numbers, by one-hot encoding, mean imputation and standardisation."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Matrix, require, require_finite

VALUE, MISSING_FLAG = -1, -2

# Subtracting a centre beyond this may overflow, unless both terms are halved.
_MAX_CENTRE = 1e290


@dataclass(frozen=True)
class Design:
    """How to build the design matrix. Each array has an entry for each column, which is `(value - centre) / scale`."""

    features: Integers
    """The feature that the column comes from."""
    levels: Integers
    """The level that it indicates, or VALUE for a number, or MISSING_FLAG."""
    fills: Floats
    """Its training mean, which is imputed for a missing cell. For an indicator that is the level's frequency.

    A category of one level is a checkbox, so its missing cells are 0 unless a missing indicator marks them.
    """
    centres: Floats
    scales: Floats

    def __len__(self) -> int:
        return len(self.features)

    @property
    def is_scaled(self) -> bool:
        return bool(self.centres.any() or (self.scales != 1).any())

    def check(self, level_counts: Integers) -> None:
        require(self.features.ndim == 1 and self.features.shape == self.levels.shape, "shape of the design")
        require((self.features >= 0) & (self.features < len(level_counts)), "features of the design")
        require((self.levels >= MISSING_FLAG) & (self.levels < level_counts[self.features]), "levels of the design")
        for figures in self.fills, self.centres, self.scales:
            require_finite(figures, self.features.shape, "figures of the design")
        require(self.scales > 0, "scales of the design")


def learn_design(
    values: Matrix,
    level_counts: Integers,
    weights: Floats,
    *,
    scale: bool,
    drop_first: bool = False,
    flag_missing: bool = False,
) -> Design:
    """Learn the encoding from training rows. `scale` standardises the numbers; indicators stay 0 or 1.

    `drop_first` drops each category's first level that has rows, as the reference. `flag_missing` adds a missing
    indicator for each feature that has missing cells.
    """
    # One pass in memory order gives every mean, and NaN for the features that have missing cells.
    means = np.einsum("r,rf->f", weights, values) / weights.sum()
    columns: list[tuple[int, int, float, float, float]] = []
    for feature, n_levels in enumerate(level_counts):
        own, own_weights, mean = values[:, feature], weights, float(means[feature])
        if has_missing := np.isnan(mean):
            present = ~np.isnan(own)
            own, own_weights = own[present], weights[present]
            mean = float(np.average(own, weights=own_weights)) if len(own) else 0.0
        if n_levels:
            shares = np.bincount(own.astype(np.intp), own_weights, n_levels) / (own_weights.sum() or 1.0)
            reference = np.argmax(shares > 0) if drop_first else None
            if n_levels == 1 and has_missing and not flag_missing:
                shares[0] = 0.0
            columns += [(feature, level, shares[level], 0.0, 1.0) for level in range(n_levels) if level != reference]
        elif scale and len(own):
            mean, deviation = mean_and_deviation(own.astype(np.float64), own_weights)
            columns.append((feature, VALUE, mean, mean, deviation or 1.0))
        else:
            columns.append((feature, VALUE, mean, 0.0, 1.0))
        if flag_missing and has_missing:
            columns.append((feature, MISSING_FLAG, 1 - own_weights.sum() / weights.sum(), 0.0, 1.0))
    features, levels, fills, centres, scales = np.array(columns).reshape(-1, 5).T.copy()
    return Design(features.astype(np.int64), levels.astype(np.int64), fills, centres, scales)


def mean_and_deviation(numbers: Floats, weights: Floats) -> tuple[float, float]:
    """The weighted mean and standard deviation. The data is shifted, so that a constant column's are exact."""
    # In a unit near the largest number, squares neither overflow nor vanish. A power of two changes no digit.
    unit = 2.0 ** (math.frexp(max(-numbers.min(), numbers.max()))[1] - 1)
    excess = numbers / unit
    excess -= excess[0]
    mean = np.average(excess, weights=weights)
    deviation = np.sqrt(np.average((excess - mean) ** 2, weights=weights))
    return float((numbers[0] / unit + mean) * unit), float(deviation * unit)


def design_matrix(design: Design, values: Matrix) -> Floats:
    """Rows by the design's columns, in C order. It may be `values` itself, so it must not be written to."""
    is_plain = len(design) == values.shape[1] and (design.levels == VALUE).all()
    if is_plain and not (values.size and np.isnan(values.min())):
        matrix = np.ascontiguousarray(values, np.float64)
    else:
        matrix = np.empty((len(values), len(design)))
        is_value, is_flag = design.levels == VALUE, design.levels == MISSING_FLAG
        step = max(1, 65_536 // max(1, len(design)))
        for start in range(0, len(values), step):
            cells = values[start : start + step][:, design.features]
            filled = np.where(is_flag, 1.0, design.fills)
            matrix[start : start + step] = np.where(
                np.isnan(cells), filled, np.where(is_value, cells, (cells == design.levels) & ~is_flag)
            )
    if (is_huge := np.abs(design.centres) > _MAX_CENTRE).any():
        units = np.where(is_huge, 2.0, 1.0)
        return np.asarray((matrix / units - design.centres / units) / (design.scales / units))
    if design.is_scaled:
        matrix = matrix - design.centres
        matrix /= design.scales
    return matrix


def learn_sparse_design(csr: Any, weights: Floats, *, scale: bool) -> Design:
    """What `learn_design` gives for the same numbers in a dense matrix."""
    n_features, total = csr.shape[1], weights.sum()
    means, centres, scales = csr.T @ weights / total, np.zeros(n_features), np.ones(n_features)
    if scale:
        stored = np.repeat(weights, np.diff(csr.indptr))
        n_zeros = len(weights) - np.bincount(csr.indices, minlength=n_features)
        zeros = np.where(n_zeros > 0, np.maximum(total - np.bincount(csr.indices, stored, n_features), 0), 0)
        squares = np.bincount(csr.indices, stored * (csr.data - means[csr.indices]) ** 2, n_features)
        deviations = np.sqrt((squares + zeros * means**2) / total)
        # A constant column's deviation is only the rounding of its mean.
        centres, scales = means, np.where(deviations > 1e-14 * np.abs(means), deviations, 1.0)
    return Design(np.arange(n_features), np.full(n_features, VALUE), means, centres, scales)


class SparseDesignMatrix(NamedTuple):
    """The design matrix `csr - shifts`. The shifts are kept apart, since subtracting them would fill in the zeros."""

    csr: Any
    shifts: Floats


def sparse_design_matrix(design: Design, csr: Any) -> SparseDesignMatrix | None:
    """None if `csr` is, or if the design has indicator columns, from a dense training table with missing cells."""
    if csr is None or len(design) != csr.shape[1] or (design.levels != VALUE).any():
        return None
    if (design.scales != 1).any():
        csr = type(csr)((csr.data / design.scales[csr.indices], csr.indices, csr.indptr), csr.shape)
    return SparseDesignMatrix(csr, design.centres / design.scales)
