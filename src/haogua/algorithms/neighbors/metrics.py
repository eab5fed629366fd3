"""The distances that a search can use. Cosine and Mahalanobis distances are Euclidean ones between moved points."""

import math
from typing import NamedTuple

from haogua.algorithms.arrays import Floats
from haogua.algorithms.runtime.jit import inline, inner, unsigned


class Metric(NamedTuple):
    """Minkowski's distance of order `p`, a float from 1 to infinity, or else Gower's."""

    p: float = 2.0
    is_gower: bool = False


EUCLIDEAN = Metric()
GOWER = Metric(1.0, is_gower=True)


@inline
def distance_between(metric: Metric, these: Floats, this: int, those: Floats, that: int) -> float:
    """From row `this` of one matrix to row `that` of another."""
    if metric.p != 2.0:
        return _other_distance(metric, these[this], those[that])
    total = 0.0
    for feature in range(these.shape[1]):
        gap = these[unsigned(this), feature] - those[unsigned(that), feature]
        total += gap * gap
    return math.sqrt(total)


@inner
def _other_distance(metric: Metric, a: Floats, b: Floats) -> float:
    if metric.is_gower:
        return _gower(a, b)
    total = largest = 0.0
    for feature in range(len(a)):
        gap = abs(a[feature] - b[feature])
        total += gap
        largest = max(largest, gap)
    if metric.p == 1.0:
        return total
    if metric.p == math.inf or largest == 0.0:
        return largest
    total = 0.0
    for feature in range(len(a)):
        total += (abs(a[feature] - b[feature]) / largest) ** metric.p  # as shares, so that a large p can't overflow
    return largest * math.pow(total, 1.0 / metric.p)


@inline
def _gower(a: Floats, b: Floats) -> float:
    """The mean gap over the features that both rows have, each gap at most 1 (Gower, 1971).

    Numbers come divided by their range, and the codes of two different levels are always at least 1 apart.
    """
    total, compared = 0.0, 0
    for feature in range(len(a)):
        gap = abs(a[feature] - b[feature])
        if not math.isnan(gap):
            total += min(gap, 1.0)
            compared += 1
    return total / compared if compared else 1.0
