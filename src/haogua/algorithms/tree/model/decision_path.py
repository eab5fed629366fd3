"""Decision paths through one tree, with C4.5's fractional rows where a missing value goes down every branch."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from haogua.algorithms.arrays import Flags, Floats, Integers, Matrix
from haogua.algorithms.runtime.jit import kernel
from haogua.algorithms.tree.model.flat import EVERY_BRANCH, LEAF, Tree, branch_of, count_branches

_CELLS_PER_BLOCK = 200_000
_VISITS_PER_BLOCK = 500_000


def visits(tree: Tree, values: Matrix, is_category: Flags, *, leaves_only: bool) -> Iterator[tuple[slice, csr_array]]:
    """Yield blocks of rows, each with a sparse matrix of rows by nodes: how much of the row reaches the node.

    A row's nodes are listed level by level.
    """
    start, max_rows = 0, max(1, _CELLS_PER_BLOCK // values.shape[1])
    while start < len(values):
        block = np.require(values[start : start + max_rows], np.float64, ["C", "W", "A", "E"])
        room = len(tree.nodes) + min(_VISITS_PER_BLOCK, len(block) * len(tree.nodes))
        ends, nodes, fractions = np.zeros(len(block) + 1, np.int64), np.empty(room, np.int64), np.empty(room)
        n_rows = _visit(tree, block, is_category, leaves_only, ends, nodes, fractions)
        filled = fractions[: ends[n_rows]], nodes[: ends[n_rows]], ends[: n_rows + 1]
        yield slice(start, start + n_rows), csr_array(filled, shape=(n_rows, len(tree.nodes)))
        start, max_rows = start + n_rows, min(2 * n_rows, max(1, _CELLS_PER_BLOCK // values.shape[1]))


def predict_fractional(tree: Tree, values: Matrix, is_category: Flags) -> Floats:
    """Predict the mean of the leaves that each row reaches, weighted by its fraction in each."""
    predictions = np.empty((len(values), tree.values.shape[1]))
    for rows, fractions in visits(tree, values, is_category, leaves_only=True):
        predictions[rows] = fractions @ tree.values
    return predictions


@kernel
def _visit(
    tree: Tree,
    rows: Floats,
    is_category: Flags,
    leaves_only: bool,
    ends: Integers,
    reached: Integers,
    fractions: Floats,
) -> int:
    """Return how many rows are done, stopping before one that might not fit. The output doubles as the queue."""
    for row in range(len(rows)):
        n_kept = ends[row]
        if n_kept + len(tree.nodes) > len(reached):
            return row
        reached[n_kept], fractions[n_kept] = 0, 1.0
        n_read, n_queued = n_kept, n_kept + 1
        while n_read < n_queued:
            index, fraction = reached[n_read], fractions[n_read]
            node = tree.nodes[index]
            n_read += 1
            if node["kind"] == LEAF or not leaves_only:
                reached[n_kept], fractions[n_kept] = index, fraction
                n_kept += 1
            if node["kind"] == LEAF:
                continue
            branch = branch_of(node, tree.subsets, rows[row, node["feature"]], is_category[node["feature"]])
            if branch != EVERY_BRANCH:
                reached[n_queued], fractions[n_queued] = node["child"] + branch, fraction
                n_queued += 1
                continue
            for branch in range(count_branches(node, tree.subsets)):
                child = node["child"] + branch
                if tree.weights[child] > 0:
                    reached[n_queued], fractions[n_queued] = child, fraction * tree.weights[child] / tree.weights[index]
                    n_queued += 1
        ends[row + 1] = n_kept
    return len(rows)
