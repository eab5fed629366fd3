"""Fitted trees as flat arrays, on the table's own values. No bins are needed to use them.

A node's children are consecutive, starting at `child`. A row goes to the second one if its value is above the node's
`threshold`, or if its *code* is in the node's subset. The code is 0 for a missing cell, 1 for any other number, and a
level's position plus 1. That one test, which needs no branch, covers every kind of node:

    kind        threshold    subset
    THRESHOLD   a number     NOTHING, or ONLY_MISSING when missing cells go right
    BITSET      infinity     a bit for each code
    LISTED      infinity     a count, then the sorted codes: for a few levels of a column that has thousands
    LEAF        infinity     NOTHING; its child is itself, so a row that has arrived stays put

`child` counts from the tree's first node, and `subset` from the tree's first word of `subsets`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats, Integers, Records, require, require_finite
from haogua.algorithms.jit import inline, inner, unsigned

Words: TypeAlias = NDArray[np.uint32]

NODE = np.dtype(
    [("threshold", "<f8"), ("feature", "<i4"), ("child", "<u4"), ("subset", "<u4"), ("kind", "<u4")], align=True
)
LEAF, THRESHOLD, BITSET, LISTED = range(4)
NO_FEATURE = -1
NOTHING, ONLY_MISSING = 0, 1
"""The first two words of every tree's subsets, which also hold the values 0 and 1."""
RESERVED_WORDS = 2


class Tree(NamedTuple):
    nodes: Records
    subsets: Words
    values: Floats
    """Nodes by outputs: what the tree would answer if it stopped at the node."""
    weights: Floats
    """The weight of the training rows that reached each node."""


@dataclass(frozen=True)
class Trees:
    """Trees laid end to end."""

    nodes: Records
    subsets: Words
    values: Floats
    weights: Floats
    node_starts: Integers
    subset_starts: Integers

    @staticmethod
    def join(trees: Sequence[Tree]) -> "Trees":
        return Trees(
            # As raw words, because NumPy copies records field by field.
            np.concatenate([tree.nodes.view(np.int64) for tree in trees]).view(NODE),
            np.concatenate([tree.subsets for tree in trees]),
            np.concatenate([tree.values for tree in trees]),
            np.concatenate([tree.weights for tree in trees]),
            np.cumsum([0] + [len(tree.nodes) for tree in trees], dtype=np.int64),
            np.cumsum([0] + [len(tree.subsets) for tree in trees], dtype=np.int64),
        )

    def __len__(self) -> int:
        return len(self.node_starts) - 1

    def __getitem__(self, index: int) -> Tree:
        own = slice(self.node_starts[index], self.node_starts[index + 1])
        subsets = self.subsets[self.subset_starts[index] : self.subset_starts[index + 1]]
        return Tree(self.nodes[own], subsets, self.values[own], self.weights[own])

    def count_leaves(self) -> int:
        return int(np.count_nonzero(self.nodes["kind"] == LEAF))

    def check(self, level_counts: Integers, n_outputs: int) -> None:
        """Make sure that every walk stays inside the arrays and ends at a leaf."""
        require(self.nodes.dtype == NODE and self.nodes.ndim == 1 and self.subsets.ndim == 1, "layout of the trees")
        require_finite(self.values, (len(self.nodes), n_outputs), "node values")
        require_finite(self.weights, (len(self.nodes),), "node weights")
        require(self.node_starts.ndim == 1 and self.node_starts.shape == self.subset_starts.shape, "number of trees")
        require(len(self.node_starts) > 1, "number of trees")
        for starts, items, least in (self.node_starts, self.nodes, 1), (self.subset_starts, self.subsets, 2):
            require((starts >= 0) & (starts <= len(items)), "tree boundaries")
            require(starts[0] == 0 and starts[-1] == len(items) and np.diff(starts).min() >= least, "tree boundaries")
        for reserved in NOTHING, ONLY_MISSING:
            require(self.subsets[self.subset_starts[:-1] + reserved] == reserved, "reserved subsets")
        tree_of = np.repeat(np.arange(len(self)), np.diff(self.node_starts))
        self._check_links(tree_of)
        self._check_rules(tree_of, level_counts)

    def _check_links(self, tree_of: Integers) -> None:
        position = np.arange(len(self.nodes))
        child = self.nodes["child"] + self.node_starts[tree_of]
        is_leaf = self.nodes["kind"] == LEAF
        inside = (child > position) & (child + 1 < self.node_starts[tree_of + 1])
        require(np.where(is_leaf, child == position, inside), "links between nodes")
        reached = np.concatenate([self.node_starts[:-1], child[~is_leaf], child[~is_leaf] + 1])
        require(np.bincount(reached, minlength=len(position)) == 1, "each node has one parent")

    def _check_rules(self, tree_of: Integers, level_counts: Integers) -> None:
        kind, feature, subset = self.nodes["kind"], self.nodes["feature"], self.nodes["subset"]
        require(kind <= LISTED, "node kinds")
        require(
            np.where(kind == LEAF, feature == NO_FEATURE, (feature >= 0) & (feature < len(level_counts))), "features"
        )
        require((kind == THRESHOLD) | (self.nodes["threshold"] == np.inf), "thresholds")
        require((kind != LEAF) | (subset == NOTHING), "subsets of leaves")
        n_levels = level_counts[feature]
        require((kind == LEAF) | ((kind == THRESHOLD) == (n_levels == 0)), "kinds of feature")
        first, end = subset + self.subset_starts[tree_of], self.subset_starts[tree_of + 1]
        require(first < end, "subsets")
        last = first + np.select([kind == BITSET, kind == LISTED], [n_levels // 32, self.subsets[first]])
        require(last < end, "subsets")


@inline
def make_leaf(nodes: Records, index: int) -> None:
    node = nodes[index]
    node["kind"], node["feature"], node["child"] = LEAF, NO_FEATURE, index
    node["threshold"], node["subset"] = np.inf, NOTHING


@inline
def in_bitset(subsets: Words, start: int, code: int) -> int:
    word: int = subsets[unsigned(start + (code >> 5))]
    return (word >> (code & 31)) & 1


@inline
def in_subset(node: Any, subsets: Words, code: int) -> int:
    if node["kind"] == LISTED:
        return _is_listed(subsets, node["subset"], code)
    return in_bitset(subsets, node["subset"], code)


@inner
def _is_listed(subsets: Words, start: int, code: int) -> int:
    found, width = start + 1, int(subsets[start])
    if width == 0:
        return 0
    while width > 1:
        half = width // 2
        found += half * (subsets[found + half] <= code)
        width -= half
    return int(subsets[found] == code)
