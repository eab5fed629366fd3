"""Quantile regression forests (Meinshausen, 2006): quantiles of the training targets that share a row's leaves.

Three things differ from the paper. Small nodes stay unsplit, since a leaf of one row says nothing of spread. A node
keeps a few evenly spaced quantiles of its targets rather than all of them, so that shallow trees on a long table stay
small. And the levels are calibrated: if 5% of out-of-bag targets fell below their 8% quantiles, a request for 5% gets
the 8% one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Flags, Floats, Integers, Matrix, Records, Rows, require, require_finite
from haogua.algorithms.runtime.jit import kernel
from haogua.algorithms.runtime.threads import blocks, run_all, threads_for
from haogua.algorithms.tree.histogram.sorting import sort_by_key
from haogua.algorithms.tree.model.flat import BITSET, LEAF, LISTED, THRESHOLD, Tree, Trees
from haogua.algorithms.tree.model.prediction import sum_trees

_MAX_SAMPLES_PER_LEAF = 16
_MIN_ROWS_TO_SPLIT = 8
_MAX_CALIBRATION_ROWS = 3000
_CALIBRATION_SHRINKAGE = 30
_GRID = np.linspace(0, 1, 201)
_LEAVES_PER_TASK = 1_000_000


@dataclass(frozen=True)
class LeafSamples:
    """`counts` says how many of `targets` each node has, in the order of the nodes."""

    targets: Floats
    counts: NDArray[np.uint8]
    levels: Floats
    """The calibrated level for each of an even grid of quantiles from 0 to 1."""

    def check(self, trees: Trees) -> None:
        require(self.counts.shape == trees.nodes.shape and self.counts.max() <= _MAX_SAMPLES_PER_LEAF, "leaf samples")
        require(np.isin(trees.nodes["kind"], (LEAF, THRESHOLD, BITSET, LISTED)), "two-way nodes")
        require(self.counts[first_marked(trees, self.counts > 0)[trees.nodes["kind"] == LEAF]] > 0, "leaf samples")
        require_finite(self.targets, (int(self.counts.sum()),), "leaf samples")
        require_finite(self.levels, _GRID.shape, "levels")


class TreeSamples(NamedTuple):
    targets: Floats
    counts: NDArray[np.uint8]
    ranks: Floats
    """For each calibration row, the fraction of its leaf's samples below its target. NaN if the row was in the bag."""


class LeafSampler:
    """Samples the targets in each tree's leaves. The calibration rows are drawn from the first `n_eligible`."""

    def __init__(self, y: Floats, weights: Floats, seed: int, n_eligible: int) -> None:
        random = np.random.default_rng(seed)
        self._y = y
        self._calibration = random.choice(n_eligible, min(n_eligible, _MAX_CALIBRATION_ROWS), replace=False)
        self._calibration_weights = weights[self._calibration]
        # A target that equals some samples, as 0 often does, takes a random place among them.
        self._place_in_ties = random.random(len(self._calibration))

    @cached_property
    def _by_target(self) -> Integers:
        return np.argsort(self._y, kind="stable")

    def sample(self, tree: Tree, in_bag: Floats, leaf_of_row: Rows, seed: int) -> TreeSamples:
        rows = self._by_target[in_bag[self._by_target] > 0]
        is_small = tree.weights < _MIN_ROWS_TO_SPLIT * tree.weights[0] / len(rows)
        leaf_of_row = first_marked(Trees.join([tree]), is_small)[leaf_of_row]
        counts = np.minimum(np.bincount(leaf_of_row[rows], minlength=len(tree.nodes)), _MAX_SAMPLES_PER_LEAF)
        stops = np.cumsum(counts)
        starts, targets = stops - counts, np.empty(stops[-1])
        # Each tree starts its spacing at a random point, so that together they reach into the tails.
        reached = starts - np.random.default_rng(seed).random()
        _pick_targets(rows, self._y, in_bag, leaf_of_row, counts / tree.weights, reached, starts.copy(), stops, targets)

        ranks, oob = np.full(len(self._calibration), np.nan), in_bag[self._calibration] == 0
        leaves, own = leaf_of_row[self._calibration[oob]], self._y[self._calibration[oob], None]
        places = starts[leaves, None] + np.arange(_MAX_SAMPLES_PER_LEAF)
        samples = np.where(places < stops[leaves, None], targets.take(places, mode="clip"), np.inf)
        below = (samples < own).sum(axis=1) + self._place_in_ties[oob] * (samples == own).sum(axis=1)
        ranks[oob] = below / counts[leaves]
        return TreeSamples(targets, counts.astype(np.uint8), ranks)

    def reuse(self, samples: LeafSamples, trees: Trees) -> list[TreeSamples]:
        """The samples of trees that were grown on another table, and so take no part in the calibration."""
        counts = np.split(samples.counts, trees.node_starts[1:-1])
        targets = np.split(samples.targets, np.cumsum([own.sum() for own in counts[:-1]], dtype=np.int64))
        return [TreeSamples(*own, np.full(len(self._calibration), np.nan)) for own in zip(targets, counts, strict=True)]

    def join(self, parts: Sequence[TreeSamples]) -> LeafSamples:
        ranks = np.array([part.ranks for part in parts])
        has_rank, levels = ~np.isnan(ranks).all(axis=0), _GRID
        if has_rank.any():
            mean_ranks, weights = np.nanmean(ranks[:, has_rank], axis=0), self._calibration_weights[has_rank]
            found = np.quantile(mean_ranks, _GRID, weights=weights, method="inverted_cdf")
            levels = _GRID + (found - _GRID) * has_rank.sum() / (has_rank.sum() + _CALIBRATION_SHRINKAGE)
            levels[0], levels[-1] = 0, 1
        targets = np.concatenate([part.targets for part in parts])
        return LeafSamples(targets, np.concatenate([part.counts for part in parts]), levels)


def first_marked(trees: Trees, is_marked: Flags) -> Rows:
    """For each node, its highest marked ancestor, or else itself."""
    firsts = np.arange(len(is_marked), dtype=np.uint32)
    _propagate_marks(trees.nodes, trees.node_starts, is_marked, firsts)
    return firsts


@kernel
def _propagate_marks(nodes: Records, node_starts: Integers, is_marked: Flags, firsts: Rows) -> None:
    for tree in range(len(node_starts) - 1):
        for node in range(node_starts[tree], node_starts[tree + 1]):
            if nodes[node]["kind"] != LEAF and is_marked[firsts[node]]:
                child = node_starts[tree] + nodes[node]["child"]
                firsts[child] = firsts[child + 1] = firsts[node]


@kernel
def _pick_targets(
    rows: Integers,
    y: Floats,
    in_bag: Floats,
    leaf_of_row: Rows,
    samples_per_weight: Floats,
    reached: Floats,
    filled: Integers,
    stops: Integers,
    targets: Floats,
) -> None:
    for row in rows:
        leaf = leaf_of_row[row]
        reached[leaf] += in_bag[row] * samples_per_weight[leaf]
        if filled[leaf] < stops[leaf]:
            targets[stops[leaf] - 1] = y[row]  # in case rounding leaves the last place unreached
        while filled[leaf] < min(reached[leaf], stops[leaf]):
            targets[filled[leaf]] = y[row]
            filled[leaf] += 1


def forest_quantiles(
    trees: Trees, samples: LeafSamples, values: Matrix, level_counts: Integers, quantiles: Floats, n_threads: int
) -> Floats:
    """Predict quantiles, in shape (rows, quantiles)."""
    levels = np.interp(quantiles, _GRID, samples.levels)
    starts = np.concatenate([[0], np.cumsum(samples.counts, dtype=np.int64)])
    # With node numbers as values, and a column for each tree, the sum lists the leaves that a row reaches.
    numbered = replace(trees, values=first_marked(trees, samples.counts > 0).astype(np.float64)[:, None])
    result, size = np.empty((len(values), len(quantiles))), _MAX_SAMPLES_PER_LEAF * len(trees)

    def predict(rows: slice) -> None:
        leaves = sum_trees(numbered, values[rows], level_counts, np.zeros(len(trees)), 1).astype(np.int64)
        _pooled_quantiles(
            leaves, starts, samples.targets, levels, np.empty((2, size)), np.empty(size, np.int64), result[rows]
        )

    n_threads = threads_for(100 * len(values) * len(trees), n_threads)
    run_all(predict, blocks(len(values), max(1, _LEAVES_PER_TASK // len(trees))), n_threads)
    return result


@kernel
def _pooled_quantiles(
    leaves: Integers,
    starts: Integers,
    targets: Floats,
    quantiles: Floats,
    pool: Floats,
    order: Integers,
    result: Floats,
) -> None:
    """Each tree has one vote, shared among its leaf's samples. Between samples the quantile is interpolated."""
    pooled, votes = pool[0], pool[1]
    for row in range(len(leaves)):
        count = 0
        for leaf in leaves[row]:
            for place in range(starts[leaf], starts[leaf + 1]):
                pooled[count], votes[count], order[count] = targets[place], 1 / (starts[leaf + 1] - starts[leaf]), count
                count += 1
        sort_by_key(order, count, pooled)
        for column in range(len(quantiles)):
            remaining, value = quantiles[column] * leaves.shape[1] - votes[order[0]] / 2, pooled[order[0]]
            for place in range(1, count):
                if remaining <= 0:
                    break
                gap = (votes[order[place - 1]] + votes[order[place]]) / 2
                value = pooled[order[place]] - (pooled[order[place]] - value) * max(0.0, 1 - remaining / gap)
                remaining -= gap
            result[row, column] = value
