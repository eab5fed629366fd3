"""The row partition and histograms of one shard, for a tree whose splits are chosen on another machine."""

import numpy as np

from haogua.algorithms.arrays import Flags, Integers, Records, Rows
from haogua.algorithms.boosting.distributed.batched_grower import DRAFT_SPLITS_A_LEAF, Request
from haogua.algorithms.boosting.round_trees import Limits, seat_rows
from haogua.algorithms.runtime.jit import kernel
from haogua.algorithms.tree.binning import Binned
from haogua.algorithms.tree.histogram.growing import Sapling, divide_rows, note_leaves
from haogua.algorithms.tree.histogram.histograms import BUNDLE, Batch, Bundled, add_rows, new_batch


class ShardRows:
    """`first_row` is where the shard starts in the whole table."""

    def __init__(self, binned: Binned, bundled: Bundled, held_out: Flags, first_row: int, limits: Limits) -> None:
        self._table, self._seating = (binned, bundled, new_batch(bundled)), (held_out, limits.row_share, first_row)
        self._order = np.empty((2, len(held_out)), np.uint32)
        self._spans = np.empty((2 * DRAFT_SPLITS_A_LEAF * limits.max_leaves + 1, 2, 2), np.int64)

    def follow(self, request: Request, row_seed: int, cells: Integers, histograms: Integers) -> None:
        """Apply the requested splits and add to `histograms`. A request without parents starts a tree."""
        _follow(*request, *self._table, *self._seating, row_seed, cells, self._order, self._spans, histograms)

    def finish(self, nodes: Records, draft_numbers: Integers, leaf_of_row: Rows) -> None:
        """Record each row's leaf. A leaf that the draft went on to split still spans all its rows."""
        _finish(nodes, self._order[0], self._spans[draft_numbers], leaf_of_row)


@kernel
def _follow(
    draft: Sapling,
    parents: Integers,
    summed: Integers,
    binned: Binned,
    bundled: Bundled,
    batch: Batch,
    held_out: Flags,
    row_share: float,
    first_row: int,
    row_seed: int,
    cells: Integers,
    order: Rows,
    spans: Integers,
    histograms: Integers,
) -> None:
    if len(parents) == 0:
        seat_rows(order[0], order[1], held_out, 0, row_share, row_seed, first_row, spans)
    for parent in parents:
        divide_rows(draft, parent, binned.columns, order[0], order[1], spans)
    for place in range(len(summed)):
        rows = order[0][spans[summed[place], 0, 0] : spans[summed[place], 0, 1]]
        add_rows(histograms[place], rows, cells, bundled, 0, len(bundled.starts) // BUNDLE, batch)


@kernel
def _finish(nodes: Records, order: Rows, spans: Integers, leaf_of_row: Rows) -> None:
    note_leaves(nodes, len(nodes), order, spans, leaf_of_row)
