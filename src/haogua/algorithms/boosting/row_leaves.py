"""Which rows a tree is grown on, and which leaf each row of the table ends in.

Rows that a tree doesn't learn from still need its step. They either follow the others through the partition or, where
leaves and bins fit in bytes, wait for the finished tree, which is then applied to all rows by vector instructions.
"""

import numpy as np

from haogua.algorithms.arrays import Flags, Integers, Rows
from haogua.algorithms.data.sampling import random_fraction
from haogua.algorithms.runtime.jit import inline, inner, unsigned
from haogua.algorithms.runtime.permutations import has_fast_permutation
from haogua.algorithms.tree.binning import Binned
from haogua.algorithms.tree.histogram.growing import TreeBuffer
from haogua.algorithms.tree.model.sweep import MAX_LEAVES, ROWS_PER_BLOCK, SweepScratch, sweep_split

_MIN_SHARE_TO_SWEEP = 0.3


@inline
def is_sweep_quicker(binned: Binned, max_leaves: int, out_of_sample_share: float) -> bool:
    fits_bytes = np.iinfo(binned.columns.dtype).bits == 8 and max_leaves <= MAX_LEAVES
    return fits_bytes and out_of_sample_share >= _MIN_SHARE_TO_SWEEP and has_fast_permutation()


@inner
def init_partition(
    order: Rows,
    spare: Rows,
    held_out: Flags,
    subsample: float,
    seed: int,
    first_row: int,
    start: int,
    keeps_others: bool,
    spans: Integers,
) -> None:
    """Assign the rows from `start` on to the root, with subsampling. `first_row` is row 0's index in the table."""
    held, is_drawn, n_drawn = held_out[start:], spare, 0
    for position in range(len(order)):  # a loop of its own, which vectorises
        is_drawn[position] = not held[position]
    for position in range(len(order) if subsample < 1 else 0):
        is_drawn[position] &= random_fraction(seed, first_row + start + position) < subsample
    for position in range(len(order)):
        order[unsigned(n_drawn)] = start + position
        n_drawn += is_drawn[position]
    n_kept = n_drawn
    for position in range(len(order) if keeps_others else 0):
        if n_kept == len(order):
            break
        order[unsigned(n_kept)] = start + position
        n_kept += 1 - is_drawn[position]
    spans[0, 0, 0], spans[0, 0, 1] = start, start + n_drawn
    spans[0, 1, 0], spans[0, 1, 1] = start + n_drawn, start + n_kept


@inner
def sweep_leaves(
    tree: TreeBuffer, n_nodes: int, binned: Binned, start: int, stop: int, scratch: SweepScratch, leaf_of_row: Rows
) -> None:
    numbers, _, _, leaf_of_node, node_of_leaf, _ = scratch
    for first in range(start, stop, ROWS_PER_BLOCK):
        own = slice(first, min(first + ROWS_PER_BLOCK, stop))
        leaves, leaf_of_node[0], n_leaves = leaf_of_row[own], 0, 1
        for row in range(len(leaves)):
            numbers[row] = 0
        for index in range(n_nodes):
            node, leaf = tree.nodes[index], leaf_of_node[index]
            if node["child"] == index:
                node_of_leaf[leaf] = index
                continue
            feature, threshold = node["feature"], tree.bin_thresholds[index]
            n_bins = binned.starts[feature + 1] - binned.starts[feature]
            sweep_split(node, binned.columns[feature][own], n_bins, threshold, tree.subsets, leaf, n_leaves, scratch)
            n_leaves += 1
        for row in range(len(leaves)):
            leaves[row] = node_of_leaf[numbers[row]]
