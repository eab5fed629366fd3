"""Brute-force nearest-neighbour search, with a float32 SIMD prefilter.

The prefilter compares a query with a panel of 64 points at a time, and rules out nearly all of them. It allows for its
own rounding error, and the few points that pass are measured in float64, so the result is exact.

If a few *leading* features hold most of the variance, as principal components do, they are compared first. Points are
sorted so that those close in these features share a panel, and most panels are ruled out without reading the others.

Where most features are 0, as after one-hot encoding, a Euclidean distance skips those that are 0 in both points.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats, Integers, Singles
from haogua.algorithms.neighbors.heap import Heaps, heap_push, sort_heap
from haogua.algorithms.neighbors.kd_tree import build_tree
from haogua.algorithms.neighbors.metrics import Metric, distance_between
from haogua.algorithms.runtime.intrinsics import lowest_set_bit
from haogua.algorithms.runtime.jit import inline, inner, kernel, unsigned
from haogua.algorithms.runtime.panels import (
    LANES,
    as_panels,
    lanes_within,
    largest_gaps,
    sum_capped_gaps,
    sum_gaps,
    sum_squared_gaps,
)

_EPS = float(np.finfo(np.float32).eps)
# Clipping only shortens distances, so it can't rule out a point wrongly.
_MAX_MAGNITUDE = 1e15
# Keeps a bound above float32's subnormal range, where it loses precision.
_MIN_LIMIT = 1e-30
_LEADING_SHARE_OF_VARIANCE = 0.8
_MAX_LEADING_FRACTION = 1 / 3
_MAX_NONZERO_FRACTION = 1 / 4


class Prefilter(NamedTuple):
    points: Floats
    centre: Floats
    panels: Singles
    rows: Integers
    features: Integers
    """`rows` and `features` give the original index of each point and each feature in the panels."""
    n_leading: int
    order: Integers
    """A random order of the panels. In a sorted table's own order, every point could be the nearest so far."""
    nonzero: NDArray[np.uint64]
    """A bitset of each point's nonzero features. It has no words unless those are few."""


def build_prefilter(points: Floats, n_threads: int, *, may_reorder: bool) -> Prefilter:
    """Pack the points into panels. Reordering them costs a few hundred queries, and needs points without NaN."""
    # Centre the points: far from the origin, float32 can't tell near points apart, and all would pass.
    sample = np.sort(points[:: max(1, len(points) // 256)], axis=0)
    medians = sample[np.count_nonzero(~np.isnan(sample), axis=0) // 2, np.arange(points.shape[1])]
    centre = np.nan_to_num(medians)
    rounded, rows, features = _to_float32(points, centre), np.arange(len(points)), np.arange(points.shape[1])
    n_leading = len(features)
    if may_reorder:
        variances = _to_float32(sample, centre).var(axis=0, dtype=np.float64)
        widest_first = np.argsort(-variances)
        count = 1 + int(np.searchsorted(variances[widest_first].cumsum(), _LEADING_SHARE_OF_VARIANCE * variances.sum()))
        if count <= _MAX_LEADING_FRACTION * len(features):
            features, n_leading = widest_first, count
            rows = build_tree(rounded.take(features[:count], axis=1).astype(np.float64), LANES, n_threads).rows
            rounded = rounded.take(rows, axis=0).take(features, axis=1)
    panels = as_panels(rounded)
    order = np.random.default_rng(0).permutation(len(panels))
    is_sparse = int(np.count_nonzero(sample)) <= _MAX_NONZERO_FRACTION * sample.size
    return Prefilter(points, centre, panels, rows, features, n_leading, order, _nonzero_bits(points, is_sparse))


def search_brute(prefilter: Prefilter, metric: Metric, queries: Floats, heaps: Heaps, block: slice) -> None:
    rounded = _to_float32(queries[block], prefilter.centre).take(prefilter.features, axis=1)
    slacks = 2 * _EPS * np.nan_to_num(np.abs(rounded)).astype(np.float64).sum(axis=1)
    # Gower distance is a mean over at most the query's present features, whereas the prefilter gives a sum.
    stretches = np.maximum(1.0, (~np.isnan(rounded)).sum(axis=1)) if metric.is_gower else np.ones(len(rounded))
    stretches *= 1 + (queries.shape[1] + 8) * _EPS
    nonzero, totals = (
        _nonzero_bits(queries[block], prefilter.nonzero.size > 0 and metric.p == 2),
        np.empty(LANES, np.float32),
    )
    _search(prefilter, metric, queries, heaps, block.start, rounded, nonzero, stretches, slacks, totals)


def _nonzero_bits(points: Floats, is_wanted: bool) -> NDArray[np.uint64]:
    if not is_wanted:
        return np.zeros((len(points), 0), np.uint64)
    packed = np.packbits(points != 0, axis=1, bitorder="little")
    return np.pad(packed, ((0, 0), (0, -packed.shape[1] % 8))).view("<u8")


def _to_float32(points: Floats, centre: Floats) -> Singles:
    moved = points - centre
    return np.clip(moved, -_MAX_MAGNITUDE, _MAX_MAGNITUDE, out=moved).astype(np.float32)


@kernel
def _search(
    prefilter: Prefilter,
    metric: Metric,
    queries: Floats,
    heaps: Heaps,
    first: int,
    rounded: Singles,
    nonzero: NDArray[np.uint64],
    stretches: Floats,
    slacks: Floats,
    totals: Singles,
) -> None:
    """Minkowski distance decreases with p, so any p is prefiltered by the next of 1, 2 and infinity."""
    for number in prefilter.order:
        panel = prefilter.panels[number]
        for own in range(len(rounded)):
            query = first + own
            limit, n_used = _limit(metric, heaps.radii[query], slacks[own], stretches[own]), prefilter.n_leading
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
                if number * LANES + lane < len(prefilter.rows) and not totals[lane] > limit:
                    row = prefilter.rows[number * LANES + lane]
                    if nonzero.shape[1]:
                        distance = _sparse_distance(
                            queries[query], nonzero[own], prefilter.points[row], prefilter.nonzero[row]
                        )
                    else:
                        distance = distance_between(metric, queries, query, prefilter.points, row)
                    heap_push(heaps, query, distance, row)
                    limit = _limit(metric, heaps.radii[query], slacks[own], stretches[own])
    for own in range(len(rounded)):
        sort_heap(heaps, first + own)


@inner
def _sparse_distance(a: Floats, in_a: NDArray[np.uint64], b: Floats, in_b: NDArray[np.uint64]) -> float:
    """Bit for bit what `distance_between` gives, since the skipped terms are 0 and the others keep their order."""
    total = 0.0
    for word in range(len(in_a)):
        left = in_a[word] | in_b[word]
        while left:
            feature = unsigned(64 * word + lowest_set_bit(left))
            left &= left - np.uint64(1)
            diff = a[feature] - b[feature]
            total += diff * diff
    return math.sqrt(total)


@inline
def _limit(metric: Metric, radius: float, slack: float, stretch: float) -> np.float32:
    """The largest prefilter total that a point within `radius` could have."""
    limit = (radius + slack) * stretch
    return np.float32((limit * limit if 1.0 < metric.p <= 2.0 else limit) + _MIN_LIMIT)
