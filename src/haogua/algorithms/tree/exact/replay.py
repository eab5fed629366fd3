"""Repeat the split search at one node of a fitted tree, and list every threshold and level with its score."""

from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from haogua.algorithms.arrays import Floats, Integers, Records
from haogua.algorithms.data import information
from haogua.algorithms.tree.binning import MISSING_BIN, Binned
from haogua.algorithms.tree.exact.c45 import C45Grower
from haogua.algorithms.tree.exact.c45_nodes import NodeRows
from haogua.algorithms.tree.exact.cart import UNBOUNDED, grow_cart
from haogua.algorithms.tree.exact.cart_search import CartParams
from haogua.algorithms.tree.exact.fit import GrowthParams, Impurity, SingleTree
from haogua.algorithms.tree.exact.presort import last_bins_up_to_midpoints, thresholds_between
from haogua.algorithms.tree.exact.running_median import running_medians
from haogua.algorithms.tree.exact.structure import TreeData
from haogua.algorithms.tree.histogram.node_totals import GrowthLimits
from haogua.algorithms.tree.model.decision_path import visits

_IMPURITIES = {"gini": information.gini, "entropy": information.entropy}
_SIDES = [(name, "f8") for name in ("left_weight", "right_weight", "left_mean", "right_mean")]
THRESHOLD_SCORE = np.dtype([("feature", "i8"), ("threshold", "f8"), ("after", "f8"), ("gain", "f8"), *_SIDES])
"""One threshold's score. The means are used only for regression, and are medians under the absolute error."""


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
    if state.has_random_cuts:  # a new search would draw other cuts
        candidates = state.candidates[state.candidates["node"] == node]
    elif isinstance(growth, CartParams):
        stump = growth._replace(limits=GrowthLimits(2, 1, 0.0, -np.inf, len(binned.columns)), min_entropy=0.0)
        bounds = UNBOUNDED if state.grown.bounds is None else tuple(state.grown.bounds[node])
        candidates = grow_cart(rows, stump, n_threads, bounds).candidates
    else:
        candidates = C45Grower(problem, growth, n_threads).candidates_at(NodeRows(np.flatnonzero(shares), rows.weights))
    candidates["node"] = node

    scorer = (_MedianScorer if state.impurity == "absolute_error" else _Scorer)(rows, state.impurity)
    thresholds, levels = [np.zeros(0, THRESHOLD_SCORE)], {}
    for feature, column in enumerate(binned.columns):
        bins, groups = np.unique(column[shares > 0].astype(np.int64), return_inverse=True)
        if binned.is_category[feature]:
            levels[feature] = bins.tolist(), scorer.each(groups)
        elif np.count_nonzero(bins != MISSING_BIN) < 2:
            continue
        elif state.method == "cart" or bins[0] != MISSING_BIN:
            thresholds.append(_score_thresholds(feature, bins, groups, binned, scorer, state))
        else:  # ID3 and C4.5 score the known values, and scale the gain by their share
            known = rows.take(groups > 0)
            own_scorer = _Scorer(known, state.impurity)
            thresholds.append(_score_thresholds(feature, bins[1:], groups[groups > 0] - 1, binned, own_scorer, state))
            thresholds[-1]["gain"] *= known.weights.sum() / rows.weights.sum()
    return NodeSplits(scorer.each(np.zeros(len(rows.y), np.int64)), candidates, np.concatenate(thresholds), levels)


def one_vs_rest_impurity(counts: Floats, impurity: Impurity) -> Floats:
    """The mean impurity after each one-vs-rest split. `counts` is levels by classes."""
    if len(counts) < 2:
        return np.full(len(counts), np.nan)
    sides = counts, counts.sum(axis=0) - counts
    return np.asarray(sum(side.sum(axis=1) * _IMPURITIES[impurity](side) for side in sides) / counts.sum())


class _Scorer:
    """Impurities from sufficient statistics: class counts, or Σw, Σwy and either Σwy² or Σwy log y."""

    def __init__(self, rows: TreeData, impurity: Impurity) -> None:
        self._rows, self._impurity = rows, impurity
        self._mean = np.average(rows.y, weights=rows.weights)

    def each(self, groups: Integers) -> GroupStats:
        """The statistics of each group of rows. The groups are numbered from 0, and none is empty."""
        return self._stats(self._sums(groups))

    def running(self, groups: Integers) -> GroupStats:
        """The statistics of the first group, of the first two together, and so on."""
        return self._stats(np.cumsum(self._sums(groups), axis=0))

    def _sums(self, groups: Integers) -> Floats:
        y, weights, n_classes = self._rows.y, self._rows.weights, self._rows.n_classes
        if n_classes:
            counts = np.bincount(groups * n_classes + y.astype(np.intp), weights, (groups.max() + 1) * n_classes)
            return counts.reshape(-1, n_classes).astype(np.float64)
        terms = (y, rel_entr(y, self._mean)) if self._impurity == "poisson" else (y - self._mean, (y - self._mean) ** 2)
        return np.column_stack([np.bincount(groups, weights * term) for term in (1.0, *terms)])

    def _stats(self, sums: Floats) -> GroupStats:
        if self._rows.n_classes:
            return GroupStats(sums.sum(axis=1), sums, _IMPURITIES[self._impurity](sums))
        weights, means, seconds = sums[:, 0], sums[:, 1] / sums[:, 0], sums[:, 2] / sums[:, 0]
        if self._impurity == "poisson":
            return GroupStats(weights, means[:, None], np.maximum(seconds - rel_entr(means, self._mean), 0))
        return GroupStats(weights, self._mean + means[:, None], np.maximum(seconds - means**2, 0))


class _MedianScorer(_Scorer):
    """For the absolute error, which has no sufficient statistics."""

    def each(self, groups: Integers) -> GroupStats:
        by_group = np.split(np.argsort(groups), np.cumsum(np.bincount(groups))[:-1])
        return GroupStats(*map(np.concatenate, zip(*(self._up_to(rows, [-1]) for rows in by_group), strict=True)))

    def running(self, groups: Integers) -> GroupStats:
        return self._up_to(np.argsort(groups), np.cumsum(np.bincount(groups)) - 1)

    def _up_to(self, rows: Integers, lasts: Integers | list[int]) -> GroupStats:
        medians, errors = running_medians(self._rows.y[rows], self._rows.weights[rows])
        weights = np.cumsum(self._rows.weights[rows])[lasts]
        return GroupStats(weights, medians[lasts, None], errors[lasts] / weights)


def _score_thresholds(
    feature: int, bins: Integers, groups: Integers, binned: Binned, scorer: _Scorer, state: SingleTree
) -> Records:
    """`bins` are those that occur, and `groups` each row's place among them. The scorer has the same rows."""
    n_bins, n_missing = len(bins), int(bins[0] == MISSING_BIN)
    scores = _score_cuts(groups, scorer)[n_missing:]
    if n_missing:  # missing values go to the side that gives the lower impurity
        with_right = _score_cuts((groups - 1) % n_bins, scorer)[:-1]
        scores = np.where(with_right["after"] < scores["after"], with_right, scores)
    edges = binned.edges[binned.starts[feature] : binned.starts[feature + 1]]
    lower, upper = bins[n_missing:-1], bins[n_missing + 1 :]
    if state.method == "c45":
        lower = last_bins_up_to_midpoints(edges, lower, upper)
        upper = lower + 1
    scores["feature"] = feature
    scores["threshold"] = thresholds_between(edges[lower], edges[upper], midway=state.method != "c45")
    return scores


def _score_cuts(groups: Integers, scorer: _Scorer) -> Records:
    """Score the cut after each group but the last."""
    forward, backward = scorer.running(groups), scorer.running(groups.max() - groups)
    scores = np.zeros(groups.max(), THRESHOLD_SCORE)
    for side, stats, cuts in ("left", forward, slice(-1)), ("right", backward, slice(-2, None, -1)):
        scores[f"{side}_weight"], scores[f"{side}_mean"] = stats.weights[cuts], stats.values[cuts, 0]
        scores["after"] += stats.weights[cuts] * stats.impurities[cuts] / forward.weights[-1]
    scores["gain"] = np.maximum(forward.impurities[-1] - scores["after"], 0)
    return scores
