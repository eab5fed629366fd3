"""Batch prediction with large trees, by traversing a compact copy of each on binned rows.

A deep tree is larger than the second-level cache, and a walk mostly waits for its nodes. So the rows are binned, and
each tree in turn is packed into ten bytes a node. Every packed node makes the same test, of one bit at its own offset
plus the row's bin. A subset's bits are its own, and the thresholds share one step of zeros and then ones:

    bits              0 0 0 0 1 1 1 1
    right if bin > 2    ^ offset
    right if bin > 0        ^ offset

A missing cell's bin is the lowest. Where missing cells go right, the node reads a second copy of the column, in which
it is the highest.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats, Integers, Matrix, Records, Rows
from haogua.algorithms.runtime.intrinsics import prefetch
from haogua.algorithms.runtime.jit import inline, kernel, unsigned
from haogua.algorithms.runtime.threads import run_all
from haogua.algorithms.tree.binning import MAX_BINS, MISSING_BIN, bin_like
from haogua.algorithms.tree.model.flat import BITSET, ONLY_MISSING, RESERVED_WORDS, TreeArrays, Trees, Words
from haogua.algorithms.tree.model.thresholds import Thresholds, slot_of
from haogua.algorithms.tree.model.walk import even_blocks

_MAX_FEATURES = 4000  # so that a place among two copies of their lanes fits in 16 bits
_STEP_WORDS = (MAX_BINS + 1) // 32
_MAX_WORDS_PER_TREE = 2**26
_PACKED = np.dtype([("offset", "u4"), ("child", "u4"), ("column", "u2")])
# Each step down a tree waits for three loads, one after the other. Interleaving several rows hides the wait.
_LANES = 8
_MAX_WALKS_PER_TASK = 20_000_000
_MAX_CELLS_PER_TASK = 4_000_000


def can_pack(trees: Trees, thresholds: Thresholds) -> bool:
    return len(thresholds.features) <= _MAX_FEATURES and np.diff(trees.subset_starts).max() <= _MAX_WORDS_PER_TREE


def sum_packed_trees(
    trees: Trees, thresholds: Thresholds, values: Matrix, order: Integers, start: Floats, n_threads: int
) -> Floats:
    """Exactly what `walk_trees` returns. Rows that are neighbours in `order` should take similar paths."""
    (slots, features, bins), n_rows = thresholds, len(values)
    columns = bin_like(bins, values, n_threads, features).columns
    # Column 0 is a blank one, for the leaves to look at.
    column_of = np.zeros((values.shape[1] + 1, 2), np.uint16)
    column_of[features + 1] = np.arange(1, len(features) + 1)[:, None]
    copied = np.flatnonzero(~bins.is_category & (columns.min(axis=1) == MISSING_BIN))
    column_of[features[copied] + 1, 1] = len(features) + 1 + np.arange(len(copied))
    totals, n_columns = np.empty((n_rows, len(start))), 1 + len(features) + len(copied)

    def walk(places: slice) -> None:
        rows = order[places]
        n_groups = -(-len(rows) // _LANES)
        own = columns.take(np.resize(rows, (n_groups, _LANES)), axis=1).transpose(1, 0, 2)
        groups = np.zeros((n_groups, n_columns, _LANES), np.uint16)
        groups[:, 1 : 1 + len(features)] = own
        groups[:, 1 + len(features) :] = np.where(own[:, copied] == MISSING_BIN, np.uint16(MAX_BINS), own[:, copied])
        bits = np.zeros(2 * _STEP_WORDS + np.diff(trees.subset_starts).max(), np.uint32)
        bits[_STEP_WORDS : 2 * _STEP_WORDS] = 2**32 - 1
        packed, sums = np.empty(np.diff(trees.node_starts).max(), _PACKED), np.tile(start, (len(rows), 1))
        scratch = packed, bits, np.empty(n_groups * _LANES, np.uint32)
        _add_leaves(trees.arrays, slots, _LANES * column_of, groups.reshape(n_groups, -1), *scratch, sums)
        totals[rows] = sums

    max_rows = max(_LANES, min(_MAX_CELLS_PER_TASK // n_columns, _MAX_WALKS_PER_TASK // len(trees)))
    run_all(walk, even_blocks(n_rows, max_rows, n_threads), n_threads)
    return totals


@kernel
def _add_leaves(
    trees: TreeArrays,
    slots: Records,
    column_of: NDArray[np.uint16],
    groups: NDArray[np.uint16],
    packed: Records,
    bits: Words,
    leaves: Rows,
    totals: Floats,
) -> None:
    all_nodes, all_subsets, all_values, node_starts, subset_starts = trees
    n_outputs = all_values.shape[1]
    for tree in range(len(node_starts) - 1):
        nodes, values = all_nodes[node_starts[tree] : node_starts[tree + 1]], all_values[node_starts[tree] :]
        subsets = all_subsets[subset_starts[tree] : subset_starts[tree + 1]]
        for word in range(len(subsets)):
            bits[2 * _STEP_WORDS + word] = subsets[word]
        for position in range(len(nodes)):
            node, own = nodes[position], packed[position]
            of_threshold = 32 * _STEP_WORDS - 1 - slot_of(slots, node)["last_left_bin"]
            own["offset"] = 32 * (2 * _STEP_WORDS + node["subset"]) if node["kind"] == BITSET else of_threshold
            own["column"] = column_of[unsigned(node["feature"] + 1), unsigned(node["subset"] == ONLY_MISSING)]
            own["child"] = node["child"]
        for group in range(len(groups)):
            # Each call has a constant, so that the test which this tree doesn't need is compiled out.
            if len(subsets) > RESERVED_WORDS:
                _descend(packed, bits, groups[group], True, leaves[_LANES * group :])
            else:
                _descend(packed, bits, groups[group], False, leaves[_LANES * group :])
            for lane in range(_LANES):
                prefetch(values, n_outputs * leaves[unsigned(_LANES * group + lane)])
        first_output = tree * n_outputs % totals.shape[1]
        for row in range(len(totals)):
            for output in range(n_outputs):
                totals[row, unsigned(first_output + output)] += values[leaves[row], output]


@inline
def _descend(packed: Records, bits: Words, bins: NDArray[np.uint16], has_subsets: bool, at: Rows) -> None:
    for lane in range(_LANES):
        at[lane] = 0
    is_moving = 1
    while is_moving:
        is_moving = 0
        for lane in range(_LANES):
            node = packed[_step(packed[at[lane]], bits, bins, lane, has_subsets)]
            at[lane] = _step(node, bits, bins, lane, has_subsets)
            is_moving |= node["column"]


@inline
def _step(node: Any, bits: Words, bins: NDArray[np.uint16], lane: int, has_subsets: bool) -> Any:
    place = np.uint32(node["offset"] + bins[unsigned(node["column"] + lane)])
    if has_subsets:
        return np.uint32(node["child"] + (np.uint32(bits[place >> 5] >> np.uint32(place & 31)) & np.uint32(1)))
    return np.uint32(node["child"] + (place >= 32 * _STEP_WORDS))
