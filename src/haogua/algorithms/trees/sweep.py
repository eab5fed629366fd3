"""Predict many rows with small trees, by applying each split to all rows at once.

Walking a row down a tree takes a few cycles a level. Here each row holds the number of its leaf in a byte, and a split
gives a new number to the rows that have its old one and go right:

    split              rows
                       0 0 0 0 0 0
    0 -> 1 if x > 5    0 1 1 0 0 1
    0 -> 2 if y > 3    2 1 1 0 2 1

That is more comparisons than a walk, but on bytes a vector instruction makes 32 of them.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Flags, Floats, Integers, Matrix, Records
from haogua.algorithms.jit import inline, kernel
from haogua.algorithms.threads import blocks, run_all, threads_worth
from haogua.algorithms.trees.binning import Binned, assign_bins
from haogua.algorithms.trees.flat import BITSET, LEAF, ONLY_MISSING, THRESHOLD, Trees, Words, in_bitset
from haogua.algorithms.trees.prediction import sum_trees

Bytes = NDArray[np.uint8]

_BYTE = 256
_ROWS_A_BLOCK = 4096
# Below these, finding the bins costs more than the sweep saves.
_FEWEST_ROWS = 2000
_FEWEST_WALKS = 1_000_000


class _Scratch(NamedTuple):
    leaf_of_row: Bytes
    looked_up: Bytes
    goes_right: Bytes
    """By bin."""
    leaf_of_node: Integers
    leaf_values: Floats


def sum_small_trees(trees: Trees, values: Matrix, level_counts: Integers, start: Floats, n_threads: int) -> Floats:
    """Exactly what `sum_trees` returns, by the quicker way where the trees allow it."""
    is_category, n_rows = level_counts > 0, len(values)
    pays = n_rows >= _FEWEST_ROWS and n_rows * len(trees) >= _FEWEST_WALKS
    fits = pays and trees.values.shape[1] == 1 and np.diff(trees.node_starts).max() < 2 * _BYTE
    if not (fits and (found := _bins_of_thresholds(trees, level_counts))):
        return sum_trees(trees, values, is_category, start, n_threads)
    used, edges, bin_thresholds = found
    starts, all_edges = np.cumsum([0, *map(len, edges)], dtype=np.int64), np.concatenate(edges)
    place_of_feature = np.cumsum(used) - 1
    totals = np.empty((n_rows, len(start)))

    def sweep(rows: slice) -> None:
        size = rows.stop - rows.start
        binned = Binned(np.empty((len(edges), size), np.uint8), starts, all_edges, is_category[used])
        assign_bins(values[rows] if used.all() else values[rows][:, used], 0, binned)
        by_row = np.empty((2, size), np.uint8)
        scratch = _Scratch(
            by_row[0], by_row[1], np.empty(_BYTE, np.uint8), np.empty(2 * _BYTE, np.int64), np.empty(_BYTE)
        )
        own = np.repeat(start, size).reshape(-1, size)
        arrays = trees.nodes, trees.subsets, trees.values, trees.node_starts, trees.subset_starts
        _sweep(*arrays, bin_thresholds, place_of_feature, binned, scratch, own)
        totals[rows] = own.T

    run_all(sweep, blocks(n_rows, _ROWS_A_BLOCK), threads_worth(3 * n_rows * len(trees), n_threads))
    return totals


def _bins_of_thresholds(trees: Trees, level_counts: Integers) -> tuple[Flags, list[Floats], Integers] | None:
    """Which features the trees use, the edges of each, and each node's threshold as a bin. None if bytes won't do."""
    kind, feature, threshold = (trees.nodes[field] for field in ("kind", "feature", "threshold"))
    splits = np.flatnonzero(kind != LEAF)
    sends_all_right = (threshold == -np.inf) & (trees.nodes["subset"] == ONLY_MISSING)
    if not len(splits) or kind.max() > BITSET or sends_all_right.any() or np.isnan(threshold).any():
        return None
    counts = np.bincount(feature[splits], minlength=len(level_counts))
    by_feature = np.split(splits[np.argsort(feature[splits], kind="stable")], np.cumsum(counts)[:-1])
    edges, bin_thresholds = [], np.zeros(len(kind), np.int64)
    for n_levels, nodes in zip(level_counts, by_feature, strict=True):
        if len(nodes):
            edges.append(np.full(n_levels + 1, np.inf) if n_levels else np.union1d(threshold[nodes], [-np.inf, np.inf]))
            bin_thresholds[nodes] = np.searchsorted(edges[-1], threshold[nodes])
    return (counts > 0, edges, bin_thresholds) if max(map(len, edges)) <= _BYTE else None


@kernel
def _sweep(
    nodes: Records,
    all_subsets: Words,
    values: Floats,
    node_starts: Integers,
    subset_starts: Integers,
    bin_thresholds: Integers,
    place_of_feature: Integers,
    binned: Binned,
    scratch: _Scratch,
    totals: Floats,
) -> None:
    leaf_of_row, looked_up, goes_right, leaf_of_node, leaf_values = scratch
    for tree in range(len(node_starts) - 1):
        for row in range(len(leaf_of_row)):
            leaf_of_row[row] = 0
        leaf_of_node[0], n_leaves = 0, 1
        for position in range(node_starts[tree], node_starts[tree + 1]):
            node, leaf = nodes[position], leaf_of_node[position - node_starts[tree]]
            if node["kind"] == LEAF:
                leaf_values[leaf] = values[position, 0]
                continue
            place = place_of_feature[node["feature"]]
            bins, shift = binned.columns[place], int(node["subset"] == ONLY_MISSING)
            limit = bin_thresholds[position] - shift  # as in `partition`, the missing bin wraps round to the top
            if node["kind"] != THRESHOLD:
                for code in range(binned.starts[place + 1] - binned.starts[place]):
                    goes_right[code] = in_bitset(all_subsets, subset_starts[tree] + node["subset"], code)
                for row in range(len(bins)):
                    looked_up[row] = goes_right[bins[row]]
                bins, shift, limit = looked_up, 0, 0
            _move_right(leaf_of_row, bins, np.uint8(shift), np.uint8(limit), np.uint8(leaf), np.uint8(n_leaves))
            leaf_of_node[node["child"]], leaf_of_node[node["child"] + 1] = leaf, n_leaves
            n_leaves += 1
        own = totals[tree % len(totals)]
        for row in range(len(own)):
            own[row] += leaf_values[leaf_of_row[row]]


@inline
def _move_right(leaf_of_row: Bytes, bins: Bytes, shift: Any, limit: Any, old: Any, new: Any) -> None:
    for row in range(len(bins)):
        moves = (leaf_of_row[row] == old) & (np.uint8(bins[row] - shift) > limit)
        # The new number is the highest so far. A conditional store of bytes wouldn't vectorise.
        leaf_of_row[row] = max(leaf_of_row[row], new if moves else np.uint8(0))
