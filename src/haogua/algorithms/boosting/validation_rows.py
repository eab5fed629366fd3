"""A validation table given beside the training table. Its rows follow the trees, and have no effect on them."""

from typing import Any, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Rows
from haogua.algorithms.boosting.backend import RunConfig
from haogua.algorithms.boosting.loss_function import new_scores
from haogua.algorithms.boosting.round_trees import RoundTrees
from haogua.algorithms.runtime.jit import kernel
from haogua.algorithms.runtime.threads import blocks, run_all, threads_for
from haogua.algorithms.tree.distributed_binning import BinnedShard
from haogua.algorithms.tree.histogram.growing import TreeBuffer, divide_rows, record_leaves, set_root_spans

_STEPS_PER_ROW = 10


class ValidationTable(NamedTuple):
    shard: BinnedShard
    """Binned with the training table's edges."""
    offsets: Floats | None
    n_threads: int


class ValidationRows:
    """The table's raw scores in one run."""

    def __init__(self, table: ValidationTable, config: RunConfig) -> None:
        (binned, y, weights), self._units = table.shard, config.units
        self._columns, self._weight = binned.columns, float(weights.sum())
        self._scores = new_scores(config.loss, y, weights, np.ones(len(y), bool), table.n_threads, table.offsets)
        self._order = np.empty((2, len(y)), np.uint32)
        n_threads = threads_for(_STEPS_PER_ROW * len(y), table.n_threads)
        shape = 2 * config.limits.max_leaves, 2, 2
        self._tasks = [(own, np.empty(shape, np.int64)) for own in blocks(len(y), -(-len(y) // n_threads))]

    def add(self, trees: RoundTrees, delta: float) -> float:
        """Add a round's trees, or at round 0 the starting scores, and return the mean loss."""

        def follow(task: tuple[slice, Integers]) -> None:
            rows, spans = task
            for tree, size, leaves in zip(trees.buffers, trees.infos["n_nodes"], self._scores.leaf_of_row, strict=True):
                _find_leaves(tree, size, self._columns, rows.start, rows.stop, self._order, spans, leaves)

        run_all(follow, self._tasks, len(self._tasks))
        return float(self._scores.update_gradients(trees.steps, self._units, trees.infos, delta)[-1, 1]) / self._weight


@kernel
def _find_leaves(
    tree: TreeBuffer, n_nodes: int, columns: Any, start: int, stop: int, order: Rows, spans: Integers, leaf_of_row: Rows
) -> None:
    for row in range(start, stop):
        order[0, row] = row
    set_root_spans(order[0][start:stop], order[1], start, 0, spans)
    for node in range(n_nodes):  # a node comes after its parent
        if tree.nodes[node]["child"] != node:
            divide_rows(tree, node, columns, order[0], order[1], spans)
    record_leaves(tree.nodes, n_nodes, order[0], spans, leaf_of_row)
