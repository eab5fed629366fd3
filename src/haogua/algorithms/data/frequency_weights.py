"""Frequency weights: sampling from a table in which each row's weight counts its cases.

Cases are sampled, and not whole rows. Leaving a row out would leave only the other outcomes of its feature values.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats, Integers, Matrix
from haogua.algorithms.data.duplicates import group_duplicates

# NumPy draws without replacement from fewer than a billion.
_MAX_CASES = 5e8
_ALWAYS_EXPANDED, _REPEATS_PER_ROW, _MAX_EXPANDED = 5000, 10, 1_000_000
_MIN_DUPLICATE_SHARE = 0.1


def frequency_counts(values: Matrix, y: Floats, weights: Floats) -> Integers | None:
    """The number of cases in each row of a frequency table, or None for any other table."""
    if weights.min() == weights.max() or weights.mean() <= 2:
        return None
    groups = group_duplicates(np.ascontiguousarray(values, np.float64))[1]
    if not is_frequency_table(groups, y):
        return None
    return (weights * min(1.0, _MAX_CASES / weights.sum())).round().clip(1).astype(np.int64)


def is_frequency_table(combinations: NDArray[Any], y: Floats) -> bool:
    """Whether there is one row for each outcome of each combination of values, and many combinations have several."""
    outcomes, outcome_of_row = np.unique(y, return_inverse=True)
    if not 0 < len(outcomes) <= len(y) / 2:
        return False
    distinct, combination_of_row = np.unique(combinations, return_inverse=True)
    n_pairs = len(np.unique(combination_of_row * len(outcomes) + outcome_of_row))
    return n_pairs == len(y) and len(distinct) <= (1 - _MIN_DUPLICATE_SHARE) * len(y)


def split_counts(counts: Integers, shares: Floats, seed: int) -> Floats:
    """Split each row's cases at random in these `shares`. Returns the fractions, of shape (parts, rows)."""
    return np.asarray(np.random.default_rng(seed).multinomial(counts, shares).T / counts)


def repeat_counts(counts: Integers) -> Integers:
    """How often to repeat each row: its count, scaled down where that would make too long a table."""
    max_rows = max(_ALWAYS_EXPANDED, min(_REPEATS_PER_ROW * len(counts), _MAX_EXPANDED))
    return np.asarray((counts * min(1.0, max_rows / counts.sum())).round().clip(1), np.int64)
