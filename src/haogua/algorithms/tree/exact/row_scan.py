"""CART's split search where a histogram's sums aren't enough: medians, Poisson deviance, constraints and random cuts.

A feature's rows are put in a sequence, and the places where it may be cut are flagged. One pass from each end gives
the weight, the prediction and the loss of both sides of every cut.

A monotonic constraint is kept as in scikit-learn. A split on a constrained feature needs its sides' predictions in the
right order and within the node's bounds, and their midpoint then bounds all predictions on either side.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Flags, Floats, Integers, Rows
from haogua.algorithms.data.sampling import random_fraction
from haogua.algorithms.runtime.elementary import round_for_ties
from haogua.algorithms.runtime.jit import inline, inner, unsigned
from haogua.algorithms.tree.binning import MISSING_BIN
from haogua.algorithms.tree.exact.presort import BIN_SHIFT, POSITION_MASK
from haogua.algorithms.tree.exact.running_median import add_target, median_and_error
from haogua.algorithms.tree.histogram.sorting import sort_by_key, sort_distinct

GINI, ENTROPY, SQUARED_ERROR, ABSOLUTE_ERROR, POISSON = range(5)
IMPURITIES = "gini", "entropy", "squared_error", "absolute_error", "poisson"

_LEFT, _RIGHT = range(2)
_WEIGHT, _VALUE, _LOSS = range(3)
_TIE = 1e-12
_ROUNDING = 4e-15
_NODE = np.dtype([(name, "f8") for name in ("origin", "mean", "tolerance", "lower", "upper")])


class ScanParams(NamedTuple):
    criterion: int
    is_random: bool
    """Whether each feature offers one random cut, as in extremely randomised trees (Geurts et al., 2006)."""
    directions: NDArray[np.int8]
    """For each feature, 1 if predictions must not fall as it rises, -1 if they must not rise, and otherwise 0."""


class RowScan(NamedTuple):
    """The settings and scratch arrays of one subtree's search. A row is known by its position in the current node."""

    params: ScanParams
    min_leaf_weight: float
    target_ranks: Integers
    """For the absolute error: each of the table's rows' rank by target."""
    bounds: Floats
    """Each node's lowest and highest allowed prediction: a number, or the probability of the second class."""
    middles: Floats
    node: Any
    targets: Floats
    weights: Floats
    ranks: Integers
    by_rank: Integers
    ordered_targets: Floats
    median_sums: Floats
    class_weights: Floats
    sequence: Integers
    is_cut: Flags
    """Whether the sequence may be cut before each place."""
    sides: Floats
    level_starts: Integers
    level_order: Integers
    level_keys: Floats


def new_row_scan(
    params: ScanParams, min_leaf_weight: float, target_ranks: Integers, n_rows: int, n_nodes: int, n_classes: int
) -> RowScan:
    n_ranks = n_rows if params.criterion == ABSOLUTE_ERROR else 0
    return RowScan(
        params,
        min_leaf_weight,
        target_ranks,
        bounds=np.empty((n_nodes, 2)),
        middles=np.empty(n_nodes),
        node=np.zeros(1, _NODE),
        targets=np.empty(n_rows),
        weights=np.empty(n_rows),
        ranks=np.empty(n_ranks, np.int64),
        by_rank=np.empty(n_ranks, np.int64),
        ordered_targets=np.empty(n_ranks),
        median_sums=np.empty((n_ranks + 1, 2)),
        class_weights=np.empty(n_classes),
        sequence=np.empty(n_rows, np.int64),
        is_cut=np.empty(n_rows + 1, bool),
        sides=np.empty((2, n_rows + 1, 3)),
        level_starts=np.empty(n_rows + 1, np.int64),
        level_order=np.empty(n_rows, np.int64),
        level_keys=np.empty(n_rows),
    )


@inner
def load_node(scan: RowScan, index: int, rows: Rows, y: Floats, weights: Floats, value: Floats, spread: float) -> float:
    """Make a node the current one, and return its impurity in regression.

    `spread` is its variance, and `value` holds its mean, which the absolute error replaces by the median.
    """
    node, criterion, count = scan.node[0], scan.params.criterion, len(rows)
    node["origin"], node["mean"] = value[0] if criterion == SQUARED_ERROR else 0.0, value[0]
    node["lower"], node["upper"] = scan.bounds[index, 0], scan.bounds[index, 1]
    if criterion == ABSOLUTE_ERROR:
        node["origin"] = value[0] = _rank_targets(scan, rows, y, weights)
    weight = loss = 0.0
    for position in range(count):
        own_weight, target = weights[rows[position]], y[rows[position]] - node["origin"]
        scan.weights[position], scan.targets[position] = own_weight, target
        weight += own_weight
        if criterion == ABSOLUTE_ERROR:
            scan.ordered_targets[scan.ranks[position]] = target
            loss += own_weight * abs(target)
        elif criterion == POISSON and target > 0:
            loss += own_weight * target * math.log(target / value[0])
    impurity = max(loss, 0.0) / weight if criterion > SQUARED_ERROR else spread
    node["tolerance"] = _TIE * weight * (impurity if criterion >= SQUARED_ERROR else 1.0)
    return impurity


@inner
def _rank_targets(scan: RowScan, rows: Rows, y: Floats, weights: Floats) -> float:
    """Fill in `ranks` and `by_rank`, and return the weighted median."""
    weight = 0.0
    for position in range(len(rows)):
        scan.ranks[position] = scan.target_ranks[rows[position]] << BIN_SHIFT | position
        weight += weights[rows[position]]
    sort_distinct(scan.ranks, len(rows), scan.by_rank)
    below = lower = upper = 0.0
    for rank in range(len(rows)):
        position = scan.by_rank[rank] = scan.by_rank[rank] & POSITION_MASK
        scan.ranks[position] = rank
        lower = y[rows[position]] if below < 0.5 * weight * (1 - _TIE) else lower
        upper = y[rows[position]] if below < 0.5 * weight * (1 + _TIE) else upper
        below += weights[rows[position]]
    return lower / 2 + upper / 2


@inline
def keep_middle(scan: RowScan, index: int, split: Any) -> None:
    """Note the bound that the current node's split sets between its children. NaN means none."""
    node, middle = scan.node[0], split["left"][_VALUE] / 2 + split["right"][_VALUE] / 2
    is_ordered = scan.params.directions[split["feature"]] != 0 and split["bin_threshold"] != MISSING_BIN
    scan.middles[index] = min(max(middle, node["lower"]), node["upper"]) if is_ordered else np.nan


@inline
def bound_children(scan: RowScan, parent: int, left: int, feature: int) -> None:
    for child in range(left, left + 2):
        scan.bounds[child, 0], scan.bounds[child, 1] = scan.bounds[parent, 0], scan.bounds[parent, 1]
    middle = scan.middles[parent]
    if not math.isnan(middle):
        falls = int(scan.params.directions[feature] < 0)
        scan.bounds[left + falls, 1] = scan.bounds[left + 1 - falls, 0] = middle


@inner
def scan_thresholds(scan: RowScan, entries: Integers, edges: Floats, feature: int, seed: int, best: Any) -> None:
    """Replace the record `best` if a threshold gains more. Missing values are tried on the left, then on the right."""
    count, n_missing = len(entries), 0
    while entries[n_missing] >> BIN_SHIFT == MISSING_BIN:
        n_missing += 1
    first, last = 1, count - 1
    if scan.params.is_random:
        first = last = _random_cut(entries, edges, n_missing, random_fraction(seed, 0))
    for missing_right in range(1 + (n_missing > 0)):
        shift = n_missing * missing_right
        for place in range(count):
            source = place + shift - count * (place + shift >= count)
            own = entries[unsigned(source)]
            scan.sequence[place] = own & POSITION_MASK
            scan.is_cut[place] = (
                place > 0 and first <= source <= last and own >> BIN_SHIFT != entries[source - 1] >> BIN_SHIFT
            )
        # Setting the missing values apart says nothing about the order of the others.
        unordered_cut = n_missing - shift
        cut = _improve_cut(scan, count, scan.params.directions[feature], unordered_cut, best)
        if cut:
            best["feature"], best["bin_threshold"] = feature, entries[cut + shift - 1] >> BIN_SHIFT
            best["missing_right"] = missing_right if n_missing else best["right"][_WEIGHT] > best["left"][_WEIGHT]


@inline
def _random_cut(entries: Integers, edges: Floats, n_missing: int, fraction: float) -> int:
    """The first entry above a uniform threshold. Where the known values are all equal, it is the first of those."""
    lowest, highest = edges[entries[n_missing] >> BIN_SHIFT], edges[entries[len(entries) - 1] >> BIN_SHIFT]
    threshold, cut = max(lowest, lowest * (1 - fraction) + highest * fraction), n_missing
    while edges[entries[cut] >> BIN_SHIFT] <= threshold and edges[entries[cut] >> BIN_SHIFT] < highest:
        cut += 1
    return cut


@inner
def scan_levels(scan: RowScan, entries: Integers, feature: int, seed: int, best: Any, levels: Integers) -> None:
    """The same for a category, with its levels ordered by prediction or at random. The lighter side goes right."""
    starts, order, keys, count, n_levels = scan.level_starts, scan.level_order, scan.level_keys, len(entries), 0
    for place in range(count):
        if place == 0 or entries[place] >> BIN_SHIFT != entries[place - 1] >> BIN_SHIFT:
            starts[n_levels], order[n_levels] = place, n_levels
            n_levels += 1
    starts[n_levels] = count
    for level in range(n_levels):
        if scan.params.is_random:
            keys[level] = random_fraction(seed, level + 1)
        else:
            keys[level] = round_for_ties(_centre_of(scan, entries[starts[level] : starts[level + 1]]))
    sort_by_key(order, n_levels, keys)

    drawn, place = 1 + int(random_fraction(seed, 0) * (n_levels - 1)), 0
    for rank in range(n_levels):
        start, level = place, order[rank]
        for entry in entries[starts[level] : starts[level + 1]]:
            scan.sequence[place], scan.is_cut[place] = entry & POSITION_MASK, False
            place += 1
        scan.is_cut[start], keys[level] = rank == drawn if scan.params.is_random else rank > 0, start
    cut = _improve_cut(scan, count, 0, 0, best)
    if cut:
        swap = best["right"][_WEIGHT] > best["left"][_WEIGHT]
        best["feature"], best["n_right_levels"] = feature, 0
        for level in range(n_levels):
            if (keys[level] >= cut) != swap:
                levels[best["n_right_levels"]] = entries[starts[level]] >> BIN_SHIFT
                best["n_right_levels"] += 1


@inner
def _centre_of(scan: RowScan, entries: Integers) -> float:
    """These rows' mean target or, for the absolute error, their lower median. It overwrites `sequence`."""
    weight = total = 0.0
    for entry in entries:
        weight += scan.weights[entry & POSITION_MASK]
        total += scan.weights[entry & POSITION_MASK] * scan.targets[entry & POSITION_MASK]
    if scan.params.criterion != ABSOLUTE_ERROR:
        return total / weight
    for place in range(len(entries)):
        scan.sequence[place] = entries[place] & POSITION_MASK
    sort_by_key(scan.sequence, len(entries), scan.targets)
    below, place = scan.weights[scan.sequence[0]], 0
    while below < 0.5 * weight * (1 - _TIE):
        place += 1
        below += scan.weights[scan.sequence[place]]
    median: float = scan.targets[scan.sequence[place]]
    return median


@inner
def _improve_cut(scan: RowScan, count: int, direction: int, unordered_cut: int, best: Any) -> int:
    """If an allowed cut of the sequence beats `best`, store its gain and its sides there and return it. Otherwise 0."""
    node, sides = scan.node[0], scan.sides
    scan.is_cut[count] = True  # which gives the loss of the whole node
    for side in range(2):
        _sweep(scan, count, side)
    best_gain, best_cut = -np.inf, 0
    for cut in range(1, count):
        if not scan.is_cut[cut] or min(sides[_LEFT, cut, _WEIGHT], sides[_RIGHT, cut, _WEIGHT]) < scan.min_leaf_weight:
            continue
        if direction and cut != unordered_cut:
            left, right = sides[_LEFT, cut, _VALUE], sides[_RIGHT, cut, _VALUE]
            low, high = (left, right) if direction > 0 else (right, left)
            if max(node["lower"] - low, low - high, high - node["upper"]) > _ROUNDING * (abs(low) + abs(high)):
                continue
        gain = sides[_LEFT, count, _LOSS] - sides[_LEFT, cut, _LOSS] - sides[_RIGHT, cut, _LOSS]
        if gain > best_gain + node["tolerance"]:
            best_gain, best_cut = gain, cut
    best_gain = round_for_ties(best_gain) if best_gain > node["tolerance"] else 0.0
    if best_cut == 0 or best_gain <= best["gain"]:
        return 0
    best["gain"] = best_gain
    for figure in range(3):
        best["left"][figure], best["right"][figure] = sides[_LEFT, best_cut, figure], sides[_RIGHT, best_cut, figure]
    return best_cut


@inner
def _sweep(scan: RowScan, count: int, side: int) -> None:
    """Fill in one side of every cut. Its loss leaves out terms whose sum over both sides is the same for all cuts."""
    node, criterion, counts = scan.node[0], scan.params.criterion, scan.class_weights
    ordered, sums = scan.ordered_targets[:count], scan.median_sums
    for label in range(len(counts)):
        counts[label] = 0.0
    for rank in range(len(ordered) + 1):
        sums[rank, 0] = sums[rank, 1] = 0.0
    weight = total = 0.0
    for step in range(count):
        place = step if side == _LEFT else count - 1 - step
        position, cut = unsigned(scan.sequence[unsigned(place)]), unsigned(place + 1 - side)
        weight += scan.weights[position]
        total += scan.weights[position] * scan.targets[position]
        if criterion == ABSOLUTE_ERROR:
            add_target(sums, ordered, scan.ranks[position], scan.weights[position])
        elif criterion < SQUARED_ERROR:
            counts[unsigned(int(scan.targets[position]))] += scan.weights[position]
        if not scan.is_cut[cut]:
            continue
        value, loss = total / weight, 0.0
        if criterion == SQUARED_ERROR:
            loss = -total * value
        elif criterion == ABSOLUTE_ERROR:
            value, loss = median_and_error(sums, ordered)
        elif criterion == POISSON:  # a leaf may not predict 0, whose deviance is infinite for any other target
            loss = -total * math.log(value / node["mean"]) if total > 0 else np.inf
        else:
            for own in counts:
                if own > 0:
                    loss -= own * (own / weight if criterion == GINI else math.log2(own / weight))
        scan.sides[side, cut, _WEIGHT], scan.sides[side, cut, _LOSS] = weight, loss
        scan.sides[side, cut, _VALUE] = node["origin"] + value
