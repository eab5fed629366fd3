"""The split search of forests that depart from Breiman's: random splits, directions, and other regression criteria."""

import math
from typing import Any, NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Rows
from haogua.algorithms.forest.absolute_error import MedianLists, improve_median_cut, new_median_lists, sum_errors
from haogua.algorithms.forest.random_splits import (
    bin_centres,
    draw_subset,
    draw_threshold,
    list_lighter_side,
    move_to_groups,
)
from haogua.algorithms.forest.sparse_histogram import move_to_histogram
from haogua.algorithms.runtime.jit import inner
from haogua.algorithms.tree.binning import MISSING_BIN, Binned
from haogua.algorithms.tree.histogram.node_totals import sum_targets
from haogua.algorithms.tree.histogram.sorting import sort_by_key
from haogua.algorithms.tree.histogram.splitting import (
    ABSOLUTE,
    GRADIENT,
    POISSON,
    WEIGHT,
    FeatureHistogram,
    SplitConstraints,
    improve_split,
    with_direction,
)
from haogua.algorithms.tree.isotonic import Directions


class Variant(NamedTuple):
    directions: Directions
    centres: Floats
    """Each bin's middle if splits are random, and otherwise empty."""
    row_order: Integers
    group_of_bin: Integers
    lists: MedianLists


def new_variant(
    binned: Binned, y: Floats, criterion: int, directions: Directions | None, random_splits: bool
) -> Variant | None:
    """None for a plain forest, whose kernel Numba then compiles without any of this."""
    if directions is None and not random_splits and criterion not in (POISSON, ABSOLUTE):
        return None
    max_bins = int(np.diff(binned.starts).max())
    return Variant(
        np.zeros(len(binned.columns), np.int8) if directions is None else directions.copy(),
        bin_centres(binned) if random_splits else np.empty(0),
        np.argsort(y, kind="stable") if criterion == ABSOLUTE else np.arange(len(y)),
        np.empty(max_bins, np.int64),
        new_median_lists(len(y) if criterion == ABSOLUTE else 0, max_bins),
    )


@inner
def sum_by_criterion(
    rows: Rows,
    y: Floats,
    weights: Floats,
    criterion: int,
    value: Floats,
    entries: Floats,
    variant: Variant,
    hist: FeatureHistogram,
) -> int:
    """As `sum_targets`, for absolute error or the Poisson deviance. The noise is the node's impurity here too."""
    if criterion == ABSOLUTE:
        return sum_errors(rows, y, weights, value, entries, variant.lists, hist)
    width, total, half_deviance = sum_targets(rows, y, weights, value, entries, hist), 0.0, 0.0
    for position in range(len(rows)):
        count = entries[2 * position + 1] = weights[rows[position]] * y[rows[position]]
        total += count
        half_deviance += count * math.log(y[rows[position]] / value[0]) if count > 0 else 0.0
    hist.totals[GRADIENT], hist.noise[0] = total, max(half_deviance, 0.0) / hist.totals[WEIGHT]
    return width


@inner
def improve_variant(
    rows: Rows,
    feature: int,
    binned: Binned,
    entries: Floats,
    cells: Floats,
    count: int,
    width: int,
    seed: int,
    rules: SplitConstraints,
    variant: Variant,
    hist: FeatureHistogram,
    best: Any,
    levels: Integers,
) -> None:
    """As `move_to_histogram` and `improve_split`. The search is over groups of bins: each alone, or two at random."""
    bins, group_of_bin, is_category = hist.bins, variant.group_of_bin, binned.is_category[feature]
    rules, n_groups, to_beat, cut = with_direction(rules, variant.directions[feature]), count, best["gain"], 1
    is_random = len(variant.centres) > 0 and count > 1
    if is_random:
        n_groups, last_left = 2, 0
        if is_category:
            draw_subset(bins, count, seed, group_of_bin)
        else:
            centres = variant.centres[binned.starts[feature] :]
            n_groups, last_left = draw_threshold(centres, bins, count, seed, group_of_bin)
        move_to_groups(cells, width - 1, count, group_of_bin, n_groups, hist)
        if not is_category:  # the two groups stand for the bins on either side of the threshold
            first = int(bins[0] == MISSING_BIN)
            bins[first], bins[first + 1] = last_left, last_left + 1
    else:
        move_to_histogram(cells, width - 1, count, hist)
    if count == 1:
        return
    if rules.criterion == ABSOLUTE:
        if not is_random:
            _rank_bins(count, is_category, hist, group_of_bin)
        cut = _improve_by_medians(rows, feature, binned, entries, n_groups, rules, variant, hist, best)
    else:
        improve_split(hist, n_groups, width, feature, is_category and not is_random, rules, best, levels)
    if is_category and best["gain"] > to_beat and (is_random or rules.criterion == ABSOLUTE):
        list_lighter_side(bins, count, group_of_bin, cut, best, levels)


@inner
def _rank_bins(count: int, is_category: bool, hist: FeatureHistogram, group_of_bin: Integers) -> None:
    """Numbers keep their order. Levels are sorted by how much more of their weight is above the median than below."""
    for place in range(count):
        hist.order[place], hist.keys[place] = place, hist.sums[place, GRADIENT] / hist.sums[place, WEIGHT]
    if is_category:
        sort_by_key(hist.order, count, hist.keys)
    for place in range(count):
        group_of_bin[hist.bins[hist.order[place]]] = place


@inner
def _improve_by_medians(
    rows: Rows,
    feature: int,
    binned: Binned,
    entries: Floats,
    n_groups: int,
    rules: SplitConstraints,
    variant: Variant,
    hist: FeatureHistogram,
    best: Any,
) -> int:
    """Try the missing values first and then last, as `improve_split` does. Return the cut, if it is the new best."""
    bins, column, is_category, cut = hist.bins, binned.columns[feature], binned.is_category[feature], 0
    has_missing = int(bins[0] == MISSING_BIN and not is_category)
    cost = rules.level_cost * hist.noise[0] * (n_groups - 2) * is_category
    for shift in range(1 + has_missing):
        groups = variant.group_of_bin, n_groups, has_missing, shift
        cut = improve_median_cut(rows, column, entries, groups, cost, rules, variant.lists, hist, best)
        if cut:
            last_left, first_right = bins[cut + shift - 1], bins[cut + shift]
            best["feature"] = feature
            best["bin_threshold"] = MISSING_BIN if last_left == MISSING_BIN else (last_left + first_right - 1) // 2
            best["missing_right"] = shift > 0 if has_missing else best["right"][WEIGHT] > best["left"][WEIGHT]
    return cut
