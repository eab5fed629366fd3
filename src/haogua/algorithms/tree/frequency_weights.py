"""Detect frequency weights in a binned table, which may be on several machines."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats
from haogua.algorithms.data.frequency_weights import is_frequency_table
from haogua.algorithms.tree.binning import hash_bins
from haogua.algorithms.tree.distributed_binning import BinnedShard, BinnedTable

_MAX_SAMPLED_ROWS = 200_000


def has_frequency_weights(table: BinnedTable) -> bool:
    """Whether uneven weights are counts. A long table is sampled by row hash, which keeps duplicates together."""
    hashes, y = zip(*table.map_shards(partial(_sample_rows, -(-table.n_rows // _MAX_SAMPLED_ROWS))), strict=True)
    return is_frequency_table(np.concatenate(hashes), np.concatenate(y))


def _sample_rows(one_in: int, shard: BinnedShard, first_row: int) -> tuple[NDArray[np.uint64], Floats]:
    hashes = hash_bins(shard.binned, range(len(shard.binned.columns)))
    rows = np.flatnonzero(hashes % np.uint64(one_in) == 0)[:_MAX_SAMPLED_ROWS]
    return hashes[rows], shard.y[rows]
