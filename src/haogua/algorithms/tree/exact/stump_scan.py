"""The exact best Gini threshold of each numeric column, by branch and bound.

Following a column's sorted order misses the cache at every row. So the order is divided once into buckets, and a search
sums the class weights by bucket, reading the rows sequentially. Those sums give the gain at each bucket's end, and an
upper bound on the gains inside it. Only the few buckets whose bound reaches the best end are scanned row by row.

A cut with weights L and R on its sides gains Σ excess² · (L + R) / (L · R), where a class's excess is its weight on the
left minus L times its overall proportion.
"""

import math
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, Records, Rows
from haogua.algorithms.runtime.elementary import round_for_ties
from haogua.algorithms.runtime.jit import inline, inner, kernel, unsigned

ENDS_RUN = 2**31
"""Added to a row's number in a sorted column if the next row has another value, or there is none."""
ROW_MASK = ENDS_RUN - 1
TIE = 1e-12
"""The relative tolerance within which scores tie, as in `splitting.py`. A score is `unsplit` plus the gain."""

STUMP_CUT = np.dtype([("gain", "f8"), ("start", "i8"), ("stop", "i8"), ("left_weight", "f8")])
"""The rows from `start` to `stop` of a sorted column go left. A column that can't be cut has a gain of -inf."""


class Buckets(NamedTuple):
    """Each column's buckets. No bucket ends within a run of equal values, and missing values have the first one."""

    orders: Rows
    cells: Rows
    """For each row, its bucket times the number of classes, plus its class."""
    stops: Integers
    is_one_run: Flags
    counts: Integers
    n_missing: Integers


class WeightedRows(NamedTuple):
    weights: Floats
    labels: Integers
    shares: Floats
    total: float
    min_leaf_weight: float
    unsplit: float


def new_buckets(n_columns: int, n_rows: int, n_classes: int) -> Buckets:
    by_row, by_bucket = (n_columns, n_rows), (n_columns, 2 * n_rows // _bucket_size(n_rows, n_classes) + 2)
    return Buckets(
        np.empty(by_row, np.uint32),
        np.empty(by_row, np.uint32),
        np.empty(by_bucket, np.int64),
        np.empty(by_bucket, bool),
        np.empty(n_columns, np.int64),
        np.empty(n_columns, np.int64),
    )


def bucket_column(buckets: Buckets, column: int, values: Floats, labels: Integers, n_classes: int) -> None:
    """Sort one column and divide it into buckets. `values` is overwritten."""
    is_missing = np.isnan(values)
    values[is_missing], buckets.n_missing[column] = -np.inf, np.count_nonzero(is_missing)
    order = np.argsort(values)
    _divide(buckets, column, order, values[order], labels, n_classes, _bucket_size(len(values), n_classes))


def _bucket_size(n_rows: int, n_classes: int) -> int:
    """The bucket size. It must be well below √n / 2, the largest excess expected by chance, for bounds to prune."""
    return max(math.isqrt(n_rows) // 5, 8 * n_classes)


@kernel
def _divide(
    buckets: Buckets, column: int, order: Integers, ordered: Floats, labels: Integers, n_classes: int, length: int
) -> None:
    """A run of at least `length` equal values gets its own bucket, which never needs a row-by-row scan."""
    n_rows, count, start = len(order), 0, 0
    for place in range(n_rows):
        row, stop = unsigned(order[place]), place + 1
        ends_run = stop == n_rows or ordered[stop] > ordered[place]
        buckets.orders[column, place] = order[place] + ENDS_RUN * ends_run
        buckets.cells[column, row] = count * n_classes + labels[row]
        precedes_long_run = place + length < n_rows and ordered[stop] == ordered[place + length]
        if ends_run and (stop - start >= length or stop == n_rows or precedes_long_run or ordered[place] == -np.inf):
            buckets.stops[column, count], buckets.is_one_run[column, count] = stop, ordered[start] == ordered[place]
            count, start = count + 1, stop
    buckets.counts[column] = count


def find_cuts(buckets: Buckets, columns: slice, rows: WeightedRows, cuts: Records) -> None:
    max_buckets, n_classes = buckets.stops.shape[1], len(rows.shares)
    scratch = np.empty(max_buckets * n_classes), np.empty((max_buckets + 1, n_classes + 1)), np.empty(max_buckets)
    _find_cuts(buckets, columns.start, columns.stop, rows, *scratch, cuts)


def rows_on_the_right(buckets: Buckets, column: int, cut: Records, n_classes: int) -> Flags:
    """Flag the rows right of a cut. Only the bucket that contains the cut needs the sorted order."""
    cells, stops = buckets.cells[column], buckets.stops[column, : buckets.counts[column]]
    bucket = int(np.searchsorted(stops, cut["stop"]))
    goes_right: Flags = cells >= (bucket + 1) * n_classes
    goes_right[buckets.orders[column, cut["stop"] : stops[bucket]] & ROW_MASK] = True
    return goes_right | (cells < n_classes) if cut["start"] else goes_right


@kernel
def _find_cuts(
    buckets: Buckets,
    first_column: int,
    end_column: int,
    rows: WeightedRows,
    sums: Floats,
    lefts: Floats,
    bounds: Floats,
    cuts: Records,
) -> None:
    """Missing values are tried on the left, and then on the right. The first cut wins a tie."""
    weights, n_classes, tolerance = rows.weights, len(rows.shares), 4 * TIE * rows.total
    for column in range(first_column, end_column):
        order, cells, stops = buckets.orders[column], buckets.cells[column], buckets.stops[column]
        count, n_missing, cut = buckets.counts[column], buckets.n_missing[column], cuts[column]
        for cell in range(count * n_classes):
            sums[cell] = 0.0
        for row in range(len(cells)):
            sums[cells[row]] += weights[row]
        cut["gain"] = -np.inf
        for first in range(2 if n_missing else 1):
            on_the_left = round_for_ties(cut["gain"])
            floor = max(cut["gain"], _bound_buckets(sums, first, count, rows, lefts, bounds)) - tolerance
            for bucket in range(first, count):
                if bounds[bucket] < floor:
                    continue
                start, left = stops[bucket - 1] if bucket else 0, lefts[bucket]
                if buckets.is_one_run[column, bucket]:
                    start = stops[bucket] - 1
                for place in range(start, min(stops[bucket], len(order) - 1)):
                    if buckets.is_one_run[column, bucket]:
                        left = lefts[bucket + 1]
                    else:
                        row = unsigned(order[place] & ROW_MASK)
                        left[unsigned(rows.labels[row])] += weights[row]
                        left[n_classes] += weights[row]
                    gain = _gain(left, rows)
                    is_better = gain - TIE * (rows.unsplit + gain) > cut["gain"]
                    if is_better and order[place] >= ENDS_RUN and round_for_ties(gain) > on_the_left:
                        cut["gain"], cut["left_weight"] = gain, left[n_classes]
                        cut["start"], cut["stop"] = first * n_missing, place + 1
        cut["gain"] = round_for_ties(cut["gain"] - (TIE * rows.unsplit if n_classes == 2 else 0.0))


@inner
def _bound_buckets(sums: Floats, first: int, count: int, rows: WeightedRows, lefts: Floats, bounds: Floats) -> float:
    """Fill `bounds`, and return the best gain at a bucket's end. `lefts` gets cumulative class and total weights."""
    n_classes, total, best = len(rows.shares), rows.total, -np.inf
    for channel in range(n_classes + 1):
        lefts[first, channel] = 0.0
    for bucket in range(first, count):
        before, after, own = lefts[bucket], lefts[bucket + 1], sums[bucket * n_classes :]
        weight = squares = 0.0
        for label in range(n_classes):
            weight += own[label]
        low, high = before[n_classes], before[n_classes] + weight
        for label in range(n_classes):
            after[label] = before[label] + own[label]
            # The excess is highest if the class's own rows come first in the bucket, and lowest if they come last.
            highest = after[label] - rows.shares[label] * (low + own[label])
            lowest = before[label] - rows.shares[label] * (high - own[label])
            squares += max(highest * highest, lowest * lowest)
        after[n_classes], minimum = high, min(low * (total - low), high * (total - high))
        bounds[bucket] = squares * total / minimum if minimum > 0 else np.inf
        if bucket + 1 < count:
            best = max(best, _gain(after, rows))
    return best


@inline
def _gain(left: Floats, rows: WeightedRows) -> float:
    weight, squares = left[len(rows.shares)], 0.0
    if weight < rows.min_leaf_weight or rows.total - weight < rows.min_leaf_weight:
        return -np.inf
    for label in range(len(rows.shares)):
        excess = left[label] - rows.shares[label] * weight
        squares += excess * excess
    gain: float = squares * rows.total / (weight * (rows.total - weight))
    return gain
