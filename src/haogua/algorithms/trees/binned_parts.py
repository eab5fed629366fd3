"""Bin a table that is in parts, with the bins that it would get whole."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats, Integers, Matrix
from haogua.algorithms.parts import Parts, Shard, gather_rows
from haogua.algorithms.threads import blocks
from haogua.algorithms.trees.binning import Binned, assign_bins, bin_table


class BinnedShard(NamedTuple):
    binned: Binned
    y: Floats
    weights: Floats

    def take(self, rows: NDArray[Any]) -> "BinnedShard":
        columns = self.binned.columns.take(rows, axis=1)
        return BinnedShard(self.binned._replace(columns=columns), self.y[rows], self.weights[rows])


def bin_shards(shards: Parts[Shard], level_counts: Integers, max_bins: int) -> tuple[Binned, Parts[BinnedShard]]:
    """The bins, as a table of no rows, and each shard in those bins, which stays on its worker."""
    sample = gather_rows(shards, _rows_for_edges(shards.n_rows))
    found = bin_table(sample.values, level_counts, sample.weights, max_bins, 1)
    bins = found._replace(columns=found.columns[:, :0].copy())
    return bins, shards.map(lambda shard: BinnedShard(_bin_like(bins, shard.values), shard.y, shard.weights)).kept()


def join_binned(shards: list[BinnedShard]) -> BinnedShard:
    tables, y, weights = zip(*shards, strict=True)
    columns = np.concatenate([table.columns for table in tables], axis=1)
    return BinnedShard(tables[0]._replace(columns=columns), np.concatenate(y), np.concatenate(weights))


def _rows_for_edges(n_rows: int) -> Integers:
    return np.sort(np.random.default_rng(0).choice(n_rows, min(n_rows, 200_000), replace=False, shuffle=False))


def _bin_like(bins: Binned, values: Matrix) -> Binned:
    binned = bins._replace(columns=np.empty(values.shape[::-1], bins.columns.dtype))
    for rows in blocks(len(values), max(256, 65_536 // values.shape[1])):
        assign_bins(values[rows], rows.start, binned)
    return binned
