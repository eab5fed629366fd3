"""The compiled search of ID3 and C4.5: each feature's information gain at one node.

Gains are taken over the rows that have a value, and scaled by their share of the node (Quinlan, 1993).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, Records, Rows
from haogua.algorithms.runtime.jit import inline, inner, kernel, unsigned
from haogua.algorithms.tree.binning import MISSING_BIN
from haogua.algorithms.tree.exact.presort import tally_entries
from haogua.algorithms.tree.exact.structure import ELIGIBLE
from haogua.algorithms.tree.histogram.node_totals import sum_classes
from haogua.algorithms.tree.histogram.splitting import ENTROPY, GRADIENT, WEIGHT, Tally, new_tally

CUT = np.dtype([("last_left", "i8"), ("first_right", "i8"), ("n_tried", "i8")])
"""The bins on either side of a feature's best threshold, and how many thresholds were allowed."""

_MOST_TERMS = 2**16
_ROUNDING = 1e-6
_NOISE = 1e-13


class Demands(NamedTuple):
    """What a split must meet."""

    least_branch: float
    """The weight that at least two branches must have."""
    side_share: float
    """Each side of a threshold needs this share of the rows too, up to a weight of `most_side`."""
    most_side: float
    tie: float
    """Gains that differ by less are equal."""


def entropy_terms(total_weight: float) -> Floats:
    """n log₂ n for the first whole numbers. Most weights are whole, and looking one up is far quicker."""
    counts = np.arange(1, min(int(total_weight) + 2, _MOST_TERMS), dtype=np.float64)
    return np.concatenate([[0.0], counts * np.log2(counts)])


def search_features(
    entries: Integers,
    y: Floats,
    weights: Floats,
    n_classes: int,
    is_category: Flags,
    blank_is_value: Flags,
    demands: Demands,
    terms: Floats,
    candidates: Records,
    cuts: Records,
) -> None:
    """Fill in a candidate and a cut for each feature of `entries`. `y` and `weights` are the node's own."""
    positions, effects = np.arange(len(y), dtype=np.uint32), np.empty(2 * len(y))
    scratch = positions, effects, np.empty(n_classes), np.empty(n_classes, np.int64), new_tally(len(y), n_classes)
    _search(entries, y, weights, is_category, blank_is_value, demands, terms, *scratch, candidates, cuts)


@kernel
def _search(
    entries: Integers,
    y: Floats,
    weights: Floats,
    is_category: Flags,
    blank_is_value: Flags,
    demands: Demands,
    terms: Floats,
    positions: Rows,
    effects: Floats,
    shares: Floats,
    class_places: Integers,
    tally: Tally,
    candidates: Records,
    cuts: Records,
) -> None:
    width = sum_classes(positions, y, weights, ENTROPY, shares, effects, class_places, tally)
    if width == 0:
        return
    total, known = tally.totals[WEIGHT], tally.running[0]
    for feature in range(len(entries)):
        candidate, count = candidates[feature], tally_entries(entries[feature], effects, width, tally)
        first = int(tally.bins[0] == MISSING_BIN and not blank_is_value[feature])
        if count - first < 2:
            continue
        for channel in range(width):
            known[channel] = tally.totals[channel] - first * tally.sums[0, channel]
        if is_category[feature] or blank_is_value[feature]:
            bits, branch_terms = _branch_by_level(tally.sums, first, count, width, demands, terms)
        else:
            bits, branch_terms = _best_threshold(tally, first, count, width, demands, terms, cuts[feature])
        if bits < np.inf:
            candidate["standing"], candidate["known"] = ELIGIBLE, known[WEIGHT] / total
            candidate["after"] = bits / known[WEIGHT] if bits > _NOISE * total else 0.0
            gain = (_bits(known, width, terms) - bits) / total
            candidate["gain"] = gain if gain > _NOISE else 0.0
            branch_terms += _term(first * tally.sums[0, WEIGHT], terms)
            candidate["split_information"] = (_term(total, terms) - branch_terms) / total


@inner
def _branch_by_level(
    sums: Floats, first: int, count: int, width: int, demands: Demands, terms: Floats
) -> tuple[float, float]:
    """Return the branches' entropy times their weight, or infinity if the split isn't allowed, and Σ w log₂ w."""
    bits, branch_terms, n_large = 0.0, 0.0, 0
    for level in range(first, count):
        bits += _bits(sums[level], width, terms)
        branch_terms += _term(sums[level, WEIGHT], terms)
        n_large += sums[level, WEIGHT] >= demands.least_branch * (1 - _ROUNDING)
    return bits if n_large >= 2 else np.inf, branch_terms


@inner
def _best_threshold(
    tally: Tally, first: int, count: int, width: int, demands: Demands, terms: Floats, cut: Any
) -> tuple[float, float]:
    """The same for the best threshold, or the lowest of equal ones."""
    sums, known, left = tally.sums, tally.running[0], tally.running[1]
    least = max(demands.least_branch, min(demands.side_share * known[WEIGHT], demands.most_side)) * (1 - _ROUNDING)
    margin, best_bits, best_weight, best_position, n_tried = demands.tie * tally.totals[WEIGHT], np.inf, 0.0, first, 0
    for channel in range(width):
        left[channel] = 0.0
    weight = 0.0
    for position in range(first, count - 1):
        weight += sums[unsigned(position), WEIGHT]
        bits = _term(weight, terms) + _term(known[WEIGHT] - weight, terms)
        for channel in range(GRADIENT, width):
            own = left[unsigned(channel)] = left[unsigned(channel)] + sums[unsigned(position), unsigned(channel)]
            bits -= _term(own, terms) + _term(known[unsigned(channel)] - own, terms)
        if min(weight, known[WEIGHT] - weight) >= least:
            n_tried += 1
            if bits + margin < best_bits:
                best_bits, best_weight, best_position = bits, weight, position
    cut["last_left"], cut["first_right"] = tally.bins[best_position], tally.bins[best_position + 1]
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
