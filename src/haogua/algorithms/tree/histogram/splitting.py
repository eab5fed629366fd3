"""Split finding: the best binary split of one feature, from its histogram in a node.

The growers share this search. The histogram has a row for each bin that the node occupies, in bin order, holding its
weight, their hessian and their gradient. A side of a split scores G² / (H + l2), and a split gains its sides' scores
less its parent's. With the weight as hessian and the target as gradient, that gain is the fall in squared error; with a
gradient for each class, it is the fall in Gini impurity.

Every kind of split is a cut through the bins in some order. Missing values are tried first and then last. Categories
are sorted by their mean gradient, among which the best subset is a cut (Fisher, 1958).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.runtime.elementary import round_for_ties
from haogua.algorithms.runtime.intrinsics import bits_of_float
from haogua.algorithms.runtime.jit import inline, inner, unsigned
from haogua.algorithms.tree.binning import MISSING_BIN
from haogua.algorithms.tree.histogram.sorting import sort_distinct

WEIGHT, HESSIAN, GRADIENT = range(3)
SQUARES, ENTROPY, POISSON, ABSOLUTE = range(4)
"""The criteria. Absolute error doesn't follow from sums, and has no search here."""

SPLIT = np.dtype(
    [
        ("gain", "f8"),
        ("feature", "i8"),
        ("bin_threshold", "i8"),
        ("missing_right", "i8"),
        ("n_right_levels", "i8"),
        ("left", "f8", 3),
        ("right", "f8", 3),
    ],
    align=True,
)

_TIE = 1 + 1e-12
_NO_COUNT = 1e-12
_POWER_ITERATIONS = 4
_ALL_BUT_SIGN = 2**63 - 1
_LEVEL_BITS = 2**20 - 1


class SplitConstraints(NamedTuple):
    criterion: int = SQUARES
    min_leaf_weight: float = 1.0
    min_leaf_hessian: float = 0.0
    l2: float = 0.0
    min_level_weight: float = 0.0
    """Lighter categories are too noisy to order one by one, and are pooled."""
    level_smoothing: float = 0.0
    """A level's mean is shrunk toward the node's as if by this many more rows."""
    level_cost: float = 0.0
    """More categories offer more subsets that fit by chance, so each past two costs this multiple of `noise`."""
    direction: int = 0
    """The sign, if any, of the rise in mean gradient from left to right. Of two classes it is the second's."""


@inline
def with_direction(rules: SplitConstraints, direction: int) -> SplitConstraints:
    criterion, leaf_weight, leaf_hessian, l2, level_weight, smoothing, cost, _ = rules
    return SplitConstraints(criterion, leaf_weight, leaf_hessian, l2, level_weight, smoothing, cost, direction)


class FeatureHistogram(NamedTuple):
    """One feature's occupied bins in a node, and scratch arrays. Levels are sorted into the second half of `sums`."""

    bins: Integers
    sums: Floats
    keys: Floats
    ranks: Integers
    order: Integers
    totals: Floats
    running: Floats
    noise: Floats
    """One number: about what a two-way split of the node gains by chance alone."""


def new_feature_histogram(max_bins: int, n_gradients: int) -> FeatureHistogram:
    size, width = max_bins + 2, GRADIENT + n_gradients
    return FeatureHistogram(
        np.empty(size, np.int64),
        np.empty((2 * size, width)),
        np.empty(size),
        np.empty(size, np.int64),
        np.empty(size, np.int64),
        np.empty(width),
        np.empty((2, width)),
        np.ones(1),
    )


@inner
def improve_split(
    hist: FeatureHistogram,
    count: int,
    width: int,
    feature: int,
    is_category: bool,
    rules: SplitConstraints,
    best: Any,
    levels: Integers,
) -> None:
    """Replace the record `best` if this feature gains more. `levels` then lists the bins that a subset sends right.

    `hist` holds `count` bins of `width` sums, and their totals. A category or a missing value that the node hasn't
    seen goes to the heavier side.
    """
    sums, bins, totals = hist.sums, hist.bins, hist.totals
    has_missing = bins[0] == MISSING_BIN
    first, stop, n_pooled, cost = 0, count, 0, 0.0
    if is_category:
        first = len(bins)
        stop, n_pooled = _order_levels(hist, count, width, rules)
        cost = rules.level_cost * hist.noise[0] * max(0, stop - first - 2)
    # A cut that only sets the missing values apart is free of any direction.
    gain, cut = _best_cut(sums, first, stop, int(has_missing), width, totals, hist.running, rules)
    if has_missing and not is_category:
        for channel in range(width):
            sums[count, channel] = sums[0, channel]
        other_gain, other_cut = _best_cut(sums, 1, count + 1, count, width, totals, hist.running, rules)
        if round_for_ties(other_gain) > round_for_ties(gain) and other_cut < count:
            gain, cut, first = other_gain, other_cut, 1
    gain = round_for_ties(gain - cost)
    if cut < 0 or gain <= best["gain"]:
        return

    best["gain"], best["feature"] = gain, feature
    left, right = best["left"], best["right"]
    for channel in range(3):
        total = 0.0
        for position in range(first, cut):
            total += sums[unsigned(position), channel]
        left[channel], right[channel] = total, totals[channel] - total
    if is_category:
        _choose_levels(hist, cut - first, stop - first, n_pooled, best, levels)
    else:
        last_left, first_right = bins[cut - 1], bins[cut]
        best["bin_threshold"] = MISSING_BIN if last_left == MISSING_BIN else (last_left + first_right - 1) // 2
        best["missing_right"] = first == 1 if has_missing else right[WEIGHT] > left[WEIGHT]


@inner
def _best_cut(
    sums: Floats,
    first: int,
    stop: int,
    free_cut: int,
    width: int,
    totals: Floats,
    running: Floats,
    rules: SplitConstraints,
) -> tuple[float, int]:
    """Return the gain of the best cut through `sums[first:stop]` and the first position to its right, or -1."""
    if width > GRADIENT + 1 or rules.criterion == POISSON:
        return _best_cut_by_terms(sums, first, stop, free_cut, width, totals, running[0], rules)
    all_gradient, all_hessian = totals[GRADIENT], totals[HESSIAN] + 2 * rules.l2
    max_weight, min_hessian = totals[WEIGHT] - rules.min_leaf_weight, rules.min_leaf_hessian + rules.l2
    weight, hessian, gradient = 0.0, rules.l2, 0.0
    best_score, to_beat, cut = -np.inf, -1.0, -1
    for position in range(first, stop - 1):
        weight += sums[unsigned(position), WEIGHT]
        hessian += sums[unsigned(position), HESSIAN]
        gradient += sums[unsigned(position), GRADIENT]
        right_gradient, right_hessian = all_gradient - gradient, all_hessian - hessian
        # The two scores over a common denominator, so that only a new best costs a division.
        numerator = gradient * gradient * right_hessian + right_gradient * right_gradient * hessian
        if (
            numerator > to_beat * (hessian * right_hessian)
            and rules.min_leaf_weight <= weight <= max_weight
            and min(hessian, right_hessian) > min_hessian
            and (
                rules.direction * (right_gradient * hessian - gradient * right_hessian) >= 0 or position + 1 == free_cut
            )
        ):
            best_score, cut = numerator / (hessian * right_hessian), position + 1
            to_beat = best_score * _TIE
    return best_score - all_gradient * all_gradient / (all_hessian - rules.l2) * _TIE, cut


@inner
def _best_cut_by_terms(
    sums: Floats,
    first: int,
    stop: int,
    free_cut: int,
    width: int,
    totals: Floats,
    left: Floats,
    rules: SplitConstraints,
) -> tuple[float, int]:
    for channel in range(width):
        left[channel] = 0.0
    best_score, cut = -np.inf, -1
    for position in range(first, stop - 1):
        own = sums[position]
        for channel in range(width):
            left[channel] += own[channel]
        left_weight, right_weight = left[WEIGHT], totals[WEIGHT] - left[WEIGHT]
        if min(left_weight, right_weight) < rules.min_leaf_weight:
            continue
        left_last, right_last = left[width - 1], totals[width - 1] - left[width - 1]
        if rules.direction * (right_last * left_weight - left_last * right_weight) < 0 and position + 1 != free_cut:
            continue
        if rules.criterion == POISSON and min(left_last, right_last) <= _NO_COUNT * totals[GRADIENT]:
            continue  # a mean of 0 would make any later count impossible
        left_term = right_term = 0.0
        for channel in range(GRADIENT, width):
            left_term += _class_term(left[channel], rules.criterion)
            right_term += _class_term(totals[channel] - left[channel], rules.criterion)
        score = _side_score(left_term, left_weight, rules.criterion)
        score += _side_score(right_term, right_weight, rules.criterion)
        if score - 1e-12 * abs(score) > best_score:
            best_score, cut = score, position + 1
    term = 0.0
    for channel in range(GRADIENT, width):
        term += _class_term(totals[channel], rules.criterion)
    return best_score - _side_score(term, totals[WEIGHT], rules.criterion), cut


@inline
def _class_term(weight: float, criterion: int) -> float:
    if criterion == SQUARES:
        return weight * weight
    if criterion == POISSON:
        return weight
    return weight * math.log2(weight) if weight > 0 else 0.0


@inline
def _side_score(class_terms: float, weight: float, criterion: int) -> float:
    if criterion == POISSON:
        return class_terms * math.log(class_terms / weight)
    return class_terms / weight if criterion == SQUARES else class_terms - _class_term(weight, criterion)


@inner
def _order_levels(hist: FeatureHistogram, count: int, width: int, rules: SplitConstraints) -> tuple[int, int]:
    """Copy the levels, in order, to the second half of the sums. Return where they stop, and how many are pooled.

    Pooled levels become one more level, at position `count`. In `order` they are listed from the end.
    """
    sums, ranks, order, totals = hist.sums, hist.ranks, hist.order, hist.totals
    n_placed = n_pooled = 0
    for channel in range(width):
        sums[count, channel] = 0.0
    for level in range(count):
        if sums[level, WEIGHT] >= rules.min_level_weight:
            order[n_placed] = level
            n_placed += 1
        else:
            n_pooled += 1
            order[len(order) - n_pooled] = level
            for channel in range(width):
                sums[count, channel] += sums[level, channel]
    if n_pooled:
        order[n_placed] = count
        n_placed += 1

    direction = hist.running[0]
    direction[GRADIENT] = 1.0
    if width > GRADIENT + 1:
        _principal_direction(sums, count, width, totals, direction, hist.running[1])
    smoothing = rules.level_smoothing * totals[HESSIAN] / totals[WEIGHT]
    for place in range(n_placed):
        level = order[place]
        mean = round_for_ties(_excess(sums[level], width, totals, direction) / (sums[level, HESSIAN] + smoothing))
        # Rounding left the lowest bits free for the level. Integers of the same sign and size are in the same order.
        bits = bits_of_float(mean)
        ranks[place] = (-(bits & _ALL_BUT_SIGN) if bits < 0 else bits) + level
    sort_distinct(ranks, n_placed, order)

    first = len(hist.bins)
    for place in range(n_placed):
        level = order[place] = order[place] & _LEVEL_BITS
        sums[first + place, WEIGHT], sums[first + place, HESSIAN] = sums[level, WEIGHT], sums[level, HESSIAN]
        sums[first + place, GRADIENT] = sums[level, GRADIENT]
        for channel in range(GRADIENT + 1, width):
            sums[first + place, channel] = sums[level, channel]
    return first + n_placed, n_pooled


@inline
def _excess(own: Floats, width: int, totals: Floats, direction: Floats) -> float:
    """How far a level's gradients exceed its share of the node's, along a direction."""
    share, excess = own[HESSIAN] / totals[HESSIAN], 0.0
    for channel in range(GRADIENT, width):
        excess += (own[channel] - share * totals[channel]) * direction[channel]
    return excess


@inner
def _principal_direction(
    sums: Floats, count: int, width: int, totals: Floats, direction: Floats, improved: Floats
) -> None:
    """The direction in which the levels' class proportions differ most (Coppersmith, Hong and Hosking, 1999)."""
    for channel in range(GRADIENT, width):
        direction[channel] = math.sqrt(channel)  # uneven, so that no pattern of classes is at right angles to it
    for _ in range(_POWER_ITERATIONS):
        for channel in range(GRADIENT, width):
            improved[channel] = 0.0
        for level in range(count):
            own = sums[level]
            along, share = _excess(own, width, totals, direction) / own[HESSIAN], own[HESSIAN] / totals[HESSIAN]
            for channel in range(GRADIENT, width):
                improved[channel] += along * (own[channel] - share * totals[channel])
        for channel in range(GRADIENT, width):
            direction[channel] = improved[channel] / totals[HESSIAN]


@inner
def _choose_levels(hist: FeatureHistogram, cut: int, n_placed: int, n_pooled: int, best: Any, levels: Integers) -> None:
    """List one side's bins in ascending order, and make it the right side. The other side takes all other levels."""
    order, is_chosen, left, right = hist.order, hist.keys, best["left"], best["right"]
    count = n_placed + n_pooled - (n_pooled > 0)
    swap = right[WEIGHT] > left[WEIGHT]
    for place in range(n_placed):
        if order[place] == count:  # the pool of rare levels is the best guide to an unseen one
            swap = place >= cut
    for place in range(n_placed):
        is_chosen[order[place]] = (place >= cut) != swap
    for place in range(len(order) - n_pooled, len(order)):
        is_chosen[order[place]] = False
    n_chosen = 0
    for level in range(count):
        levels[n_chosen] = hist.bins[level]
        n_chosen += is_chosen[level] > 0
    best["n_right_levels"] = n_chosen
    if swap:
        for channel in range(3):
            left[channel], right[channel] = right[channel], left[channel]
