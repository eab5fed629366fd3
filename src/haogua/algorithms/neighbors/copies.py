"""Rows that are the same in every feature. Searching among one of each keeps a table of few distinct rows quick."""

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.threads import blocks

_MIXER, _HALF_WORD = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)
_FAR_MORE = 10


def group_copies(values: Floats) -> tuple[Integers, Integers]:
    """One row from each group, and each row's group. The order of the groups doesn't depend on that of the rows."""
    bits, hashes = values.view(np.uint64), np.zeros(len(values), np.uint64)
    for block in blocks(len(values), 2048):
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


def repeat_beyond_chance(distinct: Floats, counts: Floats) -> bool:
    """Whether rows repeat far more than their columns' values would predict, as when they were entered twice."""
    expected = 1.0
    for column in distinct.T:
        expected *= _chance_of_a_match(np.bincount(np.unique(column, return_inverse=True)[1], counts).astype(float))
    return _chance_of_a_match(counts) > _FAR_MORE * expected


def _chance_of_a_match(counts: Floats) -> float:
    return float((counts * np.maximum(counts - 1, 0)).sum() / counts.sum() ** 2)
