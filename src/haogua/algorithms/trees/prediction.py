"""Send rows down flat trees."""

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Flags, Floats, Integers, Matrix, Records, Rows
from haogua.algorithms.jit import inline, kernel, unsigned
from haogua.algorithms.threads import blocks, run_all, threads_worth
from haogua.algorithms.trees.flat import Trees, Words, in_subset

# Each step down a tree waits for two loads, one after the other. Rows go down side by side to fill the wait.
_LANES = 8
_MOST_CELLS_A_TASK = 500_000
_MOST_WALKS_A_TASK = 4_000_000
_STEPS_A_WALK = 20


def sum_trees(trees: Trees, values: Matrix, is_category: Flags, start: Floats, n_threads: int) -> Floats:
    """Add each row's leaf values to `start`, in tree order.

    Where `start` is wider than a leaf's values, the trees take its columns in turn, as boosting's do for many classes.
    """
    n_rows, n_features = values.shape
    totals = np.empty((n_rows, len(start)))
    totals[:] = start
    n_threads = threads_worth(_STEPS_A_WALK * n_rows * len(trees), n_threads)
    most_rows = max(_LANES, min(_MOST_CELLS_A_TASK // n_features, _MOST_WALKS_A_TASK // len(trees)))
    n_tasks = n_threads * -(-n_rows // (most_rows * n_threads))
    # Small trees stay in the cache, so the rows should too. A large tree should serve many rows once it is loaded.
    groups_a_block = max(16, len(trees.nodes) // len(trees) // _LANES)

    def walk(rows: slice) -> None:
        shape = (-(-(rows.stop - rows.start) // _LANES), (n_features + 1) * _LANES)
        numbers, codes = np.zeros(shape), np.zeros(shape, np.uint16)
        _lay_out(np.require(values[rows], np.float64, ["C", "W", "A", "E"]), is_category, numbers, codes)
        arrays = trees.nodes, trees.subsets, trees.values, trees.node_starts, trees.subset_starts
        _add_leaves(*arrays, numbers, codes, groups_a_block, np.empty(_LANES, np.uint32), totals[rows])

    if n_rows:
        run_all(walk, blocks(n_rows, -(-n_rows // n_tasks)), n_threads)
    return totals


@kernel
def _lay_out(values: Floats, is_category: Flags, numbers: Floats, codes: NDArray[np.uint16]) -> None:
    """Arrange rows as groups by features by lanes. The first feature is a blank one, for leaves to look at."""
    for row in range(len(values)):
        own, own_numbers, own_codes = values[row], numbers[row // _LANES], codes[row // _LANES]
        for feature in range(len(own)):
            value = own[feature]
            place = unsigned((feature + 1) * _LANES + row % _LANES)
            own_numbers[place] = value
            own_codes[place] = (int(value) + 1 if is_category[feature] else 1) if value == value else 0


@kernel
def _add_leaves(
    all_nodes: Records,
    all_subsets: Words,
    all_values: Floats,
    node_starts: Integers,
    subset_starts: Integers,
    numbers: Floats,
    codes: NDArray[np.uint16],
    groups_a_block: int,
    at: Rows,
    totals: Floats,
) -> None:
    n_outputs = all_values.shape[1]
    for first_group in range(0, len(numbers), groups_a_block):
        for tree in range(len(node_starts) - 1):
            nodes, values = all_nodes[node_starts[tree] :], all_values[node_starts[tree] :]
            subsets = all_subsets[subset_starts[tree] :]
            first_output = tree * n_outputs % totals.shape[1]
            for group in range(first_group, min(first_group + groups_a_block, len(numbers))):
                _descend(nodes, subsets, numbers[group], codes[group], at)
                for output in range(n_outputs):
                    for lane in range(min(_LANES, len(totals) - group * _LANES)):
                        row = unsigned(group * _LANES + lane)
                        totals[row, unsigned(first_output + output)] += values[at[lane], output]


@inline
def _descend(nodes: Records, subsets: Words, numbers: Floats, codes: NDArray[np.uint16], at: Rows) -> None:
    for lane in range(_LANES):
        at[lane] = 0
    all_at_leaves = 0
    while all_at_leaves >= 0:
        all_at_leaves = -1
        for lane in range(_LANES):
            node = nodes[at[lane]]
            place = unsigned((node["feature"] + 1) * _LANES + lane)
            goes_right = (numbers[place] > node["threshold"]) | in_subset(node, subsets, codes[place])
            at[lane] = node["child"] + goes_right
            all_at_leaves &= node["feature"]  # only a leaf's feature is negative
