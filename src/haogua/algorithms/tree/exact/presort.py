"""Presorting for exact split search: every distinct value is its own bin, and each feature is sorted by bin.

An *entry* packs a bin (the high bits) and a row's position in its node (the low bits) into one integer. A histogram can
be built from sorted entries in one pass, without reading the table.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats, Integers, Matrix
from haogua.algorithms.runtime.jit import inner, unsigned
from haogua.algorithms.runtime.threads import map_in_order, threads_for
from haogua.algorithms.tree.binning import Binned, midpoints
from haogua.algorithms.tree.histogram.splitting import GRADIENT, HESSIAN, WEIGHT, FeatureHistogram

BIN_SHIFT = 32
POSITION_MASK = 2**BIN_SHIFT - 1

# How far a threshold may move, as a share of the gap between its neighbours, to become a shorter decimal.
_TOLERANCE = 1e-5
_EXACT_POWERS_OF_TEN = 22


class RankedTable(NamedTuple):
    binned: Binned
    """For a numeric feature, the bin edges are the distinct values themselves."""
    entries: Integers
    """Features by rows, sorted along each feature."""


def rank_table(values: Matrix, level_counts: Integers, n_threads: int) -> RankedTable:
    columns, entries = np.empty(values.shape[::-1], np.uint32), np.empty(values.shape[::-1], np.int64)

    def rank(feature: int) -> Floats:
        column = np.ascontiguousarray(values[:, feature])
        is_missing = np.isnan(column)
        if level_counts[feature]:
            columns[feature] = np.where(is_missing, 0, column + 1)
            entries[feature] = sorted_entries(columns[feature])
            return np.full(level_counts[feature] + 1, np.inf)
        column = np.where(is_missing, -np.inf, column)
        order = np.argsort(column)
        ordered = column[order]
        is_new = ordered > np.concatenate([[-np.inf], ordered[:-1]])
        columns[feature][order] = bins = np.cumsum(is_new)
        np.bitwise_or(bins << BIN_SHIFT, order, out=entries[feature])
        return np.concatenate([[-np.inf], ordered[is_new]])

    edges = list(map_in_order(rank, range(len(columns)), threads_for(10 * values.size, n_threads)))
    starts = np.cumsum([0, *map(len, edges)], dtype=np.int64)
    return RankedTable(Binned(columns, starts, np.concatenate(edges), level_counts > 0), entries)


def sorted_entries(bins: NDArray[Any]) -> Integers:
    """Pack bins with their positions along the last axis, and sort along it."""
    entries: Integers = np.left_shift(bins, BIN_SHIFT, dtype=np.int64, order="C")
    entries |= np.arange(bins.shape[-1])
    entries.sort()
    return entries


def last_bins_up_to_midpoints(edges: Floats, last_left: Any, first_right: Any) -> Any:
    """C4.5 cuts at the largest value of the whole table that isn't above the midpoint. `edges` are one feature's."""
    middles = edges[last_left] * (0.5 - 1e-9) + edges[first_right] * (0.5 + 1e-9)
    return np.minimum(np.maximum(edges.searchsorted(middles, "right") - 1, last_left), first_right - 1)


def thresholds_between(lower: Floats, upper: Floats, *, midway: bool) -> Floats:
    """Thresholds t with lower <= t < upper: midway, or else at `lower`. Where `lower` is not finite, it is returned.

    Each is rounded to a short decimal, such as 0.3815 for 0.38149999999999995. A rule can then be printed in full,
    and the printed rule is exactly the one that the model applies.
    """
    with np.errstate(all="ignore"):
        exact = np.where(np.isfinite(lower), midpoints(lower, upper), lower) if midway else lower
        tolerance = upper * _TOLERANCE - lower * _TOLERANCE
        result, max_decimals = exact, np.ceil(-np.log10(tolerance))
        for fewer in range(4):
            decimals = max_decimals - fewer
            power, is_exact = 10.0 ** np.abs(decimals), np.abs(decimals) <= _EXACT_POWERS_OF_TEN
            scaled = np.where(decimals >= 0, exact * power, exact / power)
            for whole in np.ceil(scaled), np.rint(scaled):
                short = np.where(decimals >= 0, whole / power, whole * power) + 0.0
                fits = is_exact & (np.abs(short - exact) <= tolerance) & (lower <= short) & (short < upper)
                result = np.where(fits, short, result)
    return result


@inner
def build_histogram(entries: Integers, effects: Floats, width: int, hist: FeatureHistogram) -> int:
    """Sum sorted entries by bin, and return the number of bins. `effects` come from `sum_targets` or `sum_classes`."""
    sums, bins, last, last_bin = hist.sums, hist.bins, -1, -1
    weight = gradient = 0.0
    if width == GRADIENT + 1:
        for entry in entries:
            own_bin, place = entry >> BIN_SHIFT, 2 * (entry & POSITION_MASK)
            if own_bin != last_bin:
                last, last_bin, weight, gradient = last + 1, own_bin, 0.0, 0.0
            weight += effects[unsigned(place)]
            gradient += effects[unsigned(place + 1)]
            bins[unsigned(last)], sums[unsigned(last), GRADIENT] = own_bin, gradient
            sums[unsigned(last), WEIGHT] = sums[unsigned(last), HESSIAN] = weight
        return last + 1
    for entry in entries:
        own_bin, place = entry >> BIN_SHIFT, 2 * (entry & POSITION_MASK)
        if own_bin != last_bin:
            last, last_bin, weight = last + 1, own_bin, 0.0
            bins[unsigned(last)] = own_bin
            for channel in range(GRADIENT, width):
                sums[unsigned(last), unsigned(channel)] = 0.0
        weight += effects[unsigned(place)]
        sums[unsigned(last), WEIGHT] = sums[unsigned(last), HESSIAN] = weight
        sums[unsigned(last), unsigned(HESSIAN + int(effects[unsigned(place + 1)]))] += effects[unsigned(place)]
    return last + 1
