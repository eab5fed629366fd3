"""Find rows that were entered more than once, as by a join or by oversampling."""

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.trees.binning import Binned

_TIMES_CHANCE = 10
_LEAST_SHARE_OF_COPIES = 0.02
_LEAST_AGREEMENT = 0.9


def first_copies(binned: Binned, y: Floats) -> Integers:
    """For each row, the first row that it is a copy of, or itself.

    Rows of a few coarse columns repeat by nature, and are independent all the same. So repeats count as copies only if
    they are far more common than the columns' values would predict, and agree on the target.
    """
    n_rows, random = len(y), np.random.default_rng(0)
    hashes, chance = np.zeros(n_rows, np.uint64), 1.0
    for column in binned.columns:
        counts = np.bincount(column)
        chance *= float(counts @ (counts - 1)) / (n_rows * (n_rows - 1))
        hashes += random.integers(2**64, size=len(counts), dtype=np.uint64)[column]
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
