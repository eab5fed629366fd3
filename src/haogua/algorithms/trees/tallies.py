"""Sampling from a table of counts: its lines stay, and the rows that they count are drawn or dealt.

To leave out a whole line would leave behind only the other outcomes of its combination of values.
"""

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Matrix
from haogua.algorithms.neighbors.copies import group_copies
from haogua.algorithms.trees.copies import Witnesses, is_tally

# NumPy draws without replacement from fewer than a billion.
_MOST_ROWS = 5e8
_ENOUGH_ROWS, _COPIES_A_LINE, _MOST_WRITTEN = 5000, 10, 1_000_000


def counted_rows(values: Matrix, y: Floats, weights: Floats) -> Integers | None:
    """How many rows each line of a tally stands for. None for any other table."""
    if weights.min() == weights.max() or weights.mean() <= 2:
        return None
    groups = group_copies(np.ascontiguousarray(values, np.float64))[1]
    if not is_tally(Witnesses(groups.astype(np.uint64), y, len(y), 0.0)):
        return None
    return (weights * min(1.0, _MOST_ROWS / weights.sum())).round().clip(1).astype(np.int64)


def deal(counts: Integers, shares: Floats, seed: int) -> Floats:
    """Parts by lines: the fraction of each line's rows that falls to each part."""
    return np.asarray(np.random.default_rng(seed).multinomial(counts, shares).T / counts)


def copies_to_make(counts: Integers) -> Integers:
    """How many equal rows to write for each line: all that it counts, or fewer where that would make a long table."""
    most = max(_ENOUGH_ROWS, min(_COPIES_A_LINE * len(counts), _MOST_WRITTEN))
    return np.asarray((counts * min(1.0, most / counts.sum())).round().clip(1), np.int64)
