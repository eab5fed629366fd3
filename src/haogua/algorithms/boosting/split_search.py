"""Split finding on a node's quantized histogram.

Most features can't beat the best split so far. A *screen* rules those out in two short branchless loops, and only the
others are converted to floats for the full search in tree/histogram/splitting.py.
"""

from typing import Any, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Integers, Records
from haogua.algorithms.data.sampling import random_bits, random_fraction
from haogua.algorithms.runtime.jit import inline, inner, unsigned
from haogua.algorithms.tree.histogram.fixed_point import Units, unpack
from haogua.algorithms.tree.histogram.splitting import (
    GRADIENT,
    HESSIAN,
    WEIGHT,
    FeatureHistogram,
    SplitConstraints,
    improve_split,
    new_feature_histogram,
    with_direction,
)
from haogua.algorithms.tree.isotonic import Directions

# The screen must pass whatever the full search would take, which rounds gains to nine digits.
_GAIN_MARGIN, _SCORE_MARGIN = 1 - 1e-8, 1 - 1e-13


class SearchBuffers(NamedTuple):
    """One thread's scratch arrays for split finding."""

    hist: FeatureHistogram
    running: Integers
    """Cumulative sums over the occupied bins: the gradients, and then the packed hessians and weights."""


def new_search_buffers(max_bins: int) -> SearchBuffers:
    return SearchBuffers(new_feature_histogram(max_bins, 1), np.empty((2, max_bins), np.int64))


@inline
def child_seed(seed: int, side: int) -> int:
    """A node's seed follows from its path, so it doesn't matter in what order the nodes are made."""
    return random_bits(seed, -2 - side)


@inner
def draw_features(is_drawn: Flags, count: int, seed: int) -> None:
    """Mark `count` features at random, by Floyd's sampling algorithm."""
    for feature in range(len(is_drawn)):
        is_drawn[feature] = count == len(is_drawn)
    if count < len(is_drawn):
        for last in range(len(is_drawn) - count, len(is_drawn)):
            drawn = int(random_fraction(seed, last) * (last + 1))
            is_drawn[last if is_drawn[drawn] else drawn] = True


def new_branches(n_nodes: int, interactions: Flags | None) -> Flags | None:
    """Memory for `draw_allowed_features`: the features on the way to each node, and a last row of scratch."""
    return None if interactions is None else np.empty((n_nodes + 1, interactions.shape[1]), bool)


@inner
def draw_allowed_features(
    is_drawn: Flags, count: int, seed: int, interactions: Flags, branches: Flags, nodes: Records, parent: int, node: int
) -> None:
    """Draw among the features of those sets that hold all the features on the way to `node`."""
    on_branch, is_allowed, n_features = branches[node], branches[len(branches) - 1], len(is_drawn)
    latest = nodes[parent]["feature"] if node else 0
    for feature in range(n_features):
        on_branch[feature] = node > 0 and (feature == latest or branches[parent, feature])
        is_allowed[feature] = node == 0
    for number in range(len(interactions) if node else 0):
        members = interactions[number]
        holds_branch = members[latest]
        for feature in range(n_features if holds_branch else 0):
            holds_branch &= members[feature] or not on_branch[feature]
        for feature in range(n_features if holds_branch else 0):
            is_allowed[feature] |= members[feature]
    n_allowed = 0
    for feature in range(n_features):
        n_allowed += is_allowed[feature]
    draw_features(is_drawn[:n_allowed], min(count, n_allowed), seed)
    for feature in range(n_features - 1, -1, -1):
        n_allowed -= is_allowed[feature]
        is_drawn[feature] = is_allowed[feature] and is_drawn[n_allowed]


@inline
def sum_bins(histogram: Integers, units: Units) -> tuple[float, float, float]:
    """The weight, hessian and gradient of one feature's bins, and so of the node."""
    gradient = packed = 0
    for own_bin in range(len(histogram) // 2):
        gradient += histogram[unsigned(2 * own_bin)]
        packed += histogram[unsigned(2 * own_bin + 1)]
    return unpack(gradient, packed, units)


@inline
def search_feature(
    histogram: Integers,
    feature: int,
    is_category: bool,
    directions: Directions | None,
    units: Units,
    rules: SplitConstraints,
    searcher: SearchBuffers,
    best: Any,
    levels: Integers,
) -> None:
    """Replace the record `best` if this feature's part of a histogram has a split that gains more."""
    if is_category or passes_screen(histogram, units, rules, best["gain"], searcher.running):
        count = _unpack_bins(histogram, units, searcher.hist)
        if directions is not None:
            rules = with_direction(rules, -directions[feature])  # a step goes against the gradient
        if count > 1:
            improve_split(searcher.hist, count, len(searcher.hist.totals), feature, is_category, rules, best, levels)


@inner
def passes_screen(
    histogram: Integers, units: Units, rules: SplitConstraints, best_gain: float, running: Integers
) -> bool:
    """False if no threshold can gain more than `best_gain`."""
    n_bins, gradients, packed_sums = len(histogram) // 2, running[0], running[1]
    all_gradient = all_packed = n_occupied = 0
    for own_bin in range(n_bins):
        packed = histogram[unsigned(2 * own_bin + 1)]
        all_gradient += histogram[unsigned(2 * own_bin)]
        all_packed += packed
        gradients[unsigned(n_occupied)], packed_sums[unsigned(n_occupied)] = all_gradient, all_packed
        n_occupied += packed != 0
    total_weight, total_hessian, total_gradient = unpack(all_gradient, all_packed, units)
    to_beat = _SCORE_MARGIN * (_GAIN_MARGIN * best_gain + total_gradient * total_gradient / (total_hessian + rules.l2))
    min_weight = max(rules.min_leaf_weight, units.weight)
    max_weight, n_passing = total_weight - min_weight, 0
    for missing_right in range(2 if histogram[1] else 1):
        moved_gradient, moved_packed = missing_right * gradients[0], missing_right * packed_sums[0]
        for place in range(n_occupied):
            weight, hessian, left = unpack(gradients[place] - moved_gradient, packed_sums[place] - moved_packed, units)
            right = total_gradient - left
            left_hessian, right_hessian = hessian + rules.l2, total_hessian - hessian + rules.l2
            numerator = left * left * right_hessian + right * right * left_hessian
            is_better = numerator >= to_beat * (left_hessian * right_hessian)
            n_passing += is_better & (weight >= min_weight) & (weight <= max_weight)
    return n_passing > 0


@inner
def _unpack_bins(histogram: Integers, units: Units, hist: FeatureHistogram) -> int:
    """Convert one feature's occupied bins to floats in `hist`, and return their number."""
    count, sums = 0, hist.sums
    for own_bin in range(len(histogram) // 2):
        hist.bins[unsigned(count)] = own_bin
        count += histogram[unsigned(2 * own_bin + 1)] != 0
    for place in range(count):
        position = 2 * hist.bins[place]
        own = unpack(histogram[unsigned(position)], histogram[unsigned(position + 1)], units)
        sums[place, WEIGHT], sums[place, HESSIAN], sums[place, GRADIENT] = own
    hist.totals[WEIGHT], hist.totals[HESSIAN], hist.totals[GRADIENT] = sum_bins(histogram, units)
    return count
