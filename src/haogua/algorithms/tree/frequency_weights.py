"""Detect frequency weights in a binned table, which may be on several machines."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.frequency_weights import is_frequency_table
from haogua.algorithms.tree.binning import hash_bins
from haogua.algorithms.tree.distributed_binning import BinnedShard, BinnedTable

_MOST_LINES_SEEN = 200_000


def has_frequency_weights(table: BinnedTable) -> bool:
    """Whether uneven weights are counts. A long table is sampled by row hash, which keeps duplicates together."""
    hashes, y = zip(*table.each(partial(_sampled_lines, -(-table.n_rows // _MOST_LINES_SEEN))), strict=True)
    return is_frequency_table(np.concatenate(hashes), np.concatenate(y))


def _sampled_lines(one_in: int, shard: BinnedShard, first_row: int) -> tuple[NDArray[np.uint64], Floats]:
    hashes = hash_bins(shard.binned, range(len(shard.binned.columns)))
    lines = np.flatnonzero(hashes % np.uint64(one_in) == 0)[:_MOST_LINES_SEEN]
    return hashes[lines], shard.y[lines]
