"""The row partition and histograms of one shard, for a tree whose splits are chosen on another machine."""

from typing import Any

import numpy as np

from haogua.algorithms.arrays import Flags, Integers, Records, Rows
from haogua.algorithms.boosting.distributed.batched_grower import DRAFT_SPLITS_PER_LEAF, HistogramRequest
from haogua.algorithms.boosting.round_trees import TreeParams
from haogua.algorithms.boosting.row_leaves import init_partition
from haogua.algorithms.runtime.jit import kernel
from haogua.algorithms.tree.binning import Binned
from haogua.algorithms.tree.histogram.fixed_point import Units
from haogua.algorithms.tree.histogram.growing import TreeBuffer, divide_rows, record_leaves
from haogua.algorithms.tree.histogram.histograms import RowBatch, RowMajorBins, add_rows, count_groups, new_batch


class ShardRows:
    """`first_row` is where the shard starts in the whole table."""

    def __init__(
        self, binned: Binned, row_major: RowMajorBins, held_out: Flags, first_row: int, limits: TreeParams, units: Units
    ) -> None:
        self._table, self._sampling = (
            (binned, row_major, new_batch(row_major), units),
            (held_out, limits.subsample, first_row),
        )
        self._order = np.empty((2, len(held_out)), np.uint32)
        self._spans = np.empty((2 * DRAFT_SPLITS_PER_LEAF * limits.max_leaves + 1, 2, 2), np.int64)

    def follow(self, request: HistogramRequest, row_seed: int, quantized: Integers, histograms: Integers) -> None:
        """Apply the requested splits and add to `histograms`. A request without parents starts a tree."""
        rows = self._order, self._spans, histograms
        arguments: tuple[Any, ...] = *request, *self._table, *self._sampling, row_seed, quantized, *rows
        _follow(*arguments)

    def finish(self, nodes: Records, draft_numbers: Integers, leaf_of_row: Rows) -> None:
        """Record each row's leaf. A leaf that the draft went on to split still spans all its rows."""
        _finish(nodes, self._order[0], self._spans[draft_numbers], leaf_of_row)


@kernel
def _follow(
    draft: TreeBuffer,
    parents: Integers,
    to_build: Integers,
    binned: Binned,
    row_major: RowMajorBins,
    batch: RowBatch,
    units: Units,
    held_out: Flags,
    subsample: float,
    first_row: int,
    row_seed: int,
    quantized: Integers,
    order: Rows,
    spans: Integers,
    histograms: Integers,
) -> None:
    if len(parents) == 0:
        init_partition(order[0], order[1], held_out, subsample, row_seed, first_row, 0, True, spans)
    for parent in parents:
        divide_rows(draft, parent, binned.columns, order[0], order[1], spans)
    for place in range(len(to_build)):
        rows = order[0][spans[to_build[place], 0, 0] : spans[to_build[place], 0, 1]]
        add_rows(histograms[place], rows, quantized, units, row_major, 0, count_groups(row_major), batch)


@kernel
def _finish(nodes: Records, order: Rows, spans: Integers, leaf_of_row: Rows) -> None:
    record_leaves(nodes, len(nodes), order, spans, leaf_of_row)
