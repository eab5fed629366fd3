"""Tree traversal on the rows' raw values. It serves any trees and any number of rows."""

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Flags, Floats, Integers, Matrix, Records, Rows
from haogua.algorithms.runtime.intrinsics import prefetch
from haogua.algorithms.runtime.jit import inline, kernel, unsigned
from haogua.algorithms.runtime.threads import blocks, run_all
from haogua.algorithms.tree.model.flat import (
    BITSET,
    LEAF,
    LISTED,
    THRESHOLD,
    TreeArrays,
    Trees,
    Words,
    branch_of,
    in_bitset,
    in_subset,
)

STEPS_PER_WALK = 20
CACHED_NODES = 2000

# Each step down a tree waits for two loads, one after the other. Interleaving several rows hides the wait.
_LANES = 8
_FEW_ROWS = 2
_MAX_CELLS_PER_TASK = 500_000
_MAX_WALKS_PER_TASK = 4_000_000
_NODES_PER_ROW = 8


def walk_trees(
    trees: Trees, values: Matrix, is_category: Flags, start: Floats, n_threads: int, order: Integers | None = None
) -> Floats:
    """What `sum_trees` returns. Rows that are neighbours in `order` should take similar paths."""
    n_rows, n_features = values.shape
    totals = np.empty((n_rows, len(start)))
    totals[:] = start
    if n_rows <= _FEW_ROWS:
        _add_leaves_singly(trees.arrays, np.array(values, np.float64, order="C"), is_category, totals)
        return totals
    # Small trees stay in the cache, so the rows should too. A large tree should serve many rows once it is loaded.
    groups_per_block = max(16, len(trees.nodes) // len(trees) // _LANES)

    def walk(places: slice) -> None:
        rows = places if order is None else order[places]
        own, block = totals[rows], np.array(values[rows], np.float64, order="C")
        shape = (-(-len(own) // _LANES), (n_features + 1) * _LANES)
        scratch = np.zeros(shape), np.zeros(shape, np.uint16), np.empty(_LANES, np.uint32)
        _add_leaves(trees.arrays, trees.highest_kind, groups_per_block, block, is_category, *scratch, own)
        totals[rows] = own

    max_rows = max(_LANES, min(_MAX_CELLS_PER_TASK // n_features, _MAX_WALKS_PER_TASK // len(trees)))
    run_all(walk, even_blocks(n_rows, max_rows, n_threads), n_threads)
    return totals


def even_blocks(n_rows: int, max_rows: int, n_threads: int) -> list[slice]:
    """The fewest blocks that give every thread the same work, since each block loads all the trees again."""
    n_blocks = n_threads * -(-n_rows // (max_rows * n_threads))
    return blocks(n_rows, -(-n_rows // n_blocks))


@kernel
def _add_leaves_singly(trees: TreeArrays, rows: Floats, is_category: Flags, totals: Floats) -> None:
    """The plain walk, for too few rows to fill the lanes."""
    nodes, subsets, values, node_starts, subset_starts = trees
    for row in range(len(rows)):
        for tree in range(len(node_starts) - 1):
            at, own_subsets = node_starts[tree], subsets[subset_starts[tree] :]
            while nodes[at]["kind"] != LEAF:
                node, feature = nodes[at], nodes[at]["feature"]
                branch = branch_of(node, own_subsets, rows[row, feature], is_category[feature])
                at = node_starts[tree] + node["child"] + branch
            for output in range(values.shape[1]):
                totals[row, tree * values.shape[1] % totals.shape[1] + output] += values[at, output]


@inline
def _lay_out(values: Floats, is_category: Flags, numbers: Floats, codes: NDArray[np.uint16]) -> bool:
    """Arrange rows as groups by features by lanes. The first feature is a blank one, for leaves to look at.

    Return whether any cell is missing.
    """
    has_missing = False
    for row in range(len(values)):
        own, own_numbers, own_codes = values[row], numbers[row // _LANES], codes[row // _LANES]
        for feature in range(len(own)):
            value = own[feature]
            place = unsigned((feature + 1) * _LANES + row % _LANES)
            own_numbers[place] = value
            own_codes[place] = (int(value) + 1 if is_category[feature] else 1) if value == value else 0
            has_missing |= value != value
    return has_missing


@kernel
def _add_leaves(
    trees: TreeArrays,
    highest_kind: int,
    groups_per_block: int,
    rows: Floats,
    is_category: Flags,
    numbers: Floats,
    codes: NDArray[np.uint16],
    at: Rows,
    totals: Floats,
) -> None:
    all_nodes, all_subsets, all_values, node_starts, subset_starts = trees
    n_outputs, has_missing = all_values.shape[1], _lay_out(rows, is_category, numbers, codes)
    max_kind = max(highest_kind, BITSET if has_missing else THRESHOLD)
    for first_group in range(0, len(numbers), groups_per_block):
        for tree in range(len(node_starts) - 1):
            nodes, values = all_nodes[node_starts[tree] :], all_values[node_starts[tree] :]
            subsets = all_subsets[subset_starts[tree] :]
            size = node_starts[tree + 1] - node_starts[tree]
            if CACHED_NODES < size < _NODES_PER_ROW * len(totals):
                _stream_in(nodes[:size], values[:size])
            first_output = tree * n_outputs % totals.shape[1]
            for group in range(first_group, min(first_group + groups_per_block, len(numbers))):
                # Each call has a constant, so that the tests which these trees don't need are compiled out.
                if max_kind == THRESHOLD:
                    _descend(nodes, subsets, numbers[group], codes[group], THRESHOLD, at)
                elif max_kind == BITSET:
                    _descend(nodes, subsets, numbers[group], codes[group], BITSET, at)
                else:
                    _descend(nodes, subsets, numbers[group], codes[group], LISTED, at)
                for output in range(n_outputs):
                    for lane in range(min(_LANES, len(totals) - group * _LANES)):
                        row = unsigned(group * _LANES + lane)
                        totals[row, unsigned(first_output + output)] += values[at[lane], output]


@inline
def _stream_in(nodes: Records, values: Floats) -> None:
    """Loading a large tree in order is much quicker than waiting for each node, once enough rows will visit it."""
    for position in range(0, len(nodes), 2):
        prefetch(nodes, position)
    for position in range(0, values.size, 8):
        prefetch(values, position)


@inline
def _descend(
    nodes: Records, subsets: Words, numbers: Floats, codes: NDArray[np.uint16], max_kind: int, at: Rows
) -> None:
    for lane in range(_LANES):
        at[lane] = 0
    all_at_leaves = 0
    while all_at_leaves >= 0:
        all_at_leaves = -1
        for lane in range(_LANES):
            node = nodes[at[lane]]
            place = unsigned((node["feature"] + 1) * _LANES + lane)
            goes_right = 1 if numbers[place] > node["threshold"] else 0
            if max_kind == BITSET:
                goes_right |= in_bitset(subsets, node["subset"], codes[place])
            elif max_kind != THRESHOLD:
                goes_right |= in_subset(node, subsets, codes[place])
            at[lane] = node["child"] + goes_right
            all_at_leaves &= node["feature"]  # only a leaf's feature is negative
