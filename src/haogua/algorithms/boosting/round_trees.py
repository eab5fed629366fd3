"""The parameters and buffers of one boosting round's trees."""

from typing import Any, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Records
from haogua.algorithms.runtime.elementary import round_for_ties
from haogua.algorithms.runtime.jit import inline, kernel
from haogua.algorithms.tree.binning import Binned
from haogua.algorithms.tree.histogram.fixed_point import Units
from haogua.algorithms.tree.histogram.growing import TreeBuffer, max_words_per_split, new_tree_buffer
from haogua.algorithms.tree.isotonic import Directions, make_monotonic
from haogua.algorithms.tree.model.flat import RESERVED_WORDS, Tree

TREE_INFO = np.dtype(
    [(name, "f8") for name in ("gradient_unit", "hessian_unit", "next_gradient_unit", "next_hessian_unit", "noise")]
    + [(name, "i8") for name in ("row_seed", "feature_seed", "n_nodes", "n_words")],
    align=True,
)
"""What differs from one tree to the next. The grower fills in the tree's size."""


class TreeParams(NamedTuple):
    max_leaves: int
    max_depth: int
    min_gain: float
    subsample: float
    max_features: int
    max_step: float
    learning_rate: float
    directions: Directions | None = None
    interactions: Flags | None = None
    """Shape (sets, features): a branch only splits on the features of one set. Numba compiles out what is None."""


class RoundTrees:
    """A tree buffer for each score. `stacked` holds the same arrays, with the score as the first axis."""

    def __init__(self, binned: Binned, n_scores: int, max_leaves: int) -> None:
        one = new_tree_buffer(max_leaves, RESERVED_WORDS + 2 * max_leaves * max_words_per_split(binned), 1)
        self.stacked = TreeBuffer._make(np.zeros((n_scores, *array.shape), array.dtype) for array in one)
        self.stacked.subsets[:, :RESERVED_WORDS] = one.subsets[:RESERVED_WORDS]
        self.buffers = [TreeBuffer(*arrays) for arrays in zip(*self.stacked, strict=True)]
        self.infos: Records = np.zeros(n_scores, TREE_INFO)
        self.gain_by_feature = np.zeros((n_scores, len(binned.starts) - 1))
        self._level_counts = binned.level_counts

    @property
    def steps(self) -> Floats:
        """The trees' values, of shape (scores, nodes)."""
        return self.stacked.values.reshape(len(self.infos), -1)

    def make_monotonic(self, directions: Directions) -> None:
        """Enforce the directions on the leaves, whatever gave them their values. The splits only favour them."""
        for tree, n_nodes in zip(self.buffers, self.infos["n_nodes"].tolist(), strict=True):
            steps = tree.values[:n_nodes, 0]
            make_monotonic(tree.nodes[:n_nodes], tree.subsets, steps, tree.hessians, directions, self._level_counts)
            _round_steps(steps)

    def to_trees(self) -> list[Tree]:
        sizes = zip(self.infos["n_nodes"].tolist(), self.infos["n_words"].tolist(), strict=True)
        return [tree.cut(*size) for tree, size in zip(self.buffers, sizes, strict=True)]


@kernel
def _round_steps(steps: Floats) -> None:
    """Pooled leaves can differ in their last bits, and so small a rise might not survive the link's rounding."""
    for node in range(len(steps)):
        steps[node] = round_for_ties(steps[node])


@inline
def tree_units(units: Units, info: Any) -> Units:
    """The weights' fixed-point units, with those of one tree's gradients and hessians."""
    weight, weight_bits, _, _, narrow_hessian_bits, max_gradient = units
    return Units(weight, weight_bits, info["gradient_unit"], info["hessian_unit"], narrow_hessian_bits, max_gradient)
