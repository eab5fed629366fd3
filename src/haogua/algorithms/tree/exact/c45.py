"""ID3 (Quinlan, 1986) and C4.5 (Quinlan, 1993 and 1996): a branch for every level, and a threshold for a number.

ID3 takes the largest information gain. C4.5 takes the largest gain ratio among the splits that gain at least the
average, after charging each threshold for the choice that it had.
"""

import heapq
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Records
from haogua.algorithms.data import information
from haogua.algorithms.runtime.progress import report_step
from haogua.algorithms.runtime.threads import blocks, run_all, threads_worth
from haogua.algorithms.tree.binning import MISSING_BIN
from haogua.algorithms.tree.exact.c45_nodes import UNNUMBERED, Division, Node, Sample, Split, flatten, level_by_level
from haogua.algorithms.tree.exact.c45_search import CUT, Demands, entropy_terms, search_features
from haogua.algorithms.tree.exact.presort import last_bins_up_to_midpoints, sorted_entries, thresholds_between
from haogua.algorithms.tree.exact.structure import (
    BELOW_AVERAGE,
    CANDIDATE,
    ELIGIBLE,
    NO_GAIN,
    NO_SPLIT,
    Grown,
    Problem,
    nodes_to_note,
)
from haogua.algorithms.tree.model.flat import BRANCHES, LISTED, SHARED_THRESHOLD, THRESHOLD

_ID3_TIE, _C45_TIE = 1e-10, 1e-6
# C4.5's own constants.
_SIDE_SHARE, _MOST_SIDE = 0.1, 25.0
_MANY_LEVELS_SHARE = 0.3
_SLACK = 1e-3

_CELLS_A_TASK = 100_000
_NODES_A_STEP = 64


class ManyWaySettings(NamedTuple):
    is_c45: bool
    max_leaves: int
    max_depth: int
    min_split_weight: float
    least_branch: float
    min_gain: float
    min_entropy: float
    n_declared_classes: int


class ManyWayGrower:
    def __init__(self, problem: Problem, settings: ManyWaySettings, n_threads: int) -> None:
        self._problem, self._settings, self._n_threads = problem, settings, n_threads
        self.binned = problem.rank(n_threads).binned
        self.all_rows = Sample(np.arange(len(problem.y)), problem.weights)
        self._labels, total = problem.y.astype(np.intp), problem.weights.sum()
        self._terms = entropy_terms(total)
        side_share = _SIDE_SHARE / settings.n_declared_classes if settings.is_c45 else 0.0
        self._demands = Demands(
            settings.least_branch, side_share, _MOST_SIDE, _C45_TIE if settings.is_c45 else _ID3_TIE
        )
        # A column that is either blank or one mark can tell nothing, unless the blank counts as a value.
        self._marks = self.binned.columns.max(axis=1)
        self._blank_is_value = np.array(
            [
                ((bins == MISSING_BIN) | (bins == mark)).all()
                for bins, mark in zip(self.binned.columns, self._marks, strict=True)
            ]
        )
        # Columns that nearly name the rows gain much by chance, and would raise the average out of the others' reach.
        has_many_levels = problem.level_counts >= _MANY_LEVELS_SHARE * total
        self._sets_average: Flags = ~has_many_levels | has_many_levels.all()

    def grow(self) -> tuple[Node, Grown]:
        """Split the node that gains most, again and again. Return the root, and the same tree laid flat."""
        settings, noted, arrivals = self._settings, list[tuple[Node, Records]](), count()
        queue: list[tuple[float, int, int, Node, Split, Division | None, int]] = []

        def examine(division: Division | None, key: int, depth: int) -> Node:
            sample = division[key] if division else self.all_rows
            node = Node(self.count_classes(sample))
            if depth < settings.max_depth and self._is_worth_searching(node.counts):
                candidates, cuts = self._search(sample)
                feature = self._choose(candidates, cuts, node.counts.sum())
                if len(noted) < nodes_to_note(len(candidates)):
                    noted.append((node, self._with_thresholds(candidates, cuts)))
                if feature is not None and candidates["gain"][feature] >= settings.min_gain:
                    priority = -candidates["gain"][feature] * node.counts.sum()
                    split = self._split_on(feature, cuts[feature])
                    heapq.heappush(queue, (priority, next(arrivals), depth, node, split, division, key))
            return node

        root, n_leaves, n_splits = examine(None, 0, 0), 1, 0
        while queue:
            _, _, depth, node, split, above, key = heapq.heappop(queue)
            n_branches = self._problem.level_counts[split.feature] if split.kind == BRANCHES else 2
            if n_leaves + n_branches - 1 > settings.max_leaves:
                continue
            division = Division(above[key] if above else self.all_rows, split, self.binned)
            node.split, node.children = split, {key: examine(division, key, depth + 1) for key in division.keys}
            n_leaves, n_splits = n_leaves + n_branches - 1, n_splits + 1
            if n_splits % _NODES_A_STEP == 0:
                report_step(n_splits, n_splits + len(queue))
        if settings.is_c45:
            _collapse(root)
        self._set_thresholds(root)
        shape = flatten(root, self._problem.level_counts, 0)
        return root, Grown(shape, np.concatenate([np.zeros(0, CANDIDATE), *_numbered(noted)]))

    def weigh(self, sample: Sample) -> Records:
        """The candidates of a node with these rows."""
        candidates, cuts = self._search(sample)
        self._choose(candidates, cuts, sample.weights.sum())
        return self._with_thresholds(candidates, cuts)

    def count_classes(self, sample: Sample) -> Floats:
        return np.bincount(self._labels[sample.rows], sample.weights, self._problem.n_classes).astype(np.float64)

    def _is_worth_searching(self, counts: Floats) -> bool:
        weight, settings = counts.sum(), self._settings
        if weight < settings.min_split_weight * (1 - _C45_TIE) or weight - counts.max() < self._demands.tie * min(
            weight, 1
        ):
            return False
        return not settings.min_entropy or bool(information.entropy(counts) > settings.min_entropy)

    def _search(self, sample: Sample) -> tuple[Records, Records]:
        n_features, y = len(self.binned.columns), self._problem.y[sample.rows]
        candidates, cuts = np.zeros(n_features, CANDIDATE), np.zeros(n_features, CUT)
        n_threads = threads_worth(10 * n_features * len(y), self._n_threads)

        def search(own: slice) -> None:
            entries = sorted_entries(self.binned.columns[own].take(sample.rows, axis=1))
            kinds = self.binned.is_category[own], self._blank_is_value[own]
            settings = self._demands, self._terms
            search_features(
                entries, y, sample.weights, self._problem.n_classes, *kinds, *settings, candidates[own], cuts[own]
            )

        size = max(1, min(_CELLS_A_TASK // len(y), -(-n_features // n_threads)))
        run_all(search, blocks(n_features, size), n_threads)
        return candidates, cuts

    def _choose(self, candidates: Records, cuts: Records, weight: float) -> int | None:
        """The winning feature, the earlier of equal ones. C4.5 also marks why it passed over others."""
        standing, scores, tie = candidates["standing"], candidates["gain"], self._demands.tie
        if self._settings.is_c45:
            candidates["penalty"] = np.log2(np.maximum(cuts["n_tried"], 1)) / weight
            gains = scores - candidates["penalty"]
            standing[(cuts["n_tried"] > 0) & (gains < tie)] = NO_GAIN
            averaged = gains[(standing == ELIGIBLE) & self._sets_average]
            average = averaged.sum() / len(averaged) if len(averaged) else np.inf
            standing[(standing == ELIGIBLE) & (gains < average - _SLACK)] = BELOW_AVERAGE
            scores = gains / np.maximum(candidates["split_information"], tie)
        chosen, best = None, 0.0 if self._settings.is_c45 else -1.0
        eligible = (standing == ELIGIBLE).nonzero()[0]
        for feature, score in zip(eligible.tolist(), scores[eligible].tolist(), strict=True):
            if score > best + tie:
                chosen, best = feature, score
        return chosen

    def _split_on(self, feature: int, cut: np.void) -> Split:
        """A threshold is left as the value above the cut, for `_set_thresholds` to finish all at once."""
        is_category = self.binned.is_category[feature]
        if self._blank_is_value[feature]:
            kind, threshold = (LISTED, np.inf) if is_category else (THRESHOLD, -np.inf)
            return Split(feature, kind, int(self._marks[feature]) - 1, threshold)
        if is_category:
            return Split(feature, BRANCHES, 0, np.inf)
        edges = self.binned.edges[self.binned.starts[feature] : self.binned.starts[feature + 1]]
        last_left, first_right = int(cut["last_left"]), int(cut["first_right"])
        if self._settings.is_c45:
            last_left = int(last_bins_up_to_midpoints(edges, last_left, first_right))
            first_right = last_left + 1
        return Split(feature, SHARED_THRESHOLD, last_left, edges[first_right])

    def _thresholds(self, splits: list[Split]) -> Floats:
        lower = self.binned.edges[[self.binned.starts[split.feature] + split.last_left for split in splits]]
        upper = np.array([split.threshold for split in splits])
        return thresholds_between(lower, upper, midway=not self._settings.is_c45)

    def _set_thresholds(self, root: Node) -> None:
        splits = {
            node: node.split for node in level_by_level(root) if node.split and node.split.kind == SHARED_THRESHOLD
        }
        for (node, split), threshold in zip(splits.items(), self._thresholds(list(splits.values())), strict=True):
            node.split = split._replace(threshold=threshold)

    def _with_thresholds(self, candidates: Records, cuts: Records) -> Records:
        candidates["feature"], candidates["threshold"] = np.arange(len(candidates)), np.nan
        numbers = np.flatnonzero(cuts["n_tried"]).tolist()
        candidates["threshold"][numbers] = self._thresholds(
            [self._split_on(number, cuts[number]) for number in numbers]
        )
        candidates["threshold"][self._blank_is_value & (candidates["standing"] != NO_SPLIT)] = -np.inf
        return candidates


def _collapse(root: Node) -> None:
    """Undo the splits whose leaves misclassify as many training rows as the node alone."""
    errors: dict[Node, float] = {}
    for node in reversed(level_by_level(root)):
        as_leaf = node.counts.sum() - node.counts.max()
        errors[node] = sum(errors.pop(child) for child in node.children.values()) if node.split else as_leaf
        if errors[node] >= as_leaf - _SLACK:
            node.make_leaf()


def _numbered(noted: list[tuple[Node, Records]]) -> Iterator[Records]:
    for node, candidates in sorted(noted, key=lambda pair: pair[0].number):
        if node.number != UNNUMBERED:
            candidates["node"] = node.number
            yield candidates
