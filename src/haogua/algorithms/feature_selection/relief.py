"""Relief (Kira and Rendell, 1992): a good feature differs from a row's nearest miss and not from its nearest hit.

ReliefF (Kononenko, 1994) takes k neighbours in every class, and weights each class's misses by its prior.
"""

import math
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Matrix
from haogua.algorithms.feature_selection.relief_search import ReliefData, compare_with_neighbours
from haogua.algorithms.runtime.progress import report_step
from haogua.algorithms.runtime.threads import blocks, map_in_order, threads_for

_STEPS_PER_BLOCK = 2e7


class Differences(NamedTuple):
    """Each feature's mean difference from near hits and from near misses."""

    hits: Floats
    misses: Floats
    balanced: Floats
    """The class-balanced score, misses minus hits, which is 0 for noise. `errors` are its standard errors."""
    errors: Floats


def relief(
    values: Matrix,
    level_counts: Integers,
    labels: Integers,
    weights: Floats,
    queries: Integers,
    n_neighbours: int,
    n_threads: int,
) -> Differences:
    """Run ReliefF for the rows in `queries`, whose neighbours are sought among all rows."""
    order = np.argsort(labels, kind="stable")
    labels, weights, queries = labels[order], weights[order], np.argsort(order)[queries]
    if (has_one_level := level_counts == 1).any():  # with only one level, missing counts as the second
        values = np.where(has_one_level, np.isnan(values), values)
    has_missing = np.isnan(values).any(axis=0)
    features = np.argsort(has_missing, kind="stable")
    columns, level_counts = np.ascontiguousarray(values[np.ix_(order, features)].T, np.float64), level_counts[features]
    nan_diffs = np.array(
        [_prepare(column, count > 0, weights) for column, count in zip(columns, level_counts, strict=True)]
    )
    shares = np.bincount(labels, weights) / weights.sum()
    n_complete, starts = int(np.count_nonzero(~has_missing)), np.r_[0, np.cumsum(np.bincount(labels))]
    table = ReliefData(columns, nan_diffs, n_complete, labels, weights, starts, shares)
    sums = np.zeros((len(queries), 2, len(columns) + 1))
    capacity = min(len(labels), math.ceil(n_neighbours / weights.min()) + 1) + 1

    def compare(part: slice) -> int:
        scratch = np.empty(len(labels)), np.empty(len(labels), np.int64), np.empty((capacity, 2))
        compare_with_neighbours(table, float(n_neighbours), queries[part], *scratch, sums[part])
        return int(part.stop)

    parts = blocks(len(queries), max(1, int(_STEPS_PER_BLOCK / columns.size)))
    for done in map_in_order(compare, parts, threads_for(len(queries) * columns.size / 4, n_threads)):
        report_step(done, len(queries))
    sums = sums.take(np.append(np.argsort(features), -1), axis=2)
    hits, misses = _averaged(sums, weights[queries])[0]
    # A rare class's rows are farther apart and are mostly misses, which biases every feature's score upward. With these
    # factors each class is a hit as often as it is a miss.
    factors = 1 - shares[labels[queries]]
    balanced, amounts = _averaged(sums, weights[queries] * factors)
    residuals = (sums[:, :, :-1] - balanced * sums[:, :, -1:]) / amounts
    errors = np.sqrt(np.einsum("r,rf->f", weights[queries] * factors**2, (residuals[:, 1] - residuals[:, 0]) ** 2))
    # Two rows that are each other's neighbours report one difference twice, so the rows aren't independent.
    return Differences(hits, misses, balanced[1] - balanced[0], errors * math.sqrt(1 + len(queries) / len(labels)))


def _prepare(column: Floats, is_category: bool, weights: Floats) -> Floats:
    """Scale a number to 0-1 in place, and return each cell's expected difference from a missing one.

    The expectation ignores the class. Otherwise a column would gain from being mostly blank.
    """
    present, nan_diffs = ~np.isnan(column), np.zeros(len(column))
    if not present.any():
        return nan_diffs
    if not is_category:
        halves = column[present] / 2  # the range of the largest floats overflows
        column[present] = (halves - halves.min()) / (np.ptp(halves) or 1.0)
    if present.all():
        return nan_diffs
    distinct, which = np.unique(column[present], return_inverse=True)
    shares = np.bincount(which, weights[present]) / weights[present].sum()
    if is_category:
        expected = 1 - shares
    else:
        moments = np.cumsum(shares * distinct)
        expected = distinct * (2 * np.cumsum(shares) - 1) + moments[-1] - 2 * moments
    nan_diffs[present], nan_diffs[~present] = expected[which], shares @ expected
    return nan_diffs


def _averaged(sums: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The weighted mean differences from hits and from misses, and the total weight of each.

    `sums` is rows by (hit, miss) by features. One extra last feature holds the total weight of the row's neighbours.
    """
    totals = np.einsum("r,rkf->kf", weights, sums)
    amounts = np.where(totals[:, -1:] > 0, totals[:, -1:], 1.0)
    return totals[:, :-1] / amounts, amounts
