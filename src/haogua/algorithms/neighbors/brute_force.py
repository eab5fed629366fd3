"""Compare every query with every point.

A pass in single precision, 64 points at a time, rules out nearly all of them. It allows for its own rounding, and the
few points that it lets through are measured in full, so the answer is exact.

Where a few features hold most of the spread, as principal components do, those *leading* features are tried first.
Points that are alike in them share a panel, so most panels are ruled out whole without a look at the other features.
"""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Singles
from haogua.algorithms.neighbors.heap import Shortlists, offer, put_in_order
from haogua.algorithms.neighbors.kd_tree import build_tree
from haogua.algorithms.neighbors.metrics import Metric, distance_between
from haogua.algorithms.runtime.intrinsics import lowest_set_bit
from haogua.algorithms.runtime.jit import inline, kernel
from haogua.algorithms.runtime.panels import (
    LANES,
    as_panels,
    lanes_within,
    largest_gaps,
    sum_capped_gaps,
    sum_gaps,
    sum_squared_gaps,
)

_ROUNDING = float(np.finfo(np.float32).eps)
# Clipping only shortens distances, so it can't rule out a point wrongly.
_LARGEST = 1e15
# Keeps a limit above the range in which single precision loses digits.
_LEAST_LIMIT = 1e-30
_LEADING_SHARE_OF_VARIANCE = 0.8
_MOST_SHARE_OF_FEATURES_LEADING = 1 / 3


class Sieve(NamedTuple):
    points: Floats
    centre: Floats
    panels: Singles
    rows: Integers
    features: Integers
    """Both as they lie in the panels."""
    n_leading: int
    order: Integers
    """Of the panels. In a sorted table's own order, each point could be the nearest so far and get through."""


def build_sieve(points: Floats, n_threads: int, *, may_arrange: bool) -> Sieve:
    """Arranging takes about as long as a few hundred queries, and needs points without missing cells."""
    # Far from the origin, single precision couldn't tell near points apart, and would let them all through.
    sample = np.sort(points[:: max(1, len(points) // 256)], axis=0)
    medians = sample[np.count_nonzero(~np.isnan(sample), axis=0) // 2, np.arange(points.shape[1])]
    centre = np.nan_to_num(medians)
    rounded, rows, features = _rounded(points, centre), np.arange(len(points)), np.arange(points.shape[1])
    n_leading = len(features)
    if may_arrange:
        variances = _rounded(sample, centre).var(axis=0, dtype=np.float64)
        widest_first = np.argsort(-variances)
        count = 1 + int(np.searchsorted(variances[widest_first].cumsum(), _LEADING_SHARE_OF_VARIANCE * variances.sum()))
        if count <= _MOST_SHARE_OF_FEATURES_LEADING * len(features):
            features, n_leading = widest_first, count
            rows = build_tree(rounded.take(features[:count], axis=1).astype(np.float64), LANES, n_threads).rows
            rounded = rounded.take(rows, axis=0).take(features, axis=1)
    panels = as_panels(rounded)
    return Sieve(points, centre, panels, rows, features, n_leading, np.random.default_rng(0).permutation(len(panels)))


def search_sieve(sieve: Sieve, metric: Metric, queries: Floats, lists: Shortlists, block: slice) -> None:
    rounded = _rounded(queries[block], sieve.centre).take(sieve.features, axis=1)
    slacks = 2 * _ROUNDING * np.nan_to_num(np.abs(rounded)).astype(np.float64).sum(axis=1)
    # Gower's distance is a mean over at most the query's own features, and the first pass gives the sum.
    stretches = np.maximum(1.0, (~np.isnan(rounded)).sum(axis=1)) if metric.is_gower else np.ones(len(rounded))
    stretches *= 1 + (queries.shape[1] + 8) * _ROUNDING
    _search(sieve, metric, queries, lists, block.start, rounded, stretches, slacks, np.empty(LANES, np.float32))


def _rounded(points: Floats, centre: Floats) -> Singles:
    moved = points - centre
    return np.clip(moved, -_LARGEST, _LARGEST, out=moved).astype(np.float32)


@kernel
def _search(
    sieve: Sieve,
    metric: Metric,
    queries: Floats,
    lists: Shortlists,
    first: int,
    rounded: Singles,
    stretches: Floats,
    slacks: Floats,
    totals: Singles,
) -> None:
    """A distance is never shorter than one of higher order, so an unusual `p` is sieved by the next usual one."""
    for number in sieve.order:
        panel = sieve.panels[number]
        for own in range(len(rounded)):
            query = first + own
            limit, n_used = _limit(metric, lists.reaches[query], slacks[own], stretches[own]), sieve.n_leading
            while True:
                point = rounded[own][:n_used]
                if metric.is_gower:
                    sum_capped_gaps(panel, point, totals)
                elif metric.p == 1.0:
                    sum_gaps(panel, point, totals)
                elif metric.p <= 2.0:
                    sum_squared_gaps(panel, point, totals)
                else:
                    largest_gaps(panel, point, totals)
                passed = lanes_within(totals, limit)
                if not passed or n_used == len(panel):
                    break
                n_used = len(panel)
            while passed:
                lane = lowest_set_bit(passed)
                passed &= passed - np.uint64(1)
                if number * LANES + lane < len(sieve.rows) and not totals[lane] > limit:
                    row = sieve.rows[number * LANES + lane]
                    offer(lists, query, distance_between(metric, queries, query, sieve.points, row), row)
                    limit = _limit(metric, lists.reaches[query], slacks[own], stretches[own])
    for own in range(len(rounded)):
        put_in_order(lists, first + own)


@inline
def _limit(metric: Metric, reach: float, slack: float, stretch: float) -> np.float32:
    """The largest total of the first pass that a point within reach could have."""
    limit = (reach + slack) * stretch
    return np.float32((limit * limit if 1.0 < metric.p <= 2.0 else limit) + _LEAST_LIMIT)
