"""Repeat the split search at one node of a fitted tree, and list every threshold and level with its score."""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Records
from haogua.algorithms.data import information
from haogua.algorithms.tree.binning import MISSING_BIN, Binned
from haogua.algorithms.tree.exact.c45 import C45Grower
from haogua.algorithms.tree.exact.c45_nodes import NodeRows
from haogua.algorithms.tree.exact.cart import grow_cart
from haogua.algorithms.tree.exact.cart_search import CartParams
from haogua.algorithms.tree.exact.fit import GrowthParams, Impurity, SingleTree
from haogua.algorithms.tree.exact.presort import last_bins_up_to_midpoints, thresholds_between
from haogua.algorithms.tree.exact.structure import TreeData
from haogua.algorithms.tree.histogram.node_totals import GrowthLimits
from haogua.algorithms.tree.model.decision_path import visits

_IMPURITIES = {"gini": information.gini, "entropy": information.entropy}
_SIDES = [(name, "f8") for name in ("left_weight", "right_weight", "left_mean", "right_mean")]
THRESHOLD_SCORE = np.dtype([("feature", "i8"), ("threshold", "f8"), ("after", "f8"), ("gain", "f8"), *_SIDES])
"""One threshold's score. The means are used only for regression."""


class GroupStats(NamedTuple):
    """For each group of rows: its weight, its class counts or mean target, and its impurity."""

    weights: Floats
    values: Floats
    impurities: Floats


class NodeSplits(NamedTuple):
    whole: GroupStats
    """All of the node's rows, as one group."""
    candidates: Records
    thresholds: Records
    levels: dict[int, tuple[list[int], GroupStats]]
    """For each categorical feature, the codes that occur and the statistics of their rows."""


def replay(state: SingleTree, node: int, problem: TreeData, growth: GrowthParams, n_threads: int) -> NodeSplits | None:
    """Score every split of a node on the given rows. Return None if no row reaches the node."""
    shares = np.zeros(len(problem.y))
    for block, reached in visits(state.grown.tree, problem.values, problem.level_counts > 0, leaves_only=False):
        shares[block] = reached[:, [node]].toarray()[:, 0]
    if not shares.any():
        return None
    problem = problem._replace(ranked=problem.rank(n_threads))
    binned, rows = problem.rank(n_threads).binned, problem.portion(shares)
    if isinstance(growth, CartParams):
        stump = growth._replace(limits=GrowthLimits(2, 1, 0.0, -np.inf, len(binned.columns)), min_entropy=0.0)
        candidates = grow_cart(rows, stump, n_threads).candidates
    else:
        candidates = C45Grower(problem, growth, n_threads).candidates_at(NodeRows(np.flatnonzero(shares), rows.weights))
    candidates["node"] = node

    scorer, thresholds, levels = _Scorer(rows, state.impurity), [np.zeros(0, THRESHOLD_SCORE)], {}
    for feature, column in enumerate(binned.columns):
        bins, positions = np.unique(column[shares > 0].astype(np.int64), return_inverse=True)
        sums = scorer.sum_by(positions)
        if binned.is_category[feature]:
            levels[feature] = bins.tolist(), scorer.groups(sums)
        else:
            thresholds.append(_score_thresholds(feature, bins, sums, binned, scorer, state))
    whole = scorer.groups(scorer.sum_by(np.zeros(len(rows.y), np.int64)))
    return NodeSplits(whole, candidates, np.concatenate(thresholds), levels)


def one_vs_rest_impurity(counts: Floats, impurity: Impurity) -> Floats:
    """The mean impurity after each one-vs-rest split. `counts` is levels by classes."""
    if len(counts) < 2:
        return np.full(len(counts), np.nan)
    sides = counts, counts.sum(axis=0) - counts
    return np.asarray(sum(side.sum(axis=1) * _IMPURITIES[impurity](side) for side in sides) / counts.sum())


class _Scorer:
    """Impurities from sufficient statistics: class counts, or Σw, Σwy and Σwy² with y centred on the node's mean."""

    def __init__(self, rows: TreeData, impurity: Impurity) -> None:
        self._rows, self._impurity = rows, impurity
        self._origin = np.average(rows.y, weights=rows.weights)

    def sum_by(self, groups: Integers) -> Floats:
        y, weights, n_classes = self._rows.y, self._rows.weights, self._rows.n_classes
        if n_classes:
            counts = np.bincount(groups * n_classes + y.astype(np.intp), weights, (groups.max() + 1) * n_classes)
            return counts.reshape(-1, n_classes).astype(np.float64)
        return np.column_stack([np.bincount(groups, weights * (y - self._origin) ** power) for power in range(3)])

    def groups(self, sums: Floats) -> GroupStats:
        if self._rows.n_classes:
            return GroupStats(sums.sum(axis=1), sums, _IMPURITIES[self._impurity](sums))
        weights, means = sums[:, 0], sums[:, 1] / sums[:, 0]
        return GroupStats(weights, self._origin + means[:, None], np.maximum(sums[:, 2] / weights - means**2, 0))

    def risks(self, sums: Floats) -> Floats:
        weights, _, impurities = self.groups(sums)
        risks: Floats = weights * impurities
        return risks


def _score_thresholds(
    feature: int, bins: Integers, sums: Floats, binned: Binned, scorer: _Scorer, state: SingleTree
) -> Records:
    n_missing = int(bins[0] == MISSING_BIN)
    missing, known, bins = sums[:n_missing].sum(axis=0), sums[n_missing:], bins[n_missing:]
    scores = np.zeros(max(len(bins) - 1, 0), THRESHOLD_SCORE)
    if len(scores) == 0:
        return scores
    left, right = np.cumsum(known, axis=0)[:-1], np.cumsum(known[::-1], axis=0)[-2::-1]
    if state.method == "cart":  # missing values go to the side that gives the lower impurity
        with_left = scorer.risks(left + missing) + scorer.risks(right)
        with_right = scorer.risks(right + missing) + scorer.risks(left)
        goes_right = (with_right < with_left)[:, None]
        left, right = left + missing * ~goes_right, right + missing * goes_right
    before, after = scorer.risks(left[:1] + right[:1]), scorer.risks(left) + scorer.risks(right)
    for side, groups in ("left", scorer.groups(left)), ("right", scorer.groups(right)):
        scores[f"{side}_weight"], scores[f"{side}_mean"] = groups.weights, groups.values[:, 0]
    scores["feature"], scores["after"] = feature, after / (scores["left_weight"] + scores["right_weight"])
    scores["gain"] = np.maximum(before - after, 0) / scorer.groups(sums).weights.sum()

    edges, lower, upper = binned.edges[binned.starts[feature] : binned.starts[feature + 1]], bins[:-1], bins[1:]
    if state.method == "c45":
        lower = last_bins_up_to_midpoints(edges, lower, upper)
        upper = lower + 1
    scores["threshold"] = thresholds_between(edges[lower], edges[upper], midway=state.method != "c45")
    return scores
