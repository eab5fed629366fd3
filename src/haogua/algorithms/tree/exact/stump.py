"""CART's first split by Gini impurity, for a table that is searched many times with new weights, as AdaBoost does.

The columns of numbers are sorted once, and scanned side by side. Categories are left to the general search.
"""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, Records
from haogua.algorithms.data.information import gini
from haogua.algorithms.runtime.jit import kernel, unsigned
from haogua.algorithms.runtime.threads import blocks, run_all, threads_worth
from haogua.algorithms.tree.exact.cart import grow_cart
from haogua.algorithms.tree.exact.cart_search import CartSettings
from haogua.algorithms.tree.exact.presort import thresholds_between
from haogua.algorithms.tree.exact.structure import CANDIDATE, ELIGIBLE, Grown, Problem, Shape
from haogua.algorithms.tree.exact.stump_scan import (
    CUT,
    ROW_MASK,
    TIE,
    Weighing,
    divide_column,
    find_cuts,
    new_stretches,
    rows_on_the_right,
)
from haogua.algorithms.tree.model.flat import LEAF, NO_FEATURE, NODE, NOTHING, ONLY_MISSING, THRESHOLD, Tree, Trees

_GAIN_PRECISION = 1e-9


class Stump(NamedTuple):
    grown: Grown
    goes_right: Flags | None
    """For each training row, if the split is by a threshold."""


class StumpSearch:
    """The problem has classes, each with rows, and at least one column of numbers. Its weights play no part."""

    def __init__(self, problem: Problem, n_threads: int) -> None:
        values, counts = problem.values, problem.level_counts
        self._values, self._n_classes, self._n_threads = values, problem.n_classes, n_threads
        self._labels = problem.y.astype(np.int64)
        self._numbers, self._categories = np.flatnonzero(counts == 0), np.flatnonzero(counts)
        self._stretches = new_stretches(len(self._numbers), len(values), problem.n_classes)
        run_all(self._sort, range(len(self._numbers)), threads_worth(10 * values.size, n_threads))
        self._rest = problem._replace(values=values[:, self._categories], level_counts=counts[self._categories])
        if len(self._categories):
            self._rest = self._rest._replace(ranked=self._rest.rank(n_threads))

    def best(self, weights: Floats, settings: CartSettings) -> Stump | None:
        """None if no split gains more than rounding error. Every weight is above 0."""
        by_class = self._sum_by_side(np.zeros(len(weights), bool), weights)[0]
        total = float(by_class.sum())
        shares = by_class / total
        # Near ties must fall as in the general search, which scores two classes by the first alone.
        unsplit = total * float(2 * shares[0] ** 2 if len(shares) == 2 else shares @ shares)
        cuts = self._cuts(Weighing(weights, self._labels, shares, total, settings.rules.min_leaf_weight, unsplit))
        candidates = np.zeros(self._values.shape[1], CANDIDATE)
        candidates[self._numbers] = self._candidates(cuts, total, float(gini(shares)))
        if len(self._categories):
            by_levels = grow_cart(self._rest._replace(weights=weights), settings, 1)
            candidates[self._categories] = by_levels.candidates
        candidates["feature"] = np.arange(len(candidates))
        gains = candidates["gain"]
        winner = candidates[np.argmax(gains >= gains.max() * (1 - TIE))]
        if gains.max() < _GAIN_PRECISION:
            return None
        if winner["feature"] in self._categories:
            by_levels.shape.trees.nodes["feature"][0] = winner["feature"]
            return Stump(Grown(by_levels.shape, candidates), None)

        column = int(np.searchsorted(self._numbers, winner["feature"]))
        goes_right = rows_on_the_right(self._stretches, column, cuts[column], self._n_classes)
        by_side = self._sum_by_side(goes_right, weights)
        return Stump(Grown(_shape_of(winner, np.vstack([by_class, by_side])), candidates), goes_right)

    def _sort(self, position: int) -> None:
        column = self._values[:, self._numbers[position]].astype(np.float64)
        divide_column(self._stretches, position, column, self._labels, self._n_classes)

    def _sum_by_side(self, goes_right: Flags, weights: Floats) -> Floats:
        sums = np.zeros((2, self._n_classes))
        _add_by_side(goes_right, self._labels, weights, sums)
        return sums

    def _cuts(self, rows: Weighing) -> Records:
        cuts, n_threads = np.zeros(len(self._numbers), CUT), threads_worth(self._stretches.cells.size, self._n_threads)
        parts = blocks(len(cuts), -(-len(cuts) // n_threads))
        run_all(lambda columns: find_cuts(self._stretches, columns, rows, cuts), parts, n_threads)
        return cuts

    def _candidates(self, cuts: Records, total: float, impurity: float) -> Records:
        candidates, can_cut = np.zeros(len(cuts), CANDIDATE), cuts["gain"] > -np.inf
        rows = self._stretches.orders[np.arange(len(cuts)), [cuts["stop"] - 1, cuts["stop"]]] & ROW_MASK
        lower, upper = self._values[rows, self._numbers].astype(np.float64)
        thresholds = thresholds_between(np.where(np.isnan(lower), -np.inf, lower), upper, midway=True)
        # Where the table has no missing cell, a later one goes with the heavier side.
        right_is_heavier = total - cuts["left_weight"] > cuts["left_weight"]
        candidates["missing_right"] = can_cut & np.where(self._stretches.n_missing, cuts["start"] > 0, right_is_heavier)
        candidates["standing"], candidates["threshold"] = can_cut * ELIGIBLE, np.where(can_cut, thresholds, np.nan)
        gains = candidates["gain"] = np.maximum(cuts["gain"] / total, 0.0)
        candidates["after"] = np.where(impurity - gains > _GAIN_PRECISION * gains, impurity - gains, 0.0)
        return candidates


@kernel
def _add_by_side(goes_right: Flags, labels: Integers, weights: Floats, sums: Floats) -> None:
    for row in range(len(labels)):
        sums[unsigned(goes_right[row]), unsigned(labels[row])] += weights[row]


def _shape_of(split: Records, by_node_and_class: Floats) -> Shape:
    root = split["threshold"], split["feature"], 1, ONLY_MISSING if split["missing_right"] else NOTHING, THRESHOLD
    nodes = np.array([root, *((np.inf, NO_FEATURE, leaf, NOTHING, LEAF) for leaf in (1, 2))], NODE)
    weights = np.cumsum(by_node_and_class, axis=1)[:, -1]
    shares = by_node_and_class / weights[:, None]
    tree = Tree(nodes, np.array([NOTHING, ONLY_MISSING], np.uint32), shares, weights)
    return Shape(Trees.join([tree]), gini(shares), np.arange(3))
