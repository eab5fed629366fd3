"""Sparse histograms, whose cost follows a node's number of rows and not the number of bins.

Most nodes of a deep tree have only a few rows. A bitmap records the bins that they touch, and only those are read and
cleared. A bin's *cell* holds a weight, and then a gradient or a weight for each class.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats, Integers, Rows
from haogua.algorithms.runtime.elementary import round_for_ties
from haogua.algorithms.runtime.intrinsics import add_pair, bits_of_float, float_from_bits, lowest_set_bit
from haogua.algorithms.runtime.jit import inline, unsigned
from haogua.algorithms.tree.histogram.splitting import GRADIENT, HESSIAN, WEIGHT, FeatureHistogram

_LISTED_AT_ONCE = 4
_TOP_BIT = np.uint64(1 << 63)
# A gain that is rounded to nine digits leaves its lowest bits free to hold a position.
_POSITIONS = (1 << 20) - 1


class SparseHistogram(NamedTuple):
    """Both arrays are all zero between uses."""

    cells: Floats
    touched: NDArray[np.uint64]


def new_sparse_histogram(max_bins: int, n_classes: int) -> SparseHistogram:
    return SparseHistogram(np.zeros(max_bins * max(2, 1 + n_classes)), np.zeros((max_bins + 63) // 64, np.uint64))


@inline
def sum_by_bin(
    rows: Rows, column: Any, n_bins: int, entries: Floats, cell: int, histogram: SparseHistogram, bins: Integers
) -> int:
    """Add the rows' entries to cells of `cell` numbers. List the occupied bins in order, and return their number."""
    cells, touched = histogram
    is_sparse, count = len(rows) < n_bins, 0
    if cell > 2:
        for position in range(len(rows)):
            own_bin, weight = column[rows[position]], entries[unsigned(2 * position)]
            cells[unsigned(cell * own_bin)] += weight
            cells[unsigned(cell * own_bin + int(entries[unsigned(2 * position + 1)]))] += weight
            touched[unsigned(own_bin >> 6)] |= np.uint64(1) << np.uint64(own_bin & 63)
    elif is_sparse:
        for position in range(len(rows)):
            own_bin = column[rows[position]]
            add_pair(cells, 2 * own_bin, entries[unsigned(2 * position)], entries[unsigned(2 * position + 1)])
            touched[unsigned(own_bin >> 6)] |= np.uint64(1) << np.uint64(own_bin & 63)
    else:
        for position in range(len(rows)):
            weight, gradient = entries[unsigned(2 * position)], entries[unsigned(2 * position + 1)]
            add_pair(cells, 2 * column[rows[position]], weight, gradient)
        for own_bin in range(n_bins):
            bins[unsigned(count)] = own_bin
            count += cells[unsigned(2 * own_bin)] > 0
        return count
    for word in range((n_bins + 63) >> 6):
        bits, touched[word] = touched[word], 0
        while True:
            # A few steps whether there are bits or not, which spares a small node a mispredicted branch for each word.
            for _ in range(_LISTED_AT_ONCE):
                bins[unsigned(count)] = 64 * word + lowest_set_bit(bits | _TOP_BIT)
                count += bits != 0
                bits &= bits - np.uint64(1)
            if not bits:
                break
    return count


@inline
def move_to_histogram(cells: Floats, cell: int, count: int, hist: FeatureHistogram) -> None:
    sums = hist.sums
    for place in range(count):
        start = cell * hist.bins[place]
        sums[place, WEIGHT] = sums[place, HESSIAN] = cells[unsigned(start)]
        sums[place, GRADIENT] = cells[unsigned(start + 1)]
        cells[unsigned(start)] = cells[unsigned(start + 1)] = 0.0
        for channel in range(2, cell):
            sums[place, channel + 1], cells[unsigned(start + channel)] = cells[unsigned(start + channel)], 0.0


@inline
def improve_threshold(
    cells: Floats, count: int, feature: int, min_weight: float, hist: FeatureHistogram, best: Any
) -> None:
    """A fused, branchless `move_to_histogram` and `improve_split`, for one gradient and no missing values.

    The running best of a random walk changes too often to predict. So each cut's gain and position are joined into one
    integer, and the greatest of those is the earliest of the best cuts.
    """
    bins, left_weights, all_weight = hist.bins, hist.keys, hist.totals[WEIGHT]
    mean, max_weight = hist.totals[GRADIENT] / all_weight, all_weight - min_weight
    weight = gradient = 0.0
    winner = -1
    for place in range(count - 1):
        start = 2 * bins[place]
        weight += cells[unsigned(start)]
        gradient += cells[unsigned(start + 1)]
        cells[unsigned(start)] = cells[unsigned(start + 1)] = 0.0
        left_weights[place], excess = weight, gradient - mean * weight
        gain = round_for_ties(excess * excess / (weight * (all_weight - weight)))
        is_allowed = (weight >= min_weight) & (weight <= max_weight) & (weight < all_weight)
        winner = max(winner, (bits_of_float(gain) | _POSITIONS - place) | (is_allowed - 1))
    cells[unsigned(2 * bins[count - 1])] = cells[unsigned(2 * bins[count - 1] + 1)] = 0.0
    gain, place = round_for_ties(float_from_bits(winner & ~_POSITIONS) * all_weight), ~winner & _POSITIONS
    if winner >= 0 and gain > best["gain"]:
        best["gain"], best["feature"] = gain, feature
        best["bin_threshold"] = (bins[place] + bins[place + 1] - 1) // 2
        best["missing_right"] = 2 * left_weights[place] < all_weight
