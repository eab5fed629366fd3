"""A single tree's nodes and the splits that it weighed: what growing returns and pruning reshapes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, Matrix, Records, require, require_finite
from haogua.algorithms.tree.exact.presort import Ranked, rank_table
from haogua.algorithms.tree.model.flat import BRANCHES, LEAF, NO_FEATURE, NODE, NOTHING, Tree, Trees

MOST_LEVELS_NOTED = 10
CANDIDATE = np.dtype(
    [
        ("node", "<i4"),
        ("feature", "<i4"),
        ("standing", "u1"),
        ("missing_right", "u1"),
        ("n_levels", "<u2"),
        ("levels", "<u2", MOST_LEVELS_NOTED),
        ("threshold", "<f8"),
        ("gain", "<f8"),
        ("after", "<f8"),
        ("known", "<f8"),
        ("penalty", "<f8"),
        ("split_information", "<f8"),
    ],
    align=True,
)
"""A feature's best split at a node. `after` is the mean impurity of the branches, and `known` the share of rows that
have a value. CART notes the first few codes that a subset sends right."""
NO_SPLIT, ELIGIBLE, BELOW_AVERAGE, NO_GAIN = range(4)
"""A candidate's standing. The last two are C4.5's reasons to pass over one."""

_MOST_NODES_NOTED = 31
_MOST_CANDIDATES_NOTED = 2000
_TIE = 1e-9


def nodes_to_note(n_features: int) -> int:
    """How many of the first nodes keep their candidates."""
    return max(1, min(_MOST_NODES_NOTED, _MOST_CANDIDATES_NOTED // n_features))


class Problem(NamedTuple):
    """Rows to grow or to judge a tree on. `n_classes` is 0 for a numeric target."""

    values: Matrix
    level_counts: Integers
    y: Floats
    weights: Floats
    n_classes: int
    ranked: Ranked | None = None
    """Given where many trees share one table, and never changed."""

    def take(self, rows: Flags) -> "Problem":
        return self._replace(values=self.values[rows], y=self.y[rows], weights=self.weights[rows], ranked=None)

    def portion(self, fractions: Floats) -> "Problem":
        """This much of each row's weight."""
        return self._replace(weights=self.weights * fractions).take(fractions > 0)

    def rank(self, n_threads: int) -> Ranked:
        return self.ranked or rank_table(self.values, self.level_counts, n_threads)


@dataclass(frozen=True)
class Shape:
    """One tree, level by level. A leaf without weight stands for all the levels that no row of its parent had."""

    trees: Trees
    impurities: Floats
    numbers: Integers
    """Each node's position in the tree as it was grown, which pruning doesn't change."""

    @cached_property
    def tree(self) -> Tree:
        return self.trees[0]

    @cached_property
    def levels(self) -> list[Integers]:
        return self.trees.levels()

    @cached_property
    def parents(self) -> Integers:
        """-1 for the root."""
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
        risks: Floats = self.impurities * (self.trees.weights / self.trees.weights[0])
        return risks

    def breadths(self, level_counts: Integers) -> Integers:
        """Each node's number of branches, with one for every level, as textbooks count them."""
        nodes = self.trees.nodes
        return np.where(nodes["kind"] == BRANCHES, level_counts[nodes["feature"]], np.where(self.is_leaf, 0, 2))

    def count_leaves(self, level_counts: Integers) -> int:
        return 1 + int((self.breadths(level_counts) - 1)[~self.is_leaf].sum())

    def cut(self, at: Flags) -> "Shape":
        """Make leaves of some nodes."""
        kept = np.ones(len(at), bool)
        for level in self.levels[1:]:
            kept[level] = kept[self.parents[level]] & ~at[self.parents[level]]
        nodes = self.trees.nodes.copy()
        cut = np.flatnonzero(at)
        for field, value in ("kind", LEAF), ("feature", NO_FEATURE), ("threshold", np.inf), ("subset", NOTHING):
            nodes[field][cut] = value
        nodes["child"][cut] = cut
        order = np.flatnonzero(kept)
        return Shape(in_order(self.tree._replace(nodes=nodes), order), self.impurities[order], self.numbers[order])

    def with_ties_to(self, class_order: Integers) -> "Shape":
        return replace(self, trees=replace(self.trees, values=break_ties(self.trees.values, class_order)))

    def check(self, level_counts: Integers, n_outputs: int, many_way: bool) -> None:
        self.trees.check(level_counts, n_outputs, many_way=many_way)
        nodes, weights, n_children = self.trees.nodes, self.trees.weights, self.trees.count_children()
        require(len(self.trees) == 1, "number of trees")
        firsts = np.cumsum(n_children) - n_children + 1
        require(self.is_leaf | (nodes["child"] == firsts), "order of the nodes")
        require(~np.isnan(nodes["threshold"]) & (n_children <= self.breadths(level_counts)), "splits")
        require_finite(self.impurities, nodes.shape, "impurities")
        require(self.numbers.shape == nodes.shape and self.numbers.min() >= 0, "node numbers")
        require(weights[0] > 0 and weights.min() >= 0 and weights.max() < 1e200, "node weights")
        adds_up = np.isclose(self.sum_over_children(weights), weights, atol=0)
        require(self.is_leaf | (adds_up & (weights > 0)), "node weights")


class Grown(NamedTuple):
    shape: Shape
    candidates: Records


def in_order(tree: Tree, order: Integers) -> Trees:
    """The nodes at these positions, with their links renumbered."""
    positions = np.empty(len(tree.nodes), np.uint32)
    positions[order] = np.arange(len(order))
    nodes = tree.nodes.view(np.int64).reshape(len(tree.nodes), -1)[order].reshape(-1).view(NODE)
    nodes["child"] = positions[nodes["child"]]
    return Trees.join([Tree(nodes, tree.subsets, tree.values[order], tree.weights[order])])


def break_ties(shares: Floats, class_order: Integers) -> Floats:
    """Among the largest shares of each row, make sure that the class that comes first in `class_order` wins.

    It is raised by the last bit if need be, so that the most probable class is always the predicted one.
    """
    if len(class_order) == 0:
        return shares
    largest = shares.max(axis=1)
    winners = class_order[(shares[:, class_order] >= largest[:, None] - _TIE).argmax(axis=1)]
    rows = np.flatnonzero(winners != shares.argmax(axis=1))
    shares = shares.copy()
    shares[rows, winners[rows]] = np.nextafter(largest[rows], 1.0)
    return shares
