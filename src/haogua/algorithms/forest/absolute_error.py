"""Splits by absolute error, whose leaves are medians.

A node's rows are in the order of their targets, since partitioning keeps the order. They make a linked list, from which
one group of bins after another is deleted while a pointer follows the median. That gives the error to the right of
every cut in linear time, and the same from the other end gives the error to the left.
"""

from typing import Any, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Rows
from haogua.algorithms.runtime.elementary import round_for_ties
from haogua.algorithms.runtime.jit import inner
from haogua.algorithms.tree.histogram.splitting import GRADIENT, HESSIAN, WEIGHT, FeatureHistogram, SplitConstraints

_ERROR, _MEDIAN, _WEIGHT = range(3)
_NONE = -1
_TIE = 1e-12


class MedianLists(NamedTuple):
    targets: Floats
    """The node's targets, less their median."""
    links: Integers
    """Shape (3, rows): the row before, the row after, and the next in the same group."""
    heads: Integers
    """Each group's first row."""
    sides: Floats
    """Shape (2, cuts, 3): the error, median and weight of each side of each cut."""


def new_median_lists(n_rows: int, max_bins: int) -> MedianLists:
    links, heads = np.empty((3, n_rows + 1), np.int64), np.empty(max_bins + 1, np.int64)
    return MedianLists(np.empty(n_rows), links, heads, np.empty((2, max_bins + 1, 3)))


@inner
def sum_errors(
    rows: Rows, y: Floats, weights: Floats, value: Floats, entries: Floats, lists: MedianLists, hist: FeatureHistogram
) -> int:
    """As `sum_targets`, with the median as the value, the mean absolute error as the noise, and signs as gradients."""
    weight = below = 0.0
    for row in rows:
        weight += weights[row]
    for position in range(len(rows)):
        below += weights[rows[position]]
        if below >= weight / 2 * (1 - _TIE):
            following = position + (below <= weight / 2 * (1 + _TIE))
            value[0] = y[rows[position]] / 2 + y[rows[following]] / 2
            break
    error = balance = 0.0
    for position in range(len(rows)):
        own_weight, excess = weights[rows[position]], y[rows[position]] - value[0]
        lists.targets[position], signed = excess, own_weight * ((excess > 0) - (excess < 0))
        entries[2 * position], entries[2 * position + 1] = own_weight, signed
        error, balance = error + own_weight * abs(excess), balance + signed
    hist.totals[WEIGHT], hist.totals[HESSIAN], hist.totals[GRADIENT] = weight, weight, balance
    hist.noise[0] = error / weight
    return GRADIENT + 1 if error > 0 else 0


@inner
def improve_median_cut(
    rows: Rows,
    column: Any,
    entries: Floats,
    groups: tuple[Integers, int, int, int],
    cost: float,
    rules: SplitConstraints,
    lists: MedianLists,
    hist: FeatureHistogram,
    best: Any,
) -> int:
    """If a cut through the groups gains more than `best`, store its gain and weights and return it. Else return 0.

    `groups` gives each bin's group, their number, whether the first is the missing values, and whether it goes last.
    """
    group_of_bin, n_groups, has_missing, shift = groups
    for group in range(n_groups):
        lists.heads[group] = _NONE
    for position in range(len(rows)):
        group = group_of_bin[column[rows[position]]] - shift
        group += n_groups * (group < 0)
        lists.links[2, position], lists.heads[group] = lists.heads[group], position
    for side in range(2):
        _measure_side(len(rows), entries, n_groups, side, lists)
    found, error = 0, hist.noise[0] * hist.totals[WEIGHT]
    for cut in range(1, n_groups - shift):
        left, right = lists.sides[0, cut], lists.sides[1, cut]
        gain = round_for_ties(error) - round_for_ties(left[_ERROR] + right[_ERROR]) - cost
        is_ordered = cut + shift == has_missing or rules.direction * (right[_MEDIAN] - left[_MEDIAN]) >= 0
        if gain > best["gain"] and is_ordered and min(left[_WEIGHT], right[_WEIGHT]) >= rules.min_leaf_weight:
            found, best["gain"], best["left"][WEIGHT], best["right"][WEIGHT] = cut, gain, left[_WEIGHT], right[_WEIGHT]
    return found


@inner
def _measure_side(n_rows: int, entries: Floats, n_groups: int, side: int, lists: MedianLists) -> None:
    targets, before, after, in_group = lists.targets, lists.links[0], lists.links[1], lists.links[2]
    weight = total = weight_below = total_below = 0.0
    for position in range(n_rows):
        before[position], after[position] = position - 1, position + 1
        weight, total = weight + entries[2 * position], total + entries[2 * position] * targets[position]
    median = 0
    for step in range(1, n_groups):
        cut = step if side else n_groups - step
        position = lists.heads[cut - side]
        while position != _NONE:
            own_weight, own_total = entries[2 * position], entries[2 * position] * targets[position]
            weight, total = weight - own_weight, total - own_total
            previous, following = before[position], after[position]
            if position < median:
                weight_below, total_below = weight_below - own_weight, total_below - own_total
            elif position == median:
                median = following if following < n_rows else previous
                if median == previous:
                    weight_below -= entries[2 * median]
                    total_below -= entries[2 * median] * targets[median]
            after[previous], before[following] = following, previous  # both ends fall on the spare last place
            position = in_group[position]
        while 2 * weight_below > weight and before[median] != _NONE:
            median = before[median]
            weight_below -= entries[2 * median]
            total_below -= entries[2 * median] * targets[median]
        while 2 * (weight_below + entries[2 * median]) < weight and after[median] < n_rows:
            weight_below += entries[2 * median]
            total_below += entries[2 * median] * targets[median]
            median = after[median]
        own = lists.sides[side, cut]
        own[_ERROR] = total - 2 * total_below - targets[median] * (weight - 2 * weight_below)
        own[_MEDIAN], own[_WEIGHT] = targets[median], weight
