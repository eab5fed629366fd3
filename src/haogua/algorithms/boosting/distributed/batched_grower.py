"""Leaf-wise growth on several machines, with speculative splits to save round trips.

In plain leaf-wise growth each split would wait for the last one's histograms. So a speculative *draft* of the tree runs
ahead: each exchange splits the node that is needed now, and all that are likely to be. The real tree is then built in
its usual order from the draft's results, and the draft's other nodes are dropped.
"""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, Records
from haogua.algorithms.boosting import leaf_wise
from haogua.algorithms.boosting.leaf_wise import GrowerState
from haogua.algorithms.boosting.round_trees import RoundTrees, TreeParams
from haogua.algorithms.boosting.split_search import (
    SearchBuffers,
    child_seed,
    draw_allowed_features,
    draw_features,
    new_branches,
    new_search_buffers,
    search_feature,
    sum_bins,
)
from haogua.algorithms.runtime.jit import kernel
from haogua.algorithms.tree.binning import Binned
from haogua.algorithms.tree.histogram.fixed_point import Units
from haogua.algorithms.tree.histogram.growing import TreeBuffer, max_words_per_split, new_tree_buffer, write_split
from haogua.algorithms.tree.histogram.histograms import histogram_starts
from haogua.algorithms.tree.histogram.splitting import SPLIT, WEIGHT, SplitConstraints
from haogua.algorithms.tree.model.flat import RESERVED_WORDS

DRAFT_SPLITS_PER_LEAF = 2

_BYTES_PER_EXCHANGE = 1 << 26
# A node that isn't split yet counts as this many splits, since its children will use some too.
_SPLITS_RESERVED = 3
_ROOT = -1


class HistogramRequest(NamedTuple):
    """Tells the workers to partition the draft's `parents` in turn, and to return the histograms of `to_build`."""

    draft: TreeBuffer
    parents: Integers
    to_build: Integers


@dataclass
class _DraftNode:
    number: int
    depth: int
    seed: int
    split: Records
    levels: Integers
    gain: float
    histogram: Integers | None
    children: tuple["_DraftNode", ...] = ()


class BatchedGrower:
    def __init__(self, bins: Binned, limits: TreeParams, rules: SplitConstraints) -> None:
        self._bins, self._limits, self._rules, self._starts = bins, limits, rules, histogram_starts(bins)
        max_bins, size = int(np.diff(bins.starts).max()), DRAFT_SPLITS_PER_LEAF * limits.max_leaves
        self._draft = new_tree_buffer(size, RESERVED_WORDS + 2 * size * max_words_per_split(bins), 1)
        self._state = leaf_wise.new_grower_state(limits.max_leaves, leaf_wise.SPARE_SLOTS, 1, max_bins)
        is_drawn, levels = np.empty(len(bins.is_category), bool), np.empty(max_bins + 1, np.int64)
        self._interactions = limits.interactions, new_branches(2 * size + 1, limits.interactions), self._draft.nodes
        self._scratch = new_search_buffers(max_bins), is_drawn, levels

    def grow(
        self, exchange: Callable[[HistogramRequest], Integers], units: Units, trees: RoundTrees, score: int
    ) -> Integers:
        """Grow the round's tree for one score, and return each node's index in the draft."""
        tree, info, state = trees.buffers[score], trees.infos[score : score + 1], self._state
        self._units = units._replace(gradient=float(info["gradient_unit"][0]), hessian=float(info["hessian_unit"][0]))
        self._scratch[0].hist.noise[0] = info["noise"][0]
        self._n_nodes, self._n_words, self._n_kept = 1, RESERVED_WORDS, 0
        (histogram,) = exchange(HistogramRequest(self._draft.head(0, 0), np.empty(0, np.int64), np.zeros(1, np.int64)))
        nodes = [self._search(0, _ROOT, 0, int(info["feature_seed"][0]), _ROOT, histogram)]
        _plan_root(info, tree.depths, state, histogram[: self._starts[1]], self._units)
        plan, gains = state.plan[0], trees.gain_by_feature[score]
        while True:
            for child, node in enumerate(plan["children"][: plan["n_children"]].tolist()):
                state.best[0, child : child + 1] = nodes[node].split
                state.best_levels[0, child, : len(nodes[node].levels)] = nodes[node].levels
            if not _plan_split(self._bins, self._limits, self._rules.l2, tree, info, state, gains):
                return np.array([node.number for node in nodes])
            parent = nodes[plan["parent"]]
            if not parent.children:
                queued = [nodes[node] for node in tree.queue[: plan["n_queued"]].tolist()]
                splits_left = self._limits.max_leaves - 1 - len(nodes) // 2
                self._split_draft(self._speculate(parent, queued, splits_left), exchange)
            nodes += parent.children

    def _speculate(self, needed: _DraftNode, queued: list[_DraftNode], splits_left: int) -> list[_DraftNode]:
        """The leaves of the draft that leaf-wise growth would split next, going by the gains known so far."""
        heap = [(-node.gain, node.number, node) for node in queued]
        heapq.heapify(heap)
        # There must be room in the draft for every split that may yet be needed.
        capacity = DRAFT_SPLITS_PER_LEAF * self._limits.max_leaves - self._n_nodes // 2 - splits_left
        batch, max_batch = [needed], min(capacity, _BYTES_PER_EXCHANGE // (8 * int(self._starts[-1])))
        while heap and splits_left > _SPLITS_RESERVED and len(batch) < max_batch:
            node = heapq.heappop(heap)[2]
            if node.gain <= self._limits.min_gain:
                break
            splits_left -= 1 if node.children else _SPLITS_RESERVED
            batch += [] if node.children else [node]
            for child in node.children:
                heapq.heappush(heap, (-child.gain, child.number, child))
        return batch

    def _split_draft(self, parents: list[_DraftNode], exchange: Callable[[HistogramRequest], Integers]) -> None:
        to_build, lighter_sides = [], []
        for left, parent in zip(range(self._n_nodes, 2**62, 2), parents, strict=False):
            self._n_words = _write_split(
                self._draft, parent.number, left, parent.split, parent.levels, self._bins, self._n_words
            )
            lighter = int(parent.split["right"][0, WEIGHT] < parent.split["left"][0, WEIGHT])
            to_build += [left + lighter, left + 1 - lighter][: 2 if parent.histogram is None else 1]
            lighter_sides.append(lighter)
        draft = self._draft.head(self._n_nodes, self._n_words)
        request = HistogramRequest(draft, np.array([parent.number for parent in parents]), np.array(to_build))
        histograms = iter(exchange(request))
        for parent, lighter in zip(parents, lighter_sides, strict=True):
            own = [next(histograms).copy()]  # so that a kept histogram doesn't keep its whole batch
            own.append(next(histograms).copy() if parent.histogram is None else parent.histogram - own[0])
            self._n_kept, parent.histogram = self._n_kept - (parent.histogram is not None), None
            parent.children = tuple(
                self._search(
                    self._n_nodes + side, parent.number, parent.depth + 1, parent.seed, side, own[side ^ lighter]
                )
                for side in range(2)
            )
            self._n_nodes += 2

    def _search(self, number: int, parent: int, depth: int, seed: int, side: int, histogram: Integers) -> _DraftNode:
        """Find the best split of a new node of the draft. `seed` is its parent's."""
        split, limits = np.zeros(1, SPLIT), self._limits
        split["gain"] = limits.min_gain
        if depth < limits.max_depth:
            table = histogram, self._starts, self._bins.is_category, self._units, self._rules
            seed = _search_node(*table, limits, *self._interactions, parent, number, seed, side, *self._scratch, split)
        gain, levels = float(split["gain"][0]), self._scratch[2][: split["n_right_levels"][0]].copy()
        is_kept = gain > limits.min_gain and self._n_kept * histogram.nbytes < leaf_wise.HISTOGRAM_BYTES
        self._n_kept += is_kept
        return _DraftNode(number, depth, seed, split, levels, gain, histogram if is_kept else None)


@kernel
def _search_node(
    histogram: Integers,
    starts: Integers,
    is_category: Flags,
    units: Units,
    rules: SplitConstraints,
    limits: TreeParams,
    interactions: Flags | None,
    branches: Any,
    nodes: Records,
    parent: int,
    node: int,
    seed: int,
    side: int,
    searcher: SearchBuffers,
    is_drawn: Flags,
    levels: Integers,
    split: Records,
) -> int:
    seed = seed if side == _ROOT else child_seed(seed, side)
    if interactions is None:
        draw_features(is_drawn, limits.max_features, seed)
    else:
        draw_allowed_features(is_drawn, limits.max_features, seed, interactions, branches, nodes, parent, node)
    for feature in range(len(is_category)):
        if is_drawn[feature]:
            own = histogram[starts[feature] : starts[feature + 1]]
            search_feature(
                own, feature, is_category[feature], limits.directions, units, rules, searcher, split[0], levels
            )
    return seed


@kernel
def _plan_root(info: Records, depths: Integers, state: GrowerState, histogram: Integers, units: Units) -> None:
    leaf_wise.plan_root(info[0], depths, state)
    sums = state.node_stats[0]["sums"]
    sums[0], sums[1], sums[2] = sum_bins(histogram, units)


@kernel
def _plan_split(
    bins: Binned, limits: TreeParams, l2: float, tree: TreeBuffer, info: Records, state: GrowerState, gains: Floats
) -> bool:
    return leaf_wise.plan_split(bins, limits, l2, tree, info[0], state, gains)


@kernel
def _write_split(
    draft: TreeBuffer, node: int, left: int, split: Records, levels: Integers, bins: Binned, n_words: int
) -> int:
    draft.nodes[node]["child"] = left
    return write_split(draft, node, split[0], levels, bins, n_words)
