"""The compiled split search of ID3 and C4.5: each feature's information gain at one node.

Gains are computed on the rows whose value is known, and scaled by their fraction of the node (Quinlan, 1993).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, Records, Rows
from haogua.algorithms.runtime.jit import inline, inner, kernel, unsigned
from haogua.algorithms.tree.binning import MISSING_BIN
from haogua.algorithms.tree.exact.presort import build_histogram
from haogua.algorithms.tree.exact.structure import ELIGIBLE
from haogua.algorithms.tree.histogram.node_totals import sum_classes
from haogua.algorithms.tree.histogram.splitting import (
    ENTROPY,
    GRADIENT,
    WEIGHT,
    FeatureHistogram,
    new_feature_histogram,
)

BEST_CUT = np.dtype([("last_left", "i8"), ("first_right", "i8"), ("n_tried", "i8")])
"""The bins on either side of a feature's best threshold, and how many thresholds were allowed."""

_MAX_TERMS = 2**16
_ROUNDING = 1e-6
_NOISE = 1e-13


class SplitConstraints(NamedTuple):
    """The constraints that a split must meet."""

    min_branch_weight: float
    """The weight that at least two branches must have."""
    side_fraction: float
    """Each side of a threshold also needs this fraction of the weight, capped at `side_cap`."""
    side_cap: float
    tie: float
    """Gains that differ by less than this are tied."""


def entropy_terms(total_weight: float) -> Floats:
    """A lookup table of n log₂ n for small integers. Most weights are integers, and a lookup is far faster."""
    counts = np.arange(1, min(int(total_weight) + 2, _MAX_TERMS), dtype=np.float64)
    return np.concatenate([[0.0], counts * np.log2(counts)])


def search_features(
    entries: Integers,
    y: Floats,
    weights: Floats,
    n_classes: int,
    is_category: Flags,
    missing_is_value: Flags,
    constraints: SplitConstraints,
    terms: Floats,
    candidates: Records,
    cuts: Records,
) -> None:
    """Fill in a candidate and a cut for each feature of `entries`. `y` and `weights` are the node's own."""
    positions, effects = np.arange(len(y), dtype=np.uint32), np.empty(2 * len(y))
    scratch = (
        positions,
        effects,
        np.empty(n_classes),
        np.empty(n_classes, np.int64),
        new_feature_histogram(len(y), n_classes),
    )
    _search(entries, y, weights, is_category, missing_is_value, constraints, terms, *scratch, candidates, cuts)


@kernel
def _search(
    entries: Integers,
    y: Floats,
    weights: Floats,
    is_category: Flags,
    missing_is_value: Flags,
    constraints: SplitConstraints,
    terms: Floats,
    positions: Rows,
    effects: Floats,
    shares: Floats,
    class_places: Integers,
    hist: FeatureHistogram,
    candidates: Records,
    cuts: Records,
) -> None:
    width = sum_classes(positions, y, weights, ENTROPY, shares, effects, class_places, hist)
    if width == 0:
        return
    total, known = hist.totals[WEIGHT], hist.running[0]
    for feature in range(len(entries)):
        candidate, count = candidates[feature], build_histogram(entries[feature], effects, width, hist)
        first = int(hist.bins[0] == MISSING_BIN and not missing_is_value[feature])
        if count - first < 2:
            continue
        for channel in range(width):
            known[channel] = hist.totals[channel] - first * hist.sums[0, channel]
        if is_category[feature] or missing_is_value[feature]:
            bits, branch_terms = _branch_by_level(hist.sums, first, count, width, constraints, terms)
        else:
            bits, branch_terms = _best_threshold(hist, first, count, width, constraints, terms, cuts[feature])
        if bits < np.inf:
            candidate["standing"], candidate["known"] = ELIGIBLE, known[WEIGHT] / total
            candidate["after"] = bits / known[WEIGHT] if bits > _NOISE * total else 0.0
            gain = (_bits(known, width, terms) - bits) / total
            candidate["gain"] = gain if gain > _NOISE else 0.0
            branch_terms += _term(first * hist.sums[0, WEIGHT], terms)
            candidate["split_information"] = (_term(total, terms) - branch_terms) / total


@inner
def _branch_by_level(
    sums: Floats, first: int, count: int, width: int, constraints: SplitConstraints, terms: Floats
) -> tuple[float, float]:
    """Return the branches' weighted entropy (infinity if the split isn't allowed), and Σ w log₂ w."""
    bits, branch_terms, n_large = 0.0, 0.0, 0
    for level in range(first, count):
        bits += _bits(sums[level], width, terms)
        branch_terms += _term(sums[level, WEIGHT], terms)
        n_large += sums[level, WEIGHT] >= constraints.min_branch_weight * (1 - _ROUNDING)
    return bits if n_large >= 2 else np.inf, branch_terms


@inner
def _best_threshold(
    hist: FeatureHistogram, first: int, count: int, width: int, constraints: SplitConstraints, terms: Floats, cut: Any
) -> tuple[float, float]:
    """Like `_branch_by_level`, for the best threshold. The lowest threshold wins a tie."""
    sums, known, left = hist.sums, hist.running[0], hist.running[1]
    min_side = min(constraints.side_fraction * known[WEIGHT], constraints.side_cap)
    minimum = max(constraints.min_branch_weight, min_side) * (1 - _ROUNDING)
    margin = constraints.tie * hist.totals[WEIGHT]
    best_bits, best_weight, best_position, n_tried = np.inf, 0.0, first, 0
    for channel in range(width):
        left[channel] = 0.0
    weight = 0.0
    for position in range(first, count - 1):
        weight += sums[unsigned(position), WEIGHT]
        bits = _term(weight, terms) + _term(known[WEIGHT] - weight, terms)
        for channel in range(GRADIENT, width):
            own = left[unsigned(channel)] = left[unsigned(channel)] + sums[unsigned(position), unsigned(channel)]
            bits -= _term(own, terms) + _term(known[unsigned(channel)] - own, terms)
        if min(weight, known[WEIGHT] - weight) >= minimum:
            n_tried += 1
            if bits + margin < best_bits:
                best_bits, best_weight, best_position = bits, weight, position
    cut["last_left"], cut["first_right"] = hist.bins[best_position], hist.bins[best_position + 1]
    cut["n_tried"] = n_tried
    return best_bits, _term(best_weight, terms) + _term(known[WEIGHT] - best_weight, terms)


@inline
def _bits(own: Floats, width: int, terms: Floats) -> float:
    bits = _term(own[WEIGHT], terms)
    for channel in range(GRADIENT, width):
        bits -= _term(own[channel], terms)
    return bits


@inline
def _term(weight: float, terms: Floats) -> float:
    if 0 <= weight < len(terms) and weight == int(weight):
        term: float = terms[unsigned(int(weight))]
        return term
    return weight * math.log2(weight) if weight > 0 else 0.0
