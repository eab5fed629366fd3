"""The exact best cut by Gini impurity through each column of numbers, by branch and bound.

Following a column's sorted order misses the cache at every row. So the order is divided once into *stretches*, and a
search sums the classes by stretch, reading the rows as they lie. Those sums give the gain at each stretch's end, and a
bound on the gains inside it. Only the few stretches whose bound reaches the best of the ends are followed row by row.

A cut with weights L and R on its sides gains Σ excess² · (L + R) / (L · R), where a class's excess is its weight on the
left less its share of L.
"""

import math
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, Records, Rows
from haogua.algorithms.runtime.elementary import without_noise
from haogua.algorithms.runtime.jit import inline, inner, kernel, unsigned

ENDS_RUN = 2**31
"""Added to a row's number in a sorted column if the next row has another value, or there is none."""
ROW_MASK = ENDS_RUN - 1
TIE = 1e-12
"""Scores that differ by less than this share are equal, as in `splitting.py`. A score is `unsplit` plus the gain."""

CUT = np.dtype([("gain", "f8"), ("start", "i8"), ("stop", "i8"), ("left_weight", "f8")])
"""The rows from `start` to `stop` of a sorted column go left. A column that can't be cut has a gain of -inf."""


class Stretches(NamedTuple):
    """By column. No stretch ends within a run of equal values, and missing cells have the first to themselves."""

    orders: Rows
    cells: Rows
    """For each row, its stretch times the number of classes, plus its class."""
    stops: Integers
    is_one_run: Flags
    counts: Integers
    n_missing: Integers


class Weighing(NamedTuple):
    weights: Floats
    labels: Integers
    shares: Floats
    total: float
    least_leaf: float
    unsplit: float


def new_stretches(n_columns: int, n_rows: int, n_classes: int) -> Stretches:
    by_row, by_stretch = (n_columns, n_rows), (n_columns, 2 * n_rows // _length(n_rows, n_classes) + 2)
    return Stretches(
        np.empty(by_row, np.uint32),
        np.empty(by_row, np.uint32),
        np.empty(by_stretch, np.int64),
        np.empty(by_stretch, bool),
        np.empty(n_columns, np.int64),
        np.empty(n_columns, np.int64),
    )


def divide_column(stretches: Stretches, column: int, values: Floats, labels: Integers, n_classes: int) -> None:
    """`values` is overwritten."""
    is_missing = np.isnan(values)
    values[is_missing], stretches.n_missing[column] = -np.inf, np.count_nonzero(is_missing)
    order = np.argsort(values)
    _divide(stretches, column, order, values[order], labels, n_classes, _length(len(values), n_classes))


def _length(n_rows: int, n_classes: int) -> int:
    """Even by chance the largest excess is near √n / 2, which a stretch must be well short of to be ruled out."""
    return max(math.isqrt(n_rows) // 5, 8 * n_classes)


@kernel
def _divide(
    stretches: Stretches, column: int, order: Integers, ordered: Floats, labels: Integers, n_classes: int, length: int
) -> None:
    """A run of at least `length` equal values is a stretch to itself, which need never be followed."""
    n_rows, count, start = len(order), 0, 0
    for place in range(n_rows):
        row, stop = unsigned(order[place]), place + 1
        ends_run = stop == n_rows or ordered[stop] > ordered[place]
        stretches.orders[column, place] = order[place] + ENDS_RUN * ends_run
        stretches.cells[column, row] = count * n_classes + labels[row]
        precedes_long_run = place + length < n_rows and ordered[stop] == ordered[place + length]
        if ends_run and (stop - start >= length or stop == n_rows or precedes_long_run or ordered[place] == -np.inf):
            stretches.stops[column, count], stretches.is_one_run[column, count] = stop, ordered[start] == ordered[place]
            count, start = count + 1, stop
    stretches.counts[column] = count


def find_cuts(stretches: Stretches, columns: slice, rows: Weighing, cuts: Records) -> None:
    most, n_classes = stretches.stops.shape[1], len(rows.shares)
    scratch = np.empty(most * n_classes), np.empty((most + 1, n_classes + 1)), np.empty(most)
    _find_cuts(stretches, columns.start, columns.stop, rows, *scratch, cuts)


def rows_on_the_right(stretches: Stretches, column: int, cut: Records, n_classes: int) -> Flags:
    """Whole stretches are told by their cells, and only the one that is cut by its order."""
    cells, stops = stretches.cells[column], stretches.stops[column, : stretches.counts[column]]
    stretch = int(np.searchsorted(stops, cut["stop"]))
    goes_right: Flags = cells >= (stretch + 1) * n_classes
    goes_right[stretches.orders[column, cut["stop"] : stops[stretch]] & ROW_MASK] = True
    return goes_right | (cells < n_classes) if cut["start"] else goes_right


@kernel
def _find_cuts(
    stretches: Stretches,
    first_column: int,
    end_column: int,
    rows: Weighing,
    sums: Floats,
    lefts: Floats,
    bounds: Floats,
    cuts: Records,
) -> None:
    """Missing cells are tried on the left, and then on the right. Of equal gains the first stands."""
    weights, n_classes, leeway = rows.weights, len(rows.shares), 4 * TIE * rows.total
    for column in range(first_column, end_column):
        order, cells, stops = stretches.orders[column], stretches.cells[column], stretches.stops[column]
        count, n_missing, cut = stretches.counts[column], stretches.n_missing[column], cuts[column]
        for cell in range(count * n_classes):
            sums[cell] = 0.0
        for row in range(len(cells)):
            sums[cells[row]] += weights[row]
        cut["gain"] = -np.inf
        for first in range(2 if n_missing else 1):
            on_the_left = without_noise(cut["gain"])
            floor = max(cut["gain"], _bound_stretches(sums, first, count, rows, lefts, bounds)) - leeway
            for stretch in range(first, count):
                if bounds[stretch] < floor:
                    continue
                start, left = stops[stretch - 1] if stretch else 0, lefts[stretch]
                if stretches.is_one_run[column, stretch]:
                    start = stops[stretch] - 1
                for place in range(start, min(stops[stretch], len(order) - 1)):
                    if stretches.is_one_run[column, stretch]:
                        left = lefts[stretch + 1]
                    else:
                        row = unsigned(order[place] & ROW_MASK)
                        left[unsigned(rows.labels[row])] += weights[row]
                        left[n_classes] += weights[row]
                    gain = _gain(left, rows)
                    is_better = gain - TIE * (rows.unsplit + gain) > cut["gain"]
                    if is_better and order[place] >= ENDS_RUN and without_noise(gain) > on_the_left:
                        cut["gain"], cut["left_weight"] = gain, left[n_classes]
                        cut["start"], cut["stop"] = first * n_missing, place + 1
        cut["gain"] = without_noise(cut["gain"] - (TIE * rows.unsplit if n_classes == 2 else 0.0))


@inner
def _bound_stretches(sums: Floats, first: int, count: int, rows: Weighing, lefts: Floats, bounds: Floats) -> float:
    """Return the best gain at any stretch's end. `lefts` gets the weight before each: by class, and then in all."""
    n_classes, total, best = len(rows.shares), rows.total, -np.inf
    for channel in range(n_classes + 1):
        lefts[first, channel] = 0.0
    for stretch in range(first, count):
        before, after, own = lefts[stretch], lefts[stretch + 1], sums[stretch * n_classes :]
        weight = squares = 0.0
        for label in range(n_classes):
            weight += own[label]
        low, high = before[n_classes], before[n_classes] + weight
        for label in range(n_classes):
            after[label] = before[label] + own[label]
            # The excess is highest if the class's own rows come first in the stretch, and lowest if they come last.
            highest = after[label] - rows.shares[label] * (low + own[label])
            lowest = before[label] - rows.shares[label] * (high - own[label])
            squares += max(highest * highest, lowest * lowest)
        after[n_classes], least = high, min(low * (total - low), high * (total - high))
        bounds[stretch] = squares * total / least if least > 0 else np.inf
        if stretch + 1 < count:
            best = max(best, _gain(after, rows))
    return best


@inline
def _gain(left: Floats, rows: Weighing) -> float:
    weight, squares = left[len(rows.shares)], 0.0
    if weight < rows.least_leaf or rows.total - weight < rows.least_leaf:
        return -np.inf
    for label in range(len(rows.shares)):
        excess = left[label] - rows.shares[label] * weight
        squares += excess * excess
    gain: float = squares * rows.total / (weight * (rows.total - weight))
    return gain
