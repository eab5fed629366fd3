"""Find rows that were entered more than once, as by a join or by oversampling, and tables that count them instead."""

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.trees.binning import Binned

_TIMES_CHANCE = 10
_LEAST_SHARE_OF_COPIES = 0.02
_LEAST_AGREEMENT = 0.9
_LEAST_SHARE_OF_TWINS = 0.1


def first_copies(binned: Binned, y: Floats) -> Integers:
    """For each row, the first row that it is a copy of, or itself.

    Rows of a few coarse columns repeat by nature, and are independent all the same. So repeats count as copies only if
    they are far more common than the columns' values would predict, and agree on the target.
    """
    n_rows, (hashes, chance) = len(y), _row_hashes(binned)
    _, firsts, groups, sizes = np.unique(hashes, return_index=True, return_inverse=True, return_counts=True)
    originals, own = firsts[groups], np.arange(n_rows)
    is_copy = originals != own
    is_unnatural = sizes @ (sizes - 1) > _TIMES_CHANCE * chance * n_rows * (n_rows - 1)
    if (
        is_unnatural
        and is_copy.mean() >= _LEAST_SHARE_OF_COPIES
        and (y == y[originals])[is_copy].mean() >= _LEAST_AGREEMENT
    ):
        return originals
    return own


def is_tally(binned: Binned, y: Floats, weights: Floats) -> bool:
    """Whether the table has a row for each outcome of each combination of values, and weights that say how often.

    No row of such a table can be held out: what stays behind of its combination is only the other outcomes.
    """
    if weights.min() == weights.max():
        return False
    outcomes, outcome_of_row = np.unique(y, return_inverse=True)
    if len(outcomes) > len(y) / 2:
        return False
    combinations, combination_of_row = np.unique(_row_hashes(binned)[0], return_inverse=True)
    n_pairs = len(np.unique(combination_of_row * len(outcomes) + outcome_of_row))
    return n_pairs == len(y) and len(combinations) <= (1 - _LEAST_SHARE_OF_TWINS) * len(y)


def _row_hashes(binned: Binned) -> tuple[NDArray[np.uint64], float]:
    """A number for each row's bins, and the chance that two rows would share them if the columns were independent."""
    n_rows, random = len(binned.columns[0]), np.random.default_rng(0)
    hashes, chance = np.zeros(n_rows, np.uint64), 1.0
    for column in binned.columns:
        counts = np.bincount(column)
        chance *= float(counts @ (counts - 1)) / (n_rows * (n_rows - 1))
        hashes += random.integers(2**64, size=len(counts), dtype=np.uint64)[column]
    return hashes, chance
