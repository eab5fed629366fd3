"""ID3 (Quinlan, 1986) and C4.5 (Quinlan, 1993 and 1996): multiway splits on categories, thresholds on numbers.

ID3 takes the largest information gain. C4.5 takes the largest gain ratio among the splits with at least the average
gain, after subtracting from a numeric feature's gain an MDL penalty for the number of thresholds tried.
"""

import heapq
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Records
from haogua.algorithms.data import information
from haogua.algorithms.runtime.progress import report_step
from haogua.algorithms.runtime.threads import blocks, run_all, threads_for
from haogua.algorithms.tree.binning import MISSING_BIN
from haogua.algorithms.tree.exact.c45_nodes import (
    UNNUMBERED,
    Node,
    NodeRows,
    NodeSplit,
    Partition,
    breadth_first,
    flatten,
)
from haogua.algorithms.tree.exact.c45_search import BEST_CUT, SplitConstraints, entropy_terms, search_features
from haogua.algorithms.tree.exact.presort import last_bins_up_to_midpoints, sorted_entries, thresholds_between
from haogua.algorithms.tree.exact.structure import (
    BELOW_AVERAGE,
    CANDIDATE,
    ELIGIBLE,
    NO_GAIN,
    NO_SPLIT,
    GrownTree,
    TreeData,
    n_recorded_nodes,
)
from haogua.algorithms.tree.model.flat import BRANCHES, LISTED, SHARED_THRESHOLD, THRESHOLD

_ID3_TIE, _C45_TIE = 1e-10, 1e-6
# C4.5's own constants.
_SIDE_FRACTION, _SIDE_CAP = 0.1, 25.0
_MANY_LEVELS_SHARE = 0.3
_SLACK = 1e-3

_CELLS_PER_TASK = 100_000
_NODES_PER_STEP = 64


class C45Params(NamedTuple):
    is_c45: bool
    max_leaves: int
    max_depth: int
    min_split_weight: float
    min_branch_weight: float
    min_gain: float
    min_entropy: float
    n_declared_classes: int


class C45Grower:
    def __init__(self, problem: TreeData, params: C45Params, n_threads: int) -> None:
        self._problem, self._params, self._n_threads = problem, params, n_threads
        self.binned = problem.rank(n_threads).binned
        self.all_rows = NodeRows(np.arange(len(problem.y)), problem.weights)
        self._labels, total = problem.y.astype(np.intp), problem.weights.sum()
        self._terms = entropy_terms(total)
        side_fraction = _SIDE_FRACTION / params.n_declared_classes if params.is_c45 else 0.0
        tie = _C45_TIE if params.is_c45 else _ID3_TIE
        self._constraints = SplitConstraints(params.min_branch_weight, side_fraction, _SIDE_CAP, tie)
        # A column with one distinct value and missing cells is informative only if missing counts as a value.
        self._max_bins = self.binned.columns.max(axis=1)
        columns = zip(self.binned.columns, self._max_bins, strict=True)
        self._missing_is_value = np.array([((bins == MISSING_BIN) | (bins == top)).all() for bins, top in columns])
        # ID-like columns have a high gain by chance. They are left out of the average, or no other could reach it.
        has_many_levels = problem.level_counts >= _MANY_LEVELS_SHARE * total
        self._sets_average: Flags = ~has_many_levels | has_many_levels.all()

    def grow(self) -> tuple[Node, GrownTree]:
        """Grow best-first, by weighted gain. Return the root of the linked tree, and the same tree as arrays."""
        params, recorded, arrivals = self._params, list[tuple[Node, Records]](), count()
        queue: list[tuple[float, int, int, Node, NodeSplit, Partition | None, int]] = []

        def examine(partition: Partition | None, key: int, depth: int) -> Node:
            sample = partition[key] if partition else self.all_rows
            node = Node(self.count_classes(sample))
            if depth < params.max_depth and self._is_worth_searching(node.counts):
                candidates, cuts = self._search(sample)
                feature = self._choose(candidates, cuts, node.counts.sum())
                if len(recorded) < n_recorded_nodes(len(candidates)):
                    recorded.append((node, self._with_thresholds(candidates, cuts)))
                if feature is not None and candidates["gain"][feature] >= params.min_gain:
                    priority = -candidates["gain"][feature] * node.counts.sum()
                    split = self._split_on(feature, cuts[feature])
                    heapq.heappush(queue, (priority, next(arrivals), depth, node, split, partition, key))
            return node

        root, n_leaves, n_splits = examine(None, 0, 0), 1, 0
        while queue:
            _, _, depth, node, split, above, key = heapq.heappop(queue)
            n_branches = self._problem.level_counts[split.feature] if split.kind == BRANCHES else 2
            if n_leaves + n_branches - 1 > params.max_leaves:
                continue
            partition = Partition(above[key] if above else self.all_rows, split, self.binned)
            node.split, node.children = split, {key: examine(partition, key, depth + 1) for key in partition.keys}
            n_leaves, n_splits = n_leaves + n_branches - 1, n_splits + 1
            if n_splits % _NODES_PER_STEP == 0:
                report_step(n_splits, n_splits + len(queue))
        if params.is_c45:
            _collapse(root)
        self._set_thresholds(root)
        shape = flatten(root, self._problem.level_counts, 0)
        return root, GrownTree(shape, np.concatenate([np.zeros(0, CANDIDATE), *_numbered(recorded)]))

    def candidates_at(self, sample: NodeRows) -> Records:
        """Each feature's best split at a node with these rows."""
        candidates, cuts = self._search(sample)
        self._choose(candidates, cuts, sample.weights.sum())
        return self._with_thresholds(candidates, cuts)

    def count_classes(self, sample: NodeRows) -> Floats:
        return np.bincount(self._labels[sample.rows], sample.weights, self._problem.n_classes).astype(np.float64)

    def _is_worth_searching(self, counts: Floats) -> bool:
        weight, params = counts.sum(), self._params
        is_pure = weight - counts.max() < self._constraints.tie * min(weight, 1)
        if is_pure or weight < params.min_split_weight * (1 - _C45_TIE):
            return False
        return not params.min_entropy or bool(information.entropy(counts) > params.min_entropy)

    def _search(self, sample: NodeRows) -> tuple[Records, Records]:
        n_features, y = len(self.binned.columns), self._problem.y[sample.rows]
        candidates, cuts = np.zeros(n_features, CANDIDATE), np.zeros(n_features, BEST_CUT)
        n_threads = threads_for(10 * n_features * len(y), self._n_threads)

        def search(own: slice) -> None:
            entries = sorted_entries(self.binned.columns[own].take(sample.rows, axis=1))
            kinds = self.binned.is_category[own], self._missing_is_value[own]
            params = self._constraints, self._terms
            search_features(
                entries, y, sample.weights, self._problem.n_classes, *kinds, *params, candidates[own], cuts[own]
            )

        size = max(1, min(_CELLS_PER_TASK // len(y), -(-n_features // n_threads)))
        run_all(search, blocks(n_features, size), n_threads)
        return candidates, cuts

    def _choose(self, candidates: Records, cuts: Records, weight: float) -> int | None:
        """The best feature, the first among ties. C4.5 also records in `candidates` why it rejected others."""
        status, scores, tie = candidates["standing"], candidates["gain"], self._constraints.tie
        if self._params.is_c45:
            candidates["penalty"] = np.log2(np.maximum(cuts["n_tried"], 1)) / weight
            gains = scores - candidates["penalty"]
            status[(cuts["n_tried"] > 0) & (gains < tie)] = NO_GAIN
            averaged = gains[(status == ELIGIBLE) & self._sets_average]
            average = averaged.sum() / len(averaged) if len(averaged) else np.inf
            status[(status == ELIGIBLE) & (gains < average - _SLACK)] = BELOW_AVERAGE
            scores = gains / np.maximum(candidates["split_information"], tie)
        chosen, best = None, 0.0 if self._params.is_c45 else -1.0
        eligible = (status == ELIGIBLE).nonzero()[0]
        for feature, score in zip(eligible.tolist(), scores[eligible].tolist(), strict=True):
            if score > best + tie:
                chosen, best = feature, score
        return chosen

    def _split_on(self, feature: int, cut: np.void) -> NodeSplit:
        """The threshold is provisionally the value above the cut. `_set_thresholds` computes them all at once."""
        is_category = self.binned.is_category[feature]
        if self._missing_is_value[feature]:
            kind, threshold = (LISTED, np.inf) if is_category else (THRESHOLD, -np.inf)
            return NodeSplit(feature, kind, int(self._max_bins[feature]) - 1, threshold)
        if is_category:
            return NodeSplit(feature, BRANCHES, 0, np.inf)
        edges = self.binned.edges[self.binned.starts[feature] : self.binned.starts[feature + 1]]
        last_left, first_right = int(cut["last_left"]), int(cut["first_right"])
        if self._params.is_c45:
            last_left = int(last_bins_up_to_midpoints(edges, last_left, first_right))
            first_right = last_left + 1
        return NodeSplit(feature, SHARED_THRESHOLD, last_left, edges[first_right])

    def _thresholds(self, splits: list[NodeSplit]) -> Floats:
        lower = self.binned.edges[[self.binned.starts[split.feature] + split.last_left for split in splits]]
        upper = np.array([split.threshold for split in splits])
        return thresholds_between(lower, upper, midway=not self._params.is_c45)

    def _set_thresholds(self, root: Node) -> None:
        splits = {node: node.split for node in breadth_first(root) if node.split}
        splits = {node: split for node, split in splits.items() if split.kind == SHARED_THRESHOLD}
        for (node, split), threshold in zip(splits.items(), self._thresholds(list(splits.values())), strict=True):
            node.split = split._replace(threshold=threshold)

    def _with_thresholds(self, candidates: Records, cuts: Records) -> Records:
        candidates["feature"], candidates["threshold"] = np.arange(len(candidates)), np.nan
        numeric = np.flatnonzero(cuts["n_tried"]).tolist()
        candidates["threshold"][numeric] = self._thresholds([self._split_on(each, cuts[each]) for each in numeric])
        candidates["threshold"][self._missing_is_value & (candidates["standing"] != NO_SPLIT)] = -np.inf
        return candidates


def _collapse(root: Node) -> None:
    """Turn into a leaf each subtree that makes as many training errors as its root alone."""
    errors: dict[Node, float] = {}
    for node in reversed(breadth_first(root)):
        as_leaf = node.counts.sum() - node.counts.max()
        errors[node] = sum(errors.pop(child) for child in node.children.values()) if node.split else as_leaf
        if errors[node] >= as_leaf - _SLACK:
            node.make_leaf()


def _numbered(recorded: list[tuple[Node, Records]]) -> Iterator[Records]:
    for node, candidates in sorted(recorded, key=lambda pair: pair[0].number):
        if node.number != UNNUMBERED:
            candidates["node"] = node.number
            yield candidates
