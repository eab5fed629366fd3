"""Fitted trees as flat arrays, on the table's own values. No bins are needed to use them.

A node's children are consecutive, starting at `child`. A row goes to the second one if its value is above the node's
`threshold`, or if its *code* is in the node's subset. The code is 0 for a missing cell, 1 for any other number, and a
level's position plus 1. That one test, which needs no branch, covers every kind of node:

    kind        threshold    subset
    THRESHOLD   a number     NOTHING, or ONLY_MISSING when missing cells go right
    BITSET      infinity     a bit for each code
    LISTED      infinity     a count, then the sorted codes: for a few levels of a column that has thousands
    LEAF        infinity     NOTHING; its child is itself, so a row that has arrived stays put

ID3 and C4.5 add two kinds, at which a row with a missing cell goes down every branch, in the training proportions.
Only `branch_of` knows them:

    SHARED_THRESHOLD   a number    NOTHING
    BRANCHES           infinity    as LISTED: a child for each code in the list, and a last one for all other levels

`child` counts from the tree's first node, and `subset` from the tree's first word of `subsets`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats, Integers, Records, require, require_finite
from haogua.algorithms.runtime.jit import inline, inner, unsigned

Words: TypeAlias = NDArray[np.uint32]
TreeArrays: TypeAlias = tuple[Records, Words, Floats, Integers, Integers]

NODE = np.dtype(
    [("threshold", "<f8"), ("feature", "<i4"), ("child", "<u4"), ("subset", "<u4"), ("kind", "<u4")], align=True
)
LEAF, THRESHOLD, BITSET, LISTED, SHARED_THRESHOLD, BRANCHES = range(6)
EVERY_BRANCH = -1
NO_FEATURE = -1
NOTHING, ONLY_MISSING = 0, 1
"""The first two words of every tree's subsets, which also hold the values 0 and 1."""
RESERVED_WORDS = 2


class Tree(NamedTuple):
    nodes: Records
    subsets: Words
    values: Floats
    """Shape (nodes, outputs): what the tree would predict if it stopped at the node."""
    weights: Floats
    """The weight of the training rows that reached each node."""


@dataclass(frozen=True)
class Trees:
    """An ensemble's trees, concatenated. `node_starts` and `subset_starts` give each tree's range."""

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

    @property
    def arrays(self) -> TreeArrays:
        """What the prediction kernels take. Numba types a plain tuple faster than a named one."""
        return self.nodes, self.subsets, self.values, self.node_starts, self.subset_starts

    @cached_property
    def highest_kind(self) -> int:
        return int(self.nodes["kind"].max())

    def count_leaves(self) -> int:
        return int(np.count_nonzero(self.nodes["kind"] == LEAF))

    def count_children(self) -> Integers:
        """Each node's number of children."""
        kind = self.nodes["kind"]
        counts = np.where(kind == LEAF, 0, 2)
        wide = np.flatnonzero(kind == BRANCHES)
        first_words = self.subset_starts[np.searchsorted(self.node_starts, wide, "right") - 1]
        counts[wide] = self.subsets[first_words + self.nodes["subset"][wide]].astype(np.int64) + 1
        return counts

    def levels(self) -> list[Integers]:
        """The positions of the nodes at each depth, in their parents' order."""
        counts, roots = self.count_children(), self.node_starts[:-1]
        first_children = self.nodes["child"] + np.repeat(roots, np.diff(self.node_starts))
        levels = [roots]
        while len(below := _runs(first_children[levels[-1]], counts[levels[-1]])):
            levels.append(below)
        return levels

    def check(self, level_counts: Integers, n_outputs: int, *, many_way: bool = False) -> None:
        """Make sure that every walk stays inside the arrays and ends at a leaf. `many_way` admits all kinds of node."""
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
        require(self.nodes["kind"] <= (BRANCHES if many_way else LISTED), "node kinds")
        self._check_rules(tree_of, level_counts)
        self._check_links(tree_of)

    def _check_links(self, tree_of: Integers) -> None:
        position = np.arange(len(self.nodes))
        child = self.nodes["child"] + self.node_starts[tree_of]
        counts = self.count_children()
        inside = (child > position) & (counts > 1) & (child + counts <= self.node_starts[tree_of + 1])
        require(np.where(counts == 0, child == position, inside), "links between nodes")
        require(counts.sum() == len(position) - len(self), "each node has one parent")
        reached = np.concatenate([self.node_starts[:-1], _runs(child, counts)])
        require(np.bincount(reached, minlength=len(position)) == 1, "each node has one parent")

    def _check_rules(self, tree_of: Integers, level_counts: Integers) -> None:
        kind, feature, subset = self.nodes["kind"], self.nodes["feature"], self.nodes["subset"]
        has_threshold = (kind == THRESHOLD) | (kind == SHARED_THRESHOLD)
        require(
            np.where(kind == LEAF, feature == NO_FEATURE, (feature >= 0) & (feature < len(level_counts))), "features"
        )
        require(has_threshold | (self.nodes["threshold"] == np.inf), "thresholds")
        require((kind != LEAF) | (subset == NOTHING), "subsets of leaves")
        require((kind == LEAF) | (has_threshold == (subset < RESERVED_WORDS)), "subsets")
        n_levels = level_counts[feature]
        require((kind == LEAF) | (has_threshold == (n_levels == 0)), "kinds of feature")
        first, end = subset + self.subset_starts[tree_of], self.subset_starts[tree_of + 1]
        require(first < end, "subsets")
        has_list = (kind == LISTED) | (kind == BRANCHES)
        last = first + np.select([kind == BITSET, has_list], [n_levels // 32, self.subsets[first]])
        require(last < end, "subsets")


def _runs(firsts: Integers, counts: Integers) -> Integers:
    """`counts[i]` consecutive numbers from each `firsts[i]`."""
    runs: Integers = np.repeat(firsts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
    return runs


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
        return int(_place_in_list(subsets, node["subset"], code) < subsets[node["subset"]])
    return in_bitset(subsets, node["subset"], code)


@inline
def count_branches(node: Any, subsets: Words) -> int:
    if node["kind"] == BRANCHES:
        return int(subsets[node["subset"]]) + 1
    return 0 if node["kind"] == LEAF else 2


@inline
def branch_of(node: Any, subsets: Words, cell: float, is_category: bool) -> int:
    """Which child a cell leads to, at any kind of split."""
    code = (int(cell) + 1 if is_category else 1) if cell == cell else 0
    if node["kind"] > LISTED and code == 0:
        return EVERY_BRANCH
    if node["kind"] == BRANCHES:
        return _place_in_list(subsets, node["subset"], code)
    return int(cell > node["threshold"]) | in_subset(node, subsets, code)


@inner
def _place_in_list(subsets: Words, start: int, code: int) -> int:
    """The position of a code in a sorted list, or the list's length if it is absent."""
    length = int(subsets[start])
    if length == 0:
        return 0
    found, width = start + 1, length
    while width > 1:
        half = width // 2
        found += half * (subsets[found + half] <= code)
        width -= half
    return found - start - 1 if subsets[found] == code else length
