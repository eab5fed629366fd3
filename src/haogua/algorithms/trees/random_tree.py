"""Grow one deep tree that looks at a few random features in each node.

Each node draws its own features, so there is no parent histogram to subtract from, and most nodes have only a few rows.
The cost of a node therefore follows its rows: a bitmap notes the bins that they touch, and only those are read and
cleared.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats, Integers, Records, Rows
from haogua.algorithms.intrinsics import add_pair, lowest_set_bit
from haogua.algorithms.jit import inline, inner, kernel, unsigned
from haogua.algorithms.sampling import draw_into_place
from haogua.algorithms.trees.binning import Binned
from haogua.algorithms.trees.flat import RESERVED_WORDS, Tree, make_leaf
from haogua.algorithms.trees.growing import (
    NO_LIMIT,
    Sapling,
    dequeue,
    divide_rows,
    enqueue,
    most_words_a_rule,
    new_sapling,
    note_leaves,
    seat_riders,
    write_rule,
)
from haogua.algorithms.trees.splitting import (
    GRADIENT,
    HESSIAN,
    SPLIT,
    SQUARES,
    WEIGHT,
    Rules,
    Tally,
    improve_split,
    new_tally,
)

_OUT_OF_WORDS = -1
# By chance a split gains half a nat in all, as in the G-test.
_CHANCE_BITS = 0.5 / np.log(2)


class Limits(NamedTuple):
    max_leaves: int
    max_depth: int
    min_split_weight: float
    min_gain: float
    features_a_node: int


class _Scratch(NamedTuple):
    order: Rows
    spare: Rows
    spans: Integers
    features: Integers
    entries: Floats
    """For each of the node's rows in turn: its weight, and its gradient or its class's place in a histogram cell."""
    class_places: Integers
    histogram: Floats
    touched: NDArray[np.uint64]
    best: Records
    best_levels: Integers


class RandomTreeGrower:
    """Holds the working memory, which serves one tree after another. `n_classes` is 0 for a numeric target."""

    def __init__(self, binned: Binned, y: Floats, n_classes: int, limits: Limits, rules: Rules) -> None:
        n_features, n_rows = binned.columns.shape
        most_leaves, most_bins = min(limits.max_leaves, n_rows), int(np.diff(binned.starts).max())
        self._problem = binned, y, n_classes, limits, rules
        self._rule_words = most_words_a_rule(binned)
        n_words = RESERVED_WORDS + self._rule_words + min(self._rule_words, 8) * most_leaves
        self._sapling = new_sapling(most_leaves, n_words, max(1, n_classes))
        self._tally = new_tally(most_bins, max(1, n_classes))
        self._scratch = _Scratch(
            order=np.empty(n_rows, np.uint32),
            spare=np.empty(n_rows, np.uint32),
            spans=np.empty((2 * most_leaves, 2, 2), np.int64),
            features=np.empty(n_features, np.int64),
            entries=np.empty(2 * n_rows),
            class_places=np.empty(n_classes, np.int64),
            histogram=np.zeros(most_bins * max(2, 1 + n_classes)),
            touched=np.zeros((most_bins + 63) // 64, np.uint64),
            best=np.empty(1, SPLIT),
            best_levels=np.empty(most_bins + 1, np.int64),
        )

    def grow(self, weights: Floats, seed: int, leaf_of_row: Rows) -> Tree:
        """Return a tree of means or class shares. Rows without weight ride along, and `leaf_of_row` gets all rows'."""
        while True:
            memory = self._sapling, self._scratch, self._tally
            n_nodes, n_words = _grow(*self._problem, weights, seed, self._rule_words, *memory, leaf_of_row)
            if n_nodes != _OUT_OF_WORDS:
                return self._sapling.cut(n_nodes, n_words)
            self._sapling = self._sapling._replace(subsets=np.tile(self._sapling.subsets, 2))


@kernel
def _grow(
    binned: Binned,
    y: Floats,
    n_classes: int,
    limits: Limits,
    rules: Rules,
    weights: Floats,
    seed: int,
    rule_words: int,
    sapling: Sapling,
    scratch: _Scratch,
    tally: Tally,
    leaf_of_row: Rows,
) -> tuple[int, int]:
    nodes, spans, best = sapling.nodes, scratch.spans, scratch.best[0]
    _start(weights, scratch)
    sapling.depths[0] = 0
    n_nodes, n_examined, n_words, n_queued = 1, 0, RESERVED_WORDS, 0
    while True:
        for node in range(n_examined, n_nodes):
            make_leaf(nodes, node)
            rows = scratch.order[spans[node, 0, 0] : spans[node, 0, 1]]
            if n_classes:
                shares, places = sapling.values[node], scratch.class_places
                width = sum_classes(rows, y, weights, rules.criterion, shares, scratch.entries, places, tally)
            else:
                width = sum_numbers(rows, y, weights, sapling.values[node], scratch.entries, tally)
            weight = sapling.weights[node] = tally.totals[WEIGHT]
            if width == 0 or weight < limits.min_split_weight or sapling.depths[node] >= limits.max_depth:
                continue

            # Like scikit-learn, go on past the quota until some feature can split the node.
            best["gain"] = -np.inf
            for place in range(len(scratch.features)):
                if place >= limits.features_a_node and best["gain"] > -np.inf:
                    break
                feature = draw_into_place(scratch.features, place, seed, node * len(scratch.features) + place)
                n_bins = binned.starts[feature + 1] - binned.starts[feature]
                count = _fill_tally(rows, binned.columns[feature], n_bins, width, scratch, tally)
                if count > 1:
                    is_category = binned.is_category[feature]
                    improve_split(tally, count, width, feature, is_category, rules, best, scratch.best_levels)
            if n_classes and width == GRADIENT + 1:
                best["gain"] *= 2  # the other class gains as much
            if best["gain"] > limits.min_gain:
                if n_words + rule_words > len(sapling.subsets):
                    return _OUT_OF_WORDS, 0
                n_words = write_rule(sapling, node, best, scratch.best_levels, binned, n_words)
                # With no limit on leaves the order is free, and depth first keeps a node's rows in the cache.
                priority = float(node) if limits.max_leaves == NO_LIMIT else best["gain"]
                enqueue(sapling.queue, sapling.priorities, n_queued, node, priority)
                n_queued += 1

        if n_queued == 0 or n_nodes // 2 + 1 == limits.max_leaves:
            break
        parent = dequeue(sapling.queue, sapling.priorities, n_queued)
        nodes[parent]["child"] = n_nodes
        sapling.depths[n_nodes] = sapling.depths[n_nodes + 1] = sapling.depths[parent] + 1
        divide_rows(sapling, parent, binned.columns, scratch.order, scratch.spare, spans)
        n_queued, n_examined, n_nodes = n_queued - 1, n_nodes, n_nodes + 2

    for place in range(n_queued):
        make_leaf(nodes, sapling.queue[place])
    note_leaves(nodes, n_nodes, scratch.order, spans, leaf_of_row)
    return n_nodes, n_words


@inner
def _start(weights: Floats, scratch: _Scratch) -> None:
    for feature in range(len(scratch.features)):
        scratch.features[feature] = feature
    n_rows, n_riders = len(weights), 0
    for row in range(n_rows):
        scratch.order[unsigned(row - n_riders)] = scratch.spare[unsigned(n_riders)] = row
        n_riders += weights[row] == 0
    seat_riders(scratch.order, scratch.spare, 0, n_riders, scratch.spans)


@inner
def sum_numbers(rows: Rows, y: Floats, weights: Floats, value: Floats, entries: Floats, tally: Tally) -> int:
    """Find the node's mean and list its entries. Return the width of its tally, or 0 if its targets are all equal."""
    # Targets are measured from one of their own, so that a large common part can't drown their differences.
    origin, weight, excess, squares, totals = y[rows[0]], 0.0, 0.0, 0.0, tally.totals
    for position in range(len(rows)):
        row = rows[position]
        entries[2 * position], entries[2 * position + 1] = weights[row], weights[row] * (y[row] - origin)
        weight += weights[row]
        excess += weights[row] * (y[row] - origin)
        squares += weights[row] * (y[row] - origin) * (y[row] - origin)
    value[0] = origin + excess / weight
    totals[WEIGHT], totals[HESSIAN], totals[GRADIENT] = weight, weight, excess
    tally.noise[0] = (squares - excess * excess / weight) / weight
    return GRADIENT + 1 if squares > 0 else 0


@inner
def sum_classes(
    rows: Rows,
    y: Floats,
    weights: Floats,
    criterion: int,
    shares: Floats,
    entries: Floats,
    places: Integers,
    tally: Tally,
) -> int:
    """The same for class shares. The tally covers only the classes present, and for Gini one stands for two."""
    totals = tally.totals
    for label in range(len(shares)):
        shares[label] = 0.0
    for position in range(len(rows)):
        row = rows[position]
        entries[2 * position], entries[2 * position + 1] = weights[row], y[row]
        shares[unsigned(int(y[row]))] += weights[row]
    weight, n_present, first_label = 0.0, 0, 0
    for label in range(len(shares)):
        if shares[label] > 0:
            first_label = label if n_present == 0 else first_label
            totals[GRADIENT + n_present] = shares[label]
            weight += shares[label]
            n_present += 1
            places[label] = n_present
    gini = 1.0
    for label in range(len(shares)):
        shares[label] /= weight
        gini -= shares[label] * shares[label]
    tally.noise[0] = gini / 2 if criterion == SQUARES else _CHANCE_BITS
    totals[WEIGHT] = totals[HESSIAN] = weight
    if n_present == 1:
        return 0
    if n_present == 2 and criterion == SQUARES:
        for position in range(len(rows)):
            entries[2 * position + 1] = entries[2 * position] * (entries[2 * position + 1] == first_label)
        return GRADIENT + 1
    for position in range(len(rows)):
        entries[2 * position + 1] = places[int(entries[2 * position + 1])]
    return GRADIENT + n_present


@inline
def _fill_tally(rows: Rows, column: Any, n_bins: int, width: int, scratch: _Scratch, tally: Tally) -> int:
    """Sum the node's rows by bin, move the sums to the tally, and leave the histogram empty again."""
    histogram, touched, entries, sums = scratch.histogram, scratch.touched, scratch.entries, tally.sums
    cell = width - 1
    if cell == 2:
        for position in range(len(rows)):
            weight, gradient = entries[unsigned(2 * position)], entries[unsigned(2 * position + 1)]
            add_pair(histogram, 2 * column[rows[position]], weight, gradient)
    else:
        for position in range(len(rows)):
            start, weight = cell * column[rows[position]], entries[unsigned(2 * position)]
            histogram[unsigned(start)] += weight
            histogram[unsigned(start + int(entries[unsigned(2 * position + 1)]))] += weight

    count = 0
    if 3 * len(rows) > n_bins:
        for own_bin in range(n_bins):
            tally.bins[unsigned(count)] = own_bin
            count += histogram[unsigned(cell * own_bin)] > 0
    else:
        for row in rows:
            touched[unsigned(column[row] >> 6)] |= np.uint64(1) << np.uint64(column[row] & 63)
        for word in range((n_bins + 63) >> 6):
            bits, touched[word] = touched[word], 0
            while bits:
                tally.bins[unsigned(count)] = 64 * word + lowest_set_bit(bits)
                bits &= bits - np.uint64(1)
                count += 1

    for place in range(count):
        start = cell * tally.bins[place]
        sums[place, WEIGHT] = sums[place, HESSIAN] = histogram[unsigned(start)]
        sums[place, GRADIENT] = histogram[unsigned(start + 1)]
        histogram[unsigned(start)] = histogram[unsigned(start + 1)] = 0.0
    if cell > 2:
        for place in range(count):
            own, own_sums = histogram[cell * tally.bins[place] :], sums[place]
            for channel in range(2, cell):
                own_sums[channel + 1], own[channel] = own[channel], 0.0
    return count
