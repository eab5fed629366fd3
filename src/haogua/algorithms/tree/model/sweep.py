"""Vectorised batch prediction with small trees, by applying each split to all rows at once.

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

from haogua.algorithms.arrays import Floats, Integers, Matrix, Records, Rows
from haogua.algorithms.runtime.jit import inline, inner, kernel
from haogua.algorithms.runtime.permutations import BYTE_LANES, has_fast_permutation, look_up_lanes
from haogua.algorithms.runtime.threads import blocks, run_all
from haogua.algorithms.tree.binning import Binned, bin_like
from haogua.algorithms.tree.model.flat import LEAF, ONLY_MISSING, THRESHOLD, TreeArrays, Trees, Words, in_bitset
from haogua.algorithms.tree.model.thresholds import Thresholds, slot_of

Bytes = NDArray[np.uint8]

MAX_LEAVES = 256
ROWS_PER_BLOCK = 4096

_BYTE = 256


class SweepScratch(NamedTuple):
    leaf_of_row: Bytes
    looked_up: Bytes
    goes_right: Bytes
    """Whether a categorical split sends each bin right, in a bit or a byte."""
    leaf_of_node: Integers
    node_of_leaf: Rows
    leaf_values: Floats


def new_sweep_scratch(n_rows: int) -> SweepScratch:
    by_row, by_leaf = np.empty((2, n_rows), np.uint8), (np.empty(MAX_LEAVES, np.uint32), np.empty(MAX_LEAVES))
    return SweepScratch(by_row[0], by_row[1], np.zeros(_BYTE, np.uint8), np.empty(2 * MAX_LEAVES, np.int64), *by_leaf)


def can_sweep(trees: Trees, thresholds: Thresholds) -> bool:
    """Whether leaves and bins can be numbered in bytes."""
    max_nodes = np.diff(trees.node_starts).max()
    if trees.values.shape[1] > 1 or max_nodes >= 2 * MAX_LEAVES or thresholds.bins.columns.itemsize > 1:
        return False
    sends_all_right = (trees.nodes["threshold"] == -np.inf) & (trees.nodes["subset"] == ONLY_MISSING)
    return not sends_all_right.any()


def sweep_trees(trees: Trees, thresholds: Thresholds, values: Matrix, start: Floats, n_threads: int) -> Floats:
    """Exactly what `walk_trees` returns."""
    slots, features, bins = thresholds
    place_of_feature = np.searchsorted(features, np.arange(values.shape[1]))
    totals = np.empty((len(values), len(start)))

    def sweep(rows: slice) -> None:
        size = rows.stop - rows.start
        binned = bin_like(bins, values[rows], 1, features)
        own = np.repeat(start, size).reshape(-1, size)
        _sweep(trees.arrays, slots, place_of_feature, binned, new_sweep_scratch(size), own)
        totals[rows] = own.T

    run_all(sweep, blocks(len(values), ROWS_PER_BLOCK), n_threads)
    return totals


@kernel
def _sweep(
    trees: TreeArrays, slots: Records, place_of_feature: Integers, binned: Binned, scratch: SweepScratch, totals: Floats
) -> None:
    nodes, all_subsets, values, node_starts, subset_starts = trees
    leaf_of_row, _, _, leaf_of_node, _, leaf_values = scratch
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
            n_bins, subsets = binned.starts[place + 1] - binned.starts[place], all_subsets[subset_starts[tree] :]
            last_left_bin = slot_of(slots, node)["last_left_bin"]
            sweep_split(node, binned.columns[place], n_bins, last_left_bin, subsets, leaf, n_leaves, scratch)
            n_leaves += 1
        own = totals[tree % len(totals)]
        for row in range(len(own)):
            own[row] += leaf_values[leaf_of_row[row]]


@inner
def sweep_split(
    node: Any, bins: Any, n_bins: int, last_left_bin: int, subsets: Words, old: int, new: int, scratch: SweepScratch
) -> None:
    """Give the number `new` to the rows of leaf `old` that go right, and note the children's numbers."""
    leaf_of_row, looked_up, goes_right, leaf_of_node, _, _ = scratch
    leaf_of_node[node["child"]], leaf_of_node[node["child"] + 1] = old, new
    if node["kind"] == THRESHOLD:
        shift = int(node["subset"] == ONLY_MISSING)  # the missing bin wraps round to the top
        _move_right(leaf_of_row, bins, np.uint8(shift), np.uint8(last_left_bin - shift), np.uint8(old), np.uint8(new))
        return
    if has_fast_permutation() and len(bins) >= BYTE_LANES:
        for place in range((n_bins + 7) // 8):
            goes_right[place] = subsets[node["subset"] + place // 4] >> 8 * (place % 4)
        for row in range(0, len(bins), BYTE_LANES):
            look_up_lanes(bins, min(row, len(bins) - BYTE_LANES), goes_right, looked_up)
    else:
        for code in range(n_bins):
            goes_right[code] = in_bitset(subsets, node["subset"], code)
        for row in range(len(bins)):
            looked_up[row] = goes_right[bins[row]]
    _move_right(leaf_of_row, looked_up[: len(bins)], np.uint8(0), np.uint8(0), np.uint8(old), np.uint8(new))


@inline
def _move_right(leaf_of_row: Bytes, bins: Bytes, shift: Any, limit: Any, old: Any, new: Any) -> None:
    for row in range(len(bins)):
        moves = (leaf_of_row[row] == old) & (np.uint8(bins[row] - shift) > limit)
        # The new number is the highest so far. A conditional store of bytes wouldn't vectorise.
        leaf_of_row[row] = max(leaf_of_row[row], new if moves else np.uint8(0))
