"""Grow one deep tree of a random forest, with feature subsampling at each node.

Each node draws its own features, so histogram subtraction doesn't apply.
"""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Records, Rows
from haogua.algorithms.data.sampling import draw_into_place, random_bits
from haogua.algorithms.forest.sparse_histogram import (
    SparseHistogram,
    improve_threshold,
    move_to_histogram,
    new_sparse_histogram,
    sum_by_bin,
)
from haogua.algorithms.forest.variants import Variant, improve_variant, sum_by_criterion
from haogua.algorithms.runtime.jit import inner, kernel, unsigned
from haogua.algorithms.tree.binning import MISSING_BIN, Binned
from haogua.algorithms.tree.histogram.growing import (
    NO_LIMIT,
    TreeBuffer,
    dequeue,
    divide_rows,
    enqueue,
    max_words_per_split,
    new_tree_buffer,
    record_leaves,
    set_root_spans,
    write_split,
)
from haogua.algorithms.tree.histogram.node_totals import GrowthLimits, sum_classes, sum_targets
from haogua.algorithms.tree.histogram.splitting import (
    GRADIENT,
    POISSON,
    SPLIT,
    SQUARES,
    WEIGHT,
    FeatureHistogram,
    SplitConstraints,
    improve_split,
    new_feature_histogram,
)
from haogua.algorithms.tree.model.flat import RESERVED_WORDS, Tree, make_leaf

_OUT_OF_WORDS = -1
_FLAGGED_FEATURES = 63
_NEARLY_ALL = 1 - 1e-9


class _Scratch(NamedTuple):
    order: Rows
    spare: Rows
    spans: Integers
    features: Integers
    constants: Integers
    """For each node, a bitmask of the first features that are known to be constant there."""
    entries: Floats
    """For each of the node's rows in turn: its weight, and its gradient or its class's place in a histogram cell."""
    class_places: Integers
    histogram: SparseHistogram
    impurities: Floats
    best: Records
    best_levels: Integers


class RandomTreeGrower:
    """Holds the working memory, which is reused from tree to tree. `n_classes` is 0 for a numeric target."""

    def __init__(
        self,
        binned: Binned,
        y: Floats,
        n_classes: int,
        limits: GrowthLimits,
        rules: SplitConstraints,
        variant: Variant | None = None,
    ) -> None:
        n_features, n_rows = binned.columns.shape
        max_leaves, max_bins = min(limits.max_leaves, n_rows), int(np.diff(binned.starts).max())
        self._problem = binned, y, n_classes, limits, rules, variant
        self._split_words = max_words_per_split(binned)
        n_words = RESERVED_WORDS + self._split_words + min(self._split_words, 8) * max_leaves
        self._buffer = new_tree_buffer(max_leaves, n_words, max(1, n_classes))
        self._hist = new_feature_histogram(max_bins, max(1, n_classes))
        self._scratch = _Scratch(
            order=np.empty(n_rows, np.uint32),
            spare=np.empty(n_rows, np.uint32),
            spans=np.empty((2 * max_leaves, 2, 2), np.int64),
            features=np.empty(n_features, np.int64),
            constants=np.empty(2 * max_leaves, np.int64),
            entries=np.empty(2 * n_rows),
            class_places=np.empty(n_classes, np.int64),
            histogram=new_sparse_histogram(max_bins, n_classes),
            impurities=np.empty(2 * max_leaves),
            best=np.empty(1, SPLIT),
            best_levels=np.empty(max_bins + 1, np.int64),
        )

    def grow(self, weights: Floats, seed: int, leaf_of_row: Rows) -> Tree:
        """Return a tree of means or class proportions. `leaf_of_row` is filled for all rows, even those of weight 0."""
        while True:
            memory = self._buffer, self._scratch, self._hist
            n_nodes, n_words = _grow(*self._problem, weights, seed, self._split_words, *memory, leaf_of_row)
            if n_nodes != _OUT_OF_WORDS:
                return self._buffer.cut(n_nodes, n_words)
            self._buffer = self._buffer._replace(subsets=np.tile(self._buffer.subsets, 2))

    def impurities(self, tree: Tree) -> Floats:
        """The impurities of the latest tree's nodes, if the target is numeric."""
        return self._scratch.impurities[: len(tree.nodes)].copy()


@kernel
def _grow(
    binned: Binned,
    y: Floats,
    n_classes: int,
    limits: GrowthLimits,
    rules: SplitConstraints,
    variant: Variant | None,
    weights: Floats,
    seed: int,
    split_words: int,
    tree: TreeBuffer,
    scratch: _Scratch,
    hist: FeatureHistogram,
    leaf_of_row: Rows,
) -> tuple[int, int]:
    nodes, spans, entries, best = tree.nodes, scratch.spans, scratch.entries, scratch.best[0]
    cells, is_depth_first = scratch.histogram.cells, limits.max_leaves == NO_LIMIT
    _start(weights, variant, scratch)
    tree.depths[0] = scratch.constants[0] = 0
    n_nodes, n_examined, n_words, n_queued = 1, 0, RESERVED_WORDS, 0
    while True:
        for node in range(n_examined, n_nodes):
            make_leaf(nodes, node)
            rows = scratch.order[spans[node, 0, 0] : spans[node, 0, 1]]
            value = tree.values[node]
            if variant is not None and rules.criterion >= POISSON:
                width = sum_by_criterion(rows, y, weights, rules.criterion, value, entries, variant, hist)
            elif n_classes > 2 or rules.criterion != SQUARES:
                width = sum_classes(rows, y, weights, rules.criterion, value, entries, scratch.class_places, hist)
            else:  # the Gini impurity of two classes is twice the variance of their labels
                width = sum_targets(rows, y, weights, value, entries, hist)
                if n_classes:
                    value[0], value[1] = 1.0 - value[0], value[0]
            weight = tree.weights[node] = hist.totals[WEIGHT]
            scratch.impurities[node] = hist.noise[0]
            if width == 0 or weight < limits.min_split_weight or tree.depths[node] >= limits.max_depth:
                continue

            best["gain"] = -np.inf
            perfect_gain = _NEARLY_ALL * weight * hist.noise[0] if width == GRADIENT + 1 else np.inf
            for place in range(len(scratch.features)):
                # Like scikit-learn, go on past `max_features` until some feature can split the node.
                if best["gain"] > (perfect_gain if place < limits.max_features else -np.inf):
                    break
                counter = node * len(scratch.features) + place
                feature = draw_into_place(scratch.features, place, seed, counter)
                flag = 1 << feature if feature < _FLAGGED_FEATURES else 0
                if scratch.constants[node] & flag:
                    continue
                n_bins, is_category = binned.starts[feature + 1] - binned.starts[feature], binned.is_category[feature]
                column = binned.columns[feature]
                count = sum_by_bin(rows, column, n_bins, entries, width - 1, scratch.histogram, hist.bins)
                scratch.constants[node] |= flag * (count == 1)
                if variant is not None and (
                    len(variant.centres) > 0 or rules.criterion >= POISSON or variant.directions[feature] != 0
                ):
                    own_seed, levels = random_bits(seed, -1 - counter), scratch.best_levels
                    improve_variant(
                        rows,
                        feature,
                        binned,
                        entries,
                        cells,
                        count,
                        width,
                        own_seed,
                        rules,
                        variant,
                        hist,
                        best,
                        levels,
                    )
                    continue
                if width == GRADIENT + 1 and not is_category and hist.bins[0] != MISSING_BIN:
                    improve_threshold(cells, count, feature, rules.min_leaf_weight, hist, best)
                    continue
                move_to_histogram(cells, width - 1, count, hist)
                if count > 1:
                    improve_split(hist, count, width, feature, is_category, rules, best, scratch.best_levels)
            if n_classes and width == GRADIENT + 1:
                best["gain"] *= 2  # the other class gains as much
            if best["gain"] > limits.min_gain:
                if n_words + split_words > len(tree.subsets):
                    return _OUT_OF_WORDS, 0
                n_words = write_split(tree, node, best, scratch.best_levels, binned, n_words)
                # With no limit on leaves the order is free, and depth first keeps a node's rows in the cache.
                if is_depth_first:
                    tree.queue[n_queued] = node
                else:
                    enqueue(tree.queue, tree.priorities, n_queued, node, best["gain"])
                n_queued += 1

        if n_queued == 0 or n_nodes // 2 + 1 == limits.max_leaves:
            break
        parent = tree.queue[n_queued - 1] if is_depth_first else dequeue(tree.queue, tree.priorities, n_queued)
        nodes[parent]["child"] = n_nodes
        tree.depths[n_nodes] = tree.depths[n_nodes + 1] = tree.depths[parent] + 1
        scratch.constants[n_nodes] = scratch.constants[n_nodes + 1] = scratch.constants[parent]
        divide_rows(tree, parent, binned.columns, scratch.order, scratch.spare, spans)
        n_queued, n_examined, n_nodes = n_queued - 1, n_nodes, n_nodes + 2

    for place in range(n_queued):
        make_leaf(nodes, tree.queue[place])
    record_leaves(nodes, n_nodes, scratch.order, spans, leaf_of_row)
    return n_nodes, n_words


@inner
def _start(weights: Floats, variant: Variant | None, scratch: _Scratch) -> None:
    for feature in range(len(scratch.features)):
        scratch.features[feature] = feature
    n_rows, n_out = len(weights), 0
    for position in range(n_rows):
        row = position if variant is None else variant.row_order[position]
        scratch.order[unsigned(position - n_out)] = scratch.spare[unsigned(n_out)] = row
        n_out += weights[row] == 0
    set_root_spans(scratch.order, scratch.spare, 0, n_out, scratch.spans)
