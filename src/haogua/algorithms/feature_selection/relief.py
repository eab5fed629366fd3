"""Relief (Kira and Rendell, 1992): a good feature differs from a row's nearest miss and not from its nearest hit.

ReliefF (Kononenko, 1994) takes k neighbours in every class, and weighs each class's misses by its share.
"""

import math
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Matrix
from haogua.algorithms.feature_selection.relief_search import Table, compare_with_neighbours
from haogua.algorithms.runtime.progress import report_step
from haogua.algorithms.runtime.threads import blocks, map_in_order, threads_worth

_STEPS_A_BLOCK = 2e7


class Differences(NamedTuple):
    """Each feature's mean difference from near hits and from near misses."""

    hits: Floats
    misses: Floats
    evened: Floats
    """Their gap, with the classes evened out so that it is 0 for noise. `errors` are its standard errors."""
    errors: Floats


def relief(
    values: Matrix,
    level_counts: Integers,
    labels: Integers,
    weights: Floats,
    asked: Integers,
    n_neighbours: int,
    n_threads: int,
) -> Differences:
    """Only the rows in `asked` look for neighbours, but they look among all."""
    order = np.argsort(labels, kind="stable")
    labels, weights, asked = labels[order], weights[order], np.argsort(order)[asked]
    if (ticks := level_counts == 1).any():  # beside a category's only level, a blank is the other answer
        values = np.where(ticks, np.isnan(values), values)
    has_missing = np.isnan(values).any(axis=0)
    features = np.argsort(has_missing, kind="stable")
    columns, level_counts = np.ascontiguousarray(values[np.ix_(order, features)].T, np.float64), level_counts[features]
    gaps = np.array([_prepare(column, count > 0, weights) for column, count in zip(columns, level_counts, strict=True)])
    shares = np.bincount(labels, weights) / weights.sum()
    table = Table(
        columns,
        gaps,
        int(np.count_nonzero(~has_missing)),
        labels,
        weights,
        np.r_[0, np.cumsum(np.bincount(labels))],
        shares,
    )
    sums = np.zeros((len(asked), 2, len(columns) + 1))
    room = min(len(labels), math.ceil(n_neighbours / weights.min()) + 1) + 1

    def compare(part: slice) -> int:
        scratch = np.empty(len(labels)), np.empty(len(labels), np.int64), np.empty((room, 2))
        compare_with_neighbours(table, float(n_neighbours), asked[part], *scratch, sums[part])
        return int(part.stop)

    parts = blocks(len(asked), max(1, int(_STEPS_A_BLOCK / columns.size)))
    for done in map_in_order(compare, parts, threads_worth(len(asked) * columns.size / 4, n_threads)):
        report_step(done, len(asked))
    sums = sums.take(np.append(np.argsort(features), -1), axis=2)
    hits, misses = _averaged(sums, weights[asked])[0]
    # A rare class's rows are farther apart, and are mostly misses, which lends any feature a score. With these factors
    # each class is a hit as often as it is a miss.
    factors = 1 - shares[labels[asked]]
    even, amounts = _averaged(sums, weights[asked] * factors)
    hit_strays, miss_strays = (
        (sums[:, kind, :-1] - even[kind] * sums[:, kind, -1:]) / amounts[kind] for kind in range(2)
    )
    errors = np.sqrt(np.einsum("r,rf->f", weights[asked] * factors**2, (miss_strays - hit_strays) ** 2))
    # Two rows that are each other's neighbours report one difference twice, so the rows aren't independent.
    return Differences(hits, misses, even[1] - even[0], errors * math.sqrt(1 + len(asked) / len(labels)))


def _prepare(column: Floats, is_category: bool, weights: Floats) -> Floats:
    """Scale a number to 0-1 in place, and return each cell's expected difference from a missing one.

    The expectation ignores the class. Otherwise a column would gain from being mostly blank.
    """
    present, gaps = ~np.isnan(column), np.zeros(len(column))
    if not present.any():
        return gaps
    if not is_category:
        halves = column[present] / 2  # the range of the largest floats overflows
        column[present] = (halves - halves.min()) / (np.ptp(halves) or 1.0)
    if present.all():
        return gaps
    distinct, which = np.unique(column[present], return_inverse=True)
    shares = np.bincount(which, weights[present]) / weights[present].sum()
    if is_category:
        expected = 1 - shares
    else:
        moments = np.cumsum(shares * distinct)
        expected = distinct * (2 * np.cumsum(shares) - 1) + moments[-1] - 2 * moments
    gaps[present], gaps[~present] = expected[which], shares @ expected
    return gaps


def _averaged(sums: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The means for hits and for misses, and the amounts of each.

    `sums` is rows by hit and miss by features, and last the total share of the row's hits and of its misses.
    """
    totals = np.einsum("r,rkf->kf", weights, sums)
    amounts = np.where(totals[:, -1:] > 0, totals[:, -1:], 1.0)
    return totals[:, :-1] / amounts, amounts
