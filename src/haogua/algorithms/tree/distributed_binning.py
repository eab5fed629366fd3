"""Bin a partitioned table, with the edges that it would get on one machine."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data.parts import Parts, Result, Shard, gather_rows
from haogua.algorithms.tree.binning import Binned, bin_like, find_bins, rows_for_edges


class BinnedShard(NamedTuple):
    binned: Binned
    y: Floats
    weights: Floats

    def take(self, rows: NDArray[Any]) -> "BinnedShard":
        columns = self.binned.columns.take(rows, axis=1)
        return BinnedShard(self.binned._replace(columns=columns), self.y[rows], self.weights[rows])


class BinnedTable(Protocol):
    bins: Binned
    n_rows: int

    def map_shards(self, function: Callable[[BinnedShard, int], Result]) -> list[Result]:
        """Call a function on each shard and the index of its first row. The results are in row order."""


class WholeTable:
    """A binned table that is one shard, in this process."""

    def __init__(self, shard: BinnedShard) -> None:
        self.shard, self.bins, self.n_rows = shard, shard.binned, len(shard.y)

    def map_shards(self, function: Callable[[BinnedShard, int], Result]) -> list[Result]:
        return [function(self.shard, 0)]


def bin_shards(shards: Parts[Shard], level_counts: Integers, max_bins: int) -> tuple[Binned, Parts[BinnedShard]]:
    """Return the bin edges, as a table with no rows, and the binned shards."""
    sample = gather_rows(shards, rows_for_edges(shards.n_rows, len(level_counts)))
    bins = find_bins(sample.values, np.arange(len(sample.y)), shards.n_rows, level_counts, sample.weights, max_bins, 1)
    return bins, shards.map(lambda shard: BinnedShard(bin_like(bins, shard.values, 1), shard.y, shard.weights))


def join_binned(shards: list[BinnedShard]) -> BinnedShard:
    tables, y, weights = zip(*shards, strict=True)
    columns = np.concatenate([table.columns for table in tables], axis=1)
    return BinnedShard(tables[0]._replace(columns=columns), np.concatenate(y), np.concatenate(weights))
