"""Compare every query with every point.

A pass in single precision, 64 points at a time, rules out nearly all of them. It allows for its own rounding, and the
few points that it lets through are measured in full, so the answer is exact.
"""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.intrinsics import lowest_set_bit
from haogua.algorithms.jit import kernel
from haogua.algorithms.neighbors.metrics import Metric, distance_between
from haogua.algorithms.neighbors.panels import (
    LANES,
    Singles,
    as_panels,
    lanes_within,
    largest_gaps,
    sum_capped_gaps,
    sum_gaps,
    sum_squared_gaps,
)
from haogua.algorithms.neighbors.shortlist import Shortlists, offer, put_in_order

_ROUNDING = float(np.finfo(np.float32).eps)
# Clipping only shortens distances, so it can't rule out a point wrongly.
_LARGEST = 1e15
# Keeps a limit above the range in which single precision loses digits.
_LEAST_LIMIT = 1e-30


class Sieve(NamedTuple):
    points: Floats
    centre: Floats
    panels: Singles
    order: Integers
    """Of the panels. In a sorted table's own order, each point could be the nearest so far and get through."""


def build_sieve(points: Floats) -> Sieve:
    # Far from the origin, single precision couldn't tell near points apart, and would let them all through.
    sample = np.sort(points[:: max(1, len(points) // 256)], axis=0)
    medians = sample[np.count_nonzero(~np.isnan(sample), axis=0) // 2, np.arange(points.shape[1])]
    centre = np.nan_to_num(medians)
    panels = as_panels(_rounded(points, centre))
    return Sieve(points, centre, panels, np.random.default_rng(0).permutation(len(panels)))


def search_sieve(sieve: Sieve, metric: Metric, queries: Floats, lists: Shortlists, block: slice) -> None:
    rounded = _rounded(queries[block], sieve.centre)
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
            limit = (lists.reaches[query] + slacks[own]) * stretches[own]
            if metric.is_gower:
                sum_capped_gaps(panel, rounded[own], totals)
            elif metric.p == 1.0:
                sum_gaps(panel, rounded[own], totals)
            elif metric.p <= 2.0:
                sum_squared_gaps(panel, rounded[own], totals)
                limit *= limit
            else:
                largest_gaps(panel, rounded[own], totals)
            passed = lanes_within(totals, np.float32(limit + _LEAST_LIMIT))
            while passed:
                row = number * LANES + lowest_set_bit(passed)
                passed &= passed - np.uint64(1)
                if row < len(sieve.points):
                    offer(lists, query, distance_between(metric, queries, query, sieve.points, row), row)
    for own in range(len(rounded)):
        put_in_order(lists, first + own)
