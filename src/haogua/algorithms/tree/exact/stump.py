"""Decision stumps by Gini impurity, for a table that is searched many times with new weights, as in AdaBoost.

Numeric columns are sorted once and scanned in parallel. Categorical columns use the general CART search.
"""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, Records
from haogua.algorithms.data.information import gini
from haogua.algorithms.runtime.jit import kernel, unsigned
from haogua.algorithms.runtime.threads import blocks, run_all, threads_for
from haogua.algorithms.tree.exact import stump_scan
from haogua.algorithms.tree.exact.cart import grow_cart
from haogua.algorithms.tree.exact.cart_search import CartParams
from haogua.algorithms.tree.exact.presort import thresholds_between
from haogua.algorithms.tree.exact.structure import (
    CANDIDATE,
    ELIGIBLE,
    GAIN_PRECISION,
    GrownTree,
    TreeData,
    TreeStructure,
)
from haogua.algorithms.tree.exact.stump_scan import ROW_MASK, STUMP_CUT, TIE, WeightedRows
from haogua.algorithms.tree.model.flat import LEAF, NO_FEATURE, NODE, NOTHING, ONLY_MISSING, THRESHOLD, Tree, Trees


class Stump(NamedTuple):
    grown: GrownTree
    goes_right: Flags | None
    """For each training row, if the split is by a threshold."""


class StumpSearch:
    """The stump search. It needs rows of every class and a numeric column, and ignores the problem's own weights."""

    def __init__(self, problem: TreeData, n_threads: int) -> None:
        values, counts = problem.values, problem.level_counts
        self._values, self._n_classes, self._n_threads = values, problem.n_classes, n_threads
        self._labels = problem.y.astype(np.int64)
        self._numeric, self._categorical = np.flatnonzero(counts == 0), np.flatnonzero(counts)
        self._buckets = stump_scan.new_buckets(len(self._numeric), len(values), problem.n_classes)
        run_all(self._sort, range(len(self._numeric)), threads_for(10 * values.size, n_threads))
        self._rest = problem._replace(values=values[:, self._categorical], level_counts=counts[self._categorical])
        if len(self._categorical):
            self._rest = self._rest._replace(ranked=self._rest.rank(n_threads))

    def best(self, weights: Floats, params: CartParams) -> Stump | None:
        """The best stump for these positive weights, or None if no split gains more than rounding error."""
        by_class = self._sum_by_side(np.zeros(len(weights), bool), weights)[0]
        total = float(by_class.sum())
        shares = by_class / total
        # Near ties must resolve as in the general search, which scores a binary target by its first class alone.
        unsplit = total * float(2 * shares[0] ** 2 if len(shares) == 2 else shares @ shares)
        cuts = self._cuts(WeightedRows(weights, self._labels, shares, total, params.rules.min_leaf_weight, unsplit))
        candidates = np.zeros(self._values.shape[1], CANDIDATE)
        candidates[self._numeric] = self._candidates(cuts, total, float(gini(shares)))
        if len(self._categorical):
            by_levels = grow_cart(self._rest._replace(weights=weights), params, 1)
            candidates[self._categorical] = by_levels.candidates
        candidates["feature"] = np.arange(len(candidates))
        gains = candidates["gain"]
        winner = candidates[np.argmax(gains >= gains.max() * (1 - TIE))]
        if gains.max() < GAIN_PRECISION:
            return None
        if winner["feature"] in self._categorical:
            by_levels.shape.trees.nodes["feature"][0] = winner["feature"]
            return Stump(GrownTree(by_levels.shape, candidates), None)

        column = int(np.searchsorted(self._numeric, winner["feature"]))
        goes_right = stump_scan.rows_on_the_right(self._buckets, column, cuts[column], self._n_classes)
        by_side = self._sum_by_side(goes_right, weights)
        n_rows, n_right = len(weights), np.count_nonzero(goes_right)
        shape = _shape_of(winner, np.vstack([by_class, by_side]))
        shape = shape.with_row_counts(np.array([n_rows, n_rows - n_right, n_right], np.int64))
        return Stump(GrownTree(shape, candidates), goes_right)

    def _sort(self, position: int) -> None:
        column = self._values[:, self._numeric[position]].astype(np.float64)
        stump_scan.bucket_column(self._buckets, position, column, self._labels, self._n_classes)

    def _sum_by_side(self, goes_right: Flags, weights: Floats) -> Floats:
        sums = np.zeros((2, self._n_classes))
        _add_by_side(goes_right, self._labels, weights, sums)
        return sums

    def _cuts(self, rows: WeightedRows) -> Records:
        cuts = np.zeros(len(self._numeric), STUMP_CUT)
        n_threads = threads_for(self._buckets.cells.size, self._n_threads)
        parts = blocks(len(cuts), -(-len(cuts) // n_threads))
        run_all(lambda columns: stump_scan.find_cuts(self._buckets, columns, rows, cuts), parts, n_threads)
        return cuts

    def _candidates(self, cuts: Records, total: float, impurity: float) -> Records:
        candidates, can_cut = np.zeros(len(cuts), CANDIDATE), cuts["gain"] > -np.inf
        rows = self._buckets.orders[np.arange(len(cuts)), [cuts["stop"] - 1, cuts["stop"]]] & ROW_MASK
        lower, upper = self._values[rows, self._numeric].astype(np.float64)
        thresholds = thresholds_between(np.where(np.isnan(lower), -np.inf, lower), upper, midway=True)
        # If a column had no missing values in training, they go to the heavier side at prediction.
        right_is_heavier = total - cuts["left_weight"] > cuts["left_weight"]
        candidates["missing_right"] = can_cut & np.where(self._buckets.n_missing, cuts["start"] > 0, right_is_heavier)
        candidates["standing"], candidates["threshold"] = can_cut * ELIGIBLE, np.where(can_cut, thresholds, np.nan)
        gains = candidates["gain"] = np.maximum(cuts["gain"] / total, 0.0)
        candidates["after"] = np.where(impurity - gains > GAIN_PRECISION * gains, impurity - gains, 0.0)
        return candidates


@kernel
def _add_by_side(goes_right: Flags, labels: Integers, weights: Floats, sums: Floats) -> None:
    for row in range(len(labels)):
        sums[unsigned(goes_right[row]), unsigned(labels[row])] += weights[row]


def _shape_of(split: Records, by_node_and_class: Floats) -> TreeStructure:
    root = split["threshold"], split["feature"], 1, ONLY_MISSING if split["missing_right"] else NOTHING, THRESHOLD
    nodes = np.array([root, *((np.inf, NO_FEATURE, leaf, NOTHING, LEAF) for leaf in (1, 2))], NODE)
    weights = np.cumsum(by_node_and_class, axis=1)[:, -1]
    shares = by_node_and_class / weights[:, None]
    tree = Tree(nodes, np.array([NOTHING, ONLY_MISSING], np.uint32), shares, weights)
    return TreeStructure(Trees.join([tree]), gini(shares), np.arange(3))
