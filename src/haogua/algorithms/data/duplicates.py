"""Finding duplicate rows by hashing. Searching only the distinct rows is much faster where there are few of them."""

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.runtime.threads import blocks

_MIXER, _HALF_WORD = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)


def group_duplicates(values: Floats) -> tuple[Integers, Integers]:
    """One row index for each group of equal rows, and each row's group. Group order is independent of row order."""
    bits, hashes = values.view(np.uint64), np.zeros(len(values), np.uint64)
    for block in blocks(len(values), max(2048, 50_000 // max(values.shape[1], 1))):
        own = hashes[block]
        for column in bits[block].T:
            own ^= column ^ (column >> _HALF_WORD)
            own *= _MIXER
            own ^= own >> _HALF_WORD
    order, is_first = np.argsort(hashes), np.ones(len(values), bool)
    alike = np.flatnonzero(np.diff(hashes[order]) == 0)
    is_first[alike + 1] = (bits[order[alike]] != bits[order[alike + 1]]).any(axis=1)
    groups = np.empty(len(values), np.int64)
    groups[order] = np.cumsum(is_first) - 1
    return order[is_first], groups
