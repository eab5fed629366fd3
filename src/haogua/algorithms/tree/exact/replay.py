"""Go back to one node of a grown tree, and list all that it had to choose from."""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Records
from haogua.algorithms.data import information
from haogua.algorithms.tree.binning import MISSING_BIN, Binned
from haogua.algorithms.tree.exact.c45 import ManyWayGrower
from haogua.algorithms.tree.exact.c45_nodes import Sample
from haogua.algorithms.tree.exact.cart import grow_cart
from haogua.algorithms.tree.exact.cart_search import CartSettings
from haogua.algorithms.tree.exact.fit import Growth, Impurity, SingleTree
from haogua.algorithms.tree.exact.presort import last_bins_up_to_midpoints, thresholds_between
from haogua.algorithms.tree.exact.structure import Problem
from haogua.algorithms.tree.histogram.node_totals import Limits
from haogua.algorithms.tree.model.decision_path import visits

_SIDES = [(name, "f8") for name in ("left_weight", "right_weight", "left_mean", "right_mean")]
THRESHOLD_SCORE = np.dtype([("feature", "i8"), ("threshold", "f8"), ("after", "f8"), ("gain", "f8"), *_SIDES])
"""The means are those of a numeric target."""


class Groups(NamedTuple):
    """Rows in groups: the weight of each, its class counts or its mean, and its impurity."""

    weights: Floats
    answers: Floats
    impurities: Floats


class Replay(NamedTuple):
    whole: Groups
    """One group."""
    candidates: Records
    thresholds: Records
    levels: dict[int, tuple[list[int], Groups]]
    """For each category feature: the codes that occur, and their rows."""


def replay(state: SingleTree, node: int, problem: Problem, growth: Growth, n_threads: int) -> Replay | None:
    """None if no row reaches the node."""
    shares = np.zeros(len(problem.y))
    for block, reached in visits(state.grown.tree, problem.values, problem.level_counts > 0, leaves_only=False):
        shares[block] = reached[:, [node]].toarray()[:, 0]
    if not shares.any():
        return None
    problem = problem._replace(ranked=problem.rank(n_threads))
    binned, rows = problem.rank(n_threads).binned, problem.portion(shares)
    if isinstance(growth, CartSettings):
        stump = growth._replace(limits=Limits(2, 1, 0.0, -np.inf, len(binned.columns)), min_entropy=0.0)
        candidates = grow_cart(rows, stump, n_threads).candidates
    else:
        candidates = ManyWayGrower(problem, growth, n_threads).weigh(Sample(np.flatnonzero(shares), rows.weights))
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
    return Replay(whole, candidates, np.concatenate(thresholds), levels)


def against_the_rest(counts: Floats, impurity: Impurity) -> Floats:
    """From levels by classes: the mean impurity after each level is split from the others."""
    if len(counts) < 2:
        return np.full(len(counts), np.nan)
    measure = information.gini if impurity == "gini" else information.entropy
    return np.asarray(
        sum(side.sum(axis=1) * measure(side) for side in (counts, counts.sum(axis=0) - counts)) / counts.sum()
    )


class _Scorer:
    """A group's sums are its class counts, or its Σw, Σwy and Σwy², with y measured from the node's mean."""

    def __init__(self, rows: Problem, impurity: Impurity) -> None:
        self._rows, self._impurity = rows, impurity
        self._origin = np.average(rows.y, weights=rows.weights)

    def sum_by(self, groups: Integers) -> Floats:
        y, weights, n_classes = self._rows.y, self._rows.weights, self._rows.n_classes
        if n_classes:
            counts = np.bincount(groups * n_classes + y.astype(np.intp), weights, (groups.max() + 1) * n_classes)
            return counts.reshape(-1, n_classes).astype(np.float64)
        return np.column_stack([np.bincount(groups, weights * (y - self._origin) ** power) for power in range(3)])

    def groups(self, sums: Floats) -> Groups:
        if self._rows.n_classes:
            measure = information.gini if self._impurity == "gini" else information.entropy
            return Groups(sums.sum(axis=1), sums, measure(sums))
        weights, means = sums[:, 0], sums[:, 1] / sums[:, 0]
        return Groups(weights, self._origin + means[:, None], np.maximum(sums[:, 2] / weights - means**2, 0))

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
    if state.method == "cart":  # missing cells join the side that they suit
        with_left, with_right = (
            scorer.risks(one + missing) + scorer.risks(other) for one, other in ((left, right), (right, left))
        )
        goes_right = (with_right < with_left)[:, None]
        left, right = left + missing * ~goes_right, right + missing * goes_right
    before, after = scorer.risks(left[:1] + right[:1]), scorer.risks(left) + scorer.risks(right)
    for side, groups in ("left", scorer.groups(left)), ("right", scorer.groups(right)):
        scores[f"{side}_weight"], scores[f"{side}_mean"] = groups.weights, groups.answers[:, 0]
    scores["feature"], scores["after"] = feature, after / (scores["left_weight"] + scores["right_weight"])
    scores["gain"] = np.maximum(before - after, 0) / scorer.groups(sums).weights.sum()

    edges, lower, upper = binned.edges[binned.starts[feature] : binned.starts[feature + 1]], bins[:-1], bins[1:]
    if state.method == "c45":
        lower = last_bins_up_to_midpoints(edges, lower, upper)
        upper = lower + 1
    scores["threshold"] = thresholds_between(edges[lower], edges[upper], midway=state.method != "c45")
    return scores
