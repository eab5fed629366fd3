"""The records that growing and pruning share: the training data, the tree's nodes and the candidate splits."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, Matrix, Records, require, require_finite
from haogua.algorithms.tree.exact.presort import RankedTable, rank_table
from haogua.algorithms.tree.model.flat import BRANCHES, LEAF, NO_FEATURE, NODE, NOTHING, Tree, Trees

MAX_RECORDED_LEVELS = 10
CANDIDATE = np.dtype(
    [
        ("node", "<i4"),
        ("feature", "<i4"),
        ("standing", "u1"),
        ("missing_right", "u1"),
        ("n_levels", "<u2"),
        ("levels", "<u2", MAX_RECORDED_LEVELS),
        ("threshold", "<f8"),
        ("gain", "<f8"),
        ("after", "<f8"),
        ("known", "<f8"),
        ("penalty", "<f8"),
        ("split_information", "<f8"),
    ],
    align=True,
)
"""A feature's best split at a node. `after` is the mean impurity of the branches, and `known` the fraction of rows with
a known value. For a categorical split, CART records the first few codes that go right."""
NO_SPLIT, ELIGIBLE, BELOW_AVERAGE, NO_GAIN = range(4)
"""A candidate's status, in the field "standing". The last two are C4.5's reasons to reject it."""

_MAX_RECORDED_NODES = 31
_MAX_RECORDED_CANDIDATES = 2000
_TIE = 1e-9
GAIN_PRECISION = 1e-9


def n_recorded_nodes(n_features: int) -> int:
    """How many of the first nodes keep their candidates."""
    return max(1, min(_MAX_RECORDED_NODES, _MAX_RECORDED_CANDIDATES // n_features))


class TreeData(NamedTuple):
    """The rows that a tree is grown or validated on. `n_classes` is 0 for regression."""

    values: Matrix
    level_counts: Integers
    y: Floats
    weights: Floats
    n_classes: int
    ranked: RankedTable | None = None
    """A presorted table that many trees share. It is never modified."""

    def take(self, rows: Flags) -> "TreeData":
        return self._replace(values=self.values[rows], y=self.y[rows], weights=self.weights[rows], ranked=None)

    def portion(self, fractions: Floats) -> "TreeData":
        """Scale each row's weight by its fraction, and drop the rows whose fraction is 0."""
        return self._replace(weights=self.weights * fractions).take(fractions > 0)

    def rank(self, n_threads: int) -> RankedTable:
        return self.ranked or rank_table(self.values, self.level_counts, n_threads)


@dataclass(frozen=True)
class TreeStructure:
    """One tree in breadth-first order. A leaf of zero weight stands for all the levels that its parent never saw."""

    trees: Trees
    impurities: Floats
    numbers: Integers
    """Each node's number, which is the same in the unpruned tree and the pruned one."""
    row_counts: Integers | None = None
    """The number of CART's training rows at each node. None if those are the weights, and in older files."""
    bounds: Floats | None = None
    """Under a monotonic constraint: each node's lowest and highest allowed value of its last output."""
    unclipped: Floats | None = None
    """Under a monotonic constraint: the nodes' values before they were clipped to their bounds."""

    @property
    def row_values(self) -> Floats:
        """The class shares, mean or median of each node's training rows."""
        return self.trees.values if self.unclipped is None else self.unclipped

    @cached_property
    def tree(self) -> Tree:
        return self.trees[0]

    @cached_property
    def levels(self) -> list[Integers]:
        return self.trees.levels()

    @cached_property
    def parents(self) -> Integers:
        """Each node's parent, and -1 for the root."""
        counts = self.trees.count_children()
        return np.concatenate([[-1], np.repeat(np.arange(len(counts)), counts)])

    @property
    def is_leaf(self) -> Flags:
        flags: Flags = self.trees.nodes["kind"] == LEAF
        return flags

    def sum_over_children(self, by_node: Floats) -> Floats:
        return np.bincount(self.parents[1:], by_node[1:], len(by_node)).astype(np.float64)

    def gains(self) -> Floats:
        """How much each split lowers the mean impurity of the whole tree."""
        risks = self.risks()
        return np.where(self.is_leaf, 0.0, np.maximum(risks - self.sum_over_children(risks), 0.0))

    def gain_by_feature(self, n_features: int) -> Floats:
        splits = ~self.is_leaf
        return np.bincount(self.trees.nodes["feature"][splits], self.gains()[splits], n_features).astype(np.float64)

    def risks(self) -> Floats:
        """Each node's impurity times its fraction of the total weight: R(t) in CART."""
        risks: Floats = self.impurities * (self.trees.weights / self.trees.weights[0])
        return risks

    def n_branches(self, level_counts: Integers) -> Integers:
        """Each node's number of branches, with one for every level, as textbooks count them."""
        nodes = self.trees.nodes
        return np.where(nodes["kind"] == BRANCHES, level_counts[nodes["feature"]], np.where(self.is_leaf, 0, 2))

    def count_leaves(self, level_counts: Integers) -> int:
        return 1 + int((self.n_branches(level_counts) - 1)[~self.is_leaf].sum())

    def cut(self, at: Flags) -> "TreeStructure":
        """Turn the flagged nodes into leaves, and drop their descendants."""
        kept = np.ones(len(at), bool)
        for level in self.levels[1:]:
            kept[level] = kept[self.parents[level]] & ~at[self.parents[level]]
        nodes = self.trees.nodes.copy()
        cut = np.flatnonzero(at)
        for field, value in ("kind", LEAF), ("feature", NO_FEATURE), ("threshold", np.inf), ("subset", NOTHING):
            nodes[field][cut] = value
        nodes["child"][cut] = cut
        order = np.flatnonzero(kept)
        by_node = self.impurities, self.numbers, self.row_counts, self.bounds, self.unclipped
        taken: list[Any] = [None if own is None else own[order] for own in by_node]
        return TreeStructure(reorder_nodes(self.tree._replace(nodes=nodes), order), *taken)

    def with_row_counts(self, counts: Integers) -> "TreeStructure":
        return self if np.array_equal(counts, self.trees.weights) else replace(self, row_counts=counts)

    def within(self, bounds: Floats) -> "TreeStructure":
        """Clip each node's number, or its probability of the second of two classes."""
        last = np.clip(self.trees.values[:, -1], *bounds.T)
        values = np.column_stack([1 - last, last][-self.trees.values.shape[1] :])
        return replace(self, trees=replace(self.trees, values=values), bounds=bounds, unclipped=self.trees.values)

    def with_tie_order(self, class_order: Integers) -> "TreeStructure":
        return replace(self, trees=replace(self.trees, values=break_ties(self.trees.values, class_order)))

    def check(self, level_counts: Integers, n_outputs: int, many_way: bool) -> None:
        self.trees.check(level_counts, n_outputs, many_way=many_way)
        nodes, weights, n_children = self.trees.nodes, self.trees.weights, self.trees.count_children()
        require(len(self.trees) == 1, "number of trees")
        firsts = np.cumsum(n_children) - n_children + 1
        require(self.is_leaf | (nodes["child"] == firsts), "order of the nodes")
        require(~np.isnan(nodes["threshold"]) & (n_children <= self.n_branches(level_counts)), "splits")
        require_finite(self.impurities, nodes.shape, "impurities")
        require(self.numbers.shape == nodes.shape and self.numbers.min() >= 0, "node numbers")
        require(self.row_counts is None or self.row_counts.shape == nodes.shape, "row counts")
        require(self.bounds is None or self.bounds.shape == (len(nodes), 2), "bounds of the nodes")
        require_finite(self.row_values, self.trees.values.shape, "node values")
        require(weights[0] > 0 and weights.min() >= 0 and weights.max() < 1e200, "node weights")
        adds_up = np.isclose(self.sum_over_children(weights), weights, atol=0)
        require(self.is_leaf | (adds_up & (weights > 0)), "node weights")


class GrownTree(NamedTuple):
    shape: TreeStructure
    candidates: Records


def positions_in(order: Integers, n_nodes: int) -> Integers:
    """The inverse of `order`: each node's position in it."""
    positions = np.zeros(n_nodes, np.int64)
    positions[order] = np.arange(len(order))
    return positions


def reorder_nodes(tree: Tree, order: Integers) -> Trees:
    """The nodes at these positions, with their links renumbered."""
    nodes = tree.nodes.view(np.int64).reshape(len(tree.nodes), -1)[order].reshape(-1).view(NODE)
    nodes["child"] = positions_in(order, len(tree.nodes))[nodes["child"]]
    return Trees.join([Tree(nodes, tree.subsets, tree.values[order], tree.weights[order])])


def break_ties(shares: Floats, class_order: Integers) -> Floats:
    """Resolve ties for the highest probability in favour of the class that comes first in `class_order`.

    Its probability is raised by one ulp if necessary, so that `predict` is always the argmax of `predict_proba`.
    """
    if len(class_order) == 0:
        return shares
    largest = shares.max(axis=1)
    winners = class_order[(shares[:, class_order] >= largest[:, None] - _TIE).argmax(axis=1)]
    rows = np.flatnonzero(winners != shares.argmax(axis=1))
    shares = shares.copy()
    shares[rows, winners[rows]] = np.nextafter(largest[rows], 1.0)
    return shares
