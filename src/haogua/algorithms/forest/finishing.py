"""What is done to a forest's tree once it is grown, pruning and monotonic constraints, and its nodes' impurities."""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr

from haogua.algorithms.arrays import Flags, Floats, Integers, Records, Rows, require
from haogua.algorithms.forest.quantiles import first_marked
from haogua.algorithms.runtime.jit import kernel
from haogua.algorithms.tree.histogram.splitting import ABSOLUTE, ENTROPY
from haogua.algorithms.tree.isotonic import Directions, make_monotonic
from haogua.algorithms.tree.model.flat import LEAF, Tree, Trees, make_leaf


@dataclass(frozen=True)
class Impurities:
    """The impurities of regression trees' nodes. Only those that don't follow from the others are listed.

    Any other leaf is pure, and any other split has its children's variance plus that between their means. So a forest
    of full-grown trees lists few.
    """

    positions: Integers
    values: Floats

    @staticmethod
    def of(tree: Tree, impurities: Floats, *, holds_means: bool) -> "Impurities":
        positions = np.flatnonzero((impurities > 0) & (tree.nodes["kind"] == LEAF) if holds_means else tree.weights)
        return Impurities(positions, impurities[positions])

    @staticmethod
    def join(parts: list["Impurities"], trees: Trees) -> "Impurities":
        positions = [own.positions + start for own, start in zip(parts, trees.node_starts, strict=False)]
        return Impurities(np.concatenate(positions), np.concatenate([own.values for own in parts]))

    def of_tree(self, trees: Trees, index: int) -> "Impurities":
        own = slice(*np.searchsorted(self.positions, trees.node_starts[index : index + 2]))
        return Impurities(self.positions[own] - trees.node_starts[index], self.values[own])

    def by_node(self, tree: Tree) -> Floats:
        impurities = np.full(len(tree.nodes), np.nan)
        impurities[self.positions] = self.values
        _fill_variances(tree.nodes, tree.values, tree.weights, impurities)
        return impurities

    def check(self, trees: Trees) -> None:
        require(self.positions.ndim == 1 and self.positions.shape == self.values.shape, "impurities")
        require((self.positions >= 0) & (self.positions < len(trees.nodes)), "impurities")
        require(np.diff(self.positions) > 0, "impurities")


def class_impurities(proportions: Floats, criterion: int) -> Floats:
    terms = entr(proportions) / np.log(2) if criterion == ENTROPY else proportions * (1 - proportions)
    return np.asarray(terms.sum(axis=1))


def prune(tree: Tree, impurities: Floats, alpha: float, leaf_of_row: Rows) -> tuple[Tree, Floats]:
    """The smallest subtree that minimises the mean impurity plus `alpha` for each leaf. The rows move to its leaves."""
    nodes, is_cut = tree.nodes.copy(), np.zeros(len(tree.nodes), bool)
    _find_cuts(nodes, impurities * (tree.weights / tree.weights[0]) + alpha, is_cut)
    ends = first_marked(Trees.join([tree]), is_cut)
    is_kept = ends == np.arange(len(nodes))
    positions = np.cumsum(is_kept) - 1
    nodes["child"], leaf_of_row[:] = positions[nodes["child"]], positions[ends[leaf_of_row]]
    return Tree(nodes[is_kept], tree.subsets, tree.values[is_kept], tree.weights[is_kept]), impurities[is_kept]


def constrain(tree: Tree, directions: Directions, level_counts: Integers, criterion: int) -> None:
    """Make the tree's value, or its proportion of the second class, monotonic."""
    values = tree.values[:, -1].copy()
    make_monotonic(tree.nodes, tree.subsets, values, tree.weights, directions, level_counts)
    if criterion != ABSOLUTE:
        _average_children(tree.nodes, values, tree.weights)
    tree.values[:, 0] = 1 - values
    tree.values[:, -1] = values


@kernel
def _find_cuts(nodes: Records, costs: Floats, is_cut: Flags) -> None:
    for node in range(len(nodes) - 1, -1, -1):
        left = nodes[node]["child"]
        if left != node and costs[left] + costs[left + 1] < costs[node]:
            costs[node] = costs[left] + costs[left + 1]
        else:
            is_cut[node] = True
            make_leaf(nodes, node)


@kernel
def _average_children(nodes: Records, values: Floats, weights: Floats) -> None:
    for node in range(len(nodes) - 1, -1, -1):
        left = nodes[node]["child"]
        if left != node:
            values[node] = values[left] + (values[left + 1] - values[left]) / (1 + weights[left] / weights[left + 1])


@kernel
def _fill_variances(nodes: Records, values: Floats, weights: Floats, variances: Floats) -> None:
    for node in range(len(nodes) - 1, -1, -1):
        if variances[node] != variances[node]:
            left, variances[node] = np.int64(nodes[node]["child"]), 0.0
            for child in range(left, left + 2 * (left != node)):
                excess = values[child, 0] - values[node, 0]
                variances[node] += weights[child] / weights[node] * (variances[child] + excess * excess)
