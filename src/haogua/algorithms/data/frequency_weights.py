"""Sampling from a table of counts: its lines stay, and the rows that they count are drawn or dealt.

To leave out a whole line would leave behind only the other outcomes of its combination of values.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats, Integers, Matrix
from haogua.algorithms.data.duplicates import group_duplicates

# NumPy draws without replacement from fewer than a billion.
_MOST_ROWS = 5e8
_ENOUGH_ROWS, _COPIES_A_LINE, _MOST_WRITTEN = 5000, 10, 1_000_000
_LEAST_SHARE_OF_TWINS = 0.1


def frequency_counts(values: Matrix, y: Floats, weights: Floats) -> Integers | None:
    """How many rows each line of a tally stands for. None for any other table."""
    if weights.min() == weights.max() or weights.mean() <= 2:
        return None
    groups = group_duplicates(np.ascontiguousarray(values, np.float64))[1]
    if not is_frequency_table(groups, y):
        return None
    return (weights * min(1.0, _MOST_ROWS / weights.sum())).round().clip(1).astype(np.int64)


def is_frequency_table(combinations: NDArray[Any], y: Floats) -> bool:
    """Whether there is one line for each outcome of each combination of values, and many combinations have several."""
    outcomes, outcome_of_row = np.unique(y, return_inverse=True)
    if not 0 < len(outcomes) <= len(y) / 2:
        return False
    distinct, combination_of_row = np.unique(combinations, return_inverse=True)
    n_pairs = len(np.unique(combination_of_row * len(outcomes) + outcome_of_row))
    return n_pairs == len(y) and len(distinct) <= (1 - _LEAST_SHARE_OF_TWINS) * len(y)


def deal(counts: Integers, shares: Floats, seed: int) -> Floats:
    """Parts by lines: the fraction of each line's rows that falls to each part."""
    return np.asarray(np.random.default_rng(seed).multinomial(counts, shares).T / counts)


def copies_to_make(counts: Integers) -> Integers:
    """How many equal rows to write for each line: all that it counts, or fewer where that would make a long table."""
    most = max(_ENOUGH_ROWS, min(_COPIES_A_LINE * len(counts), _MOST_WRITTEN))
    return np.asarray((counts * min(1.0, most / counts.sum())).round().clip(1), np.int64)
