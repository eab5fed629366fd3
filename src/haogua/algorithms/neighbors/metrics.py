"""Minkowski and Gower distances. Cosine and Mahalanobis distances are Euclidean after the transform in `space.py`."""

import math
from typing import NamedTuple

from haogua.algorithms.arrays import Floats
from haogua.algorithms.runtime.jit import inline, inner, unsigned


class Metric(NamedTuple):
    """The Minkowski distance of order `p`, a float from 1 to infinity, or the Gower distance."""

    p: float = 2.0
    is_gower: bool = False


EUCLIDEAN = Metric()
GOWER = Metric(1.0, is_gower=True)


@inline
def distance_between(metric: Metric, these: Floats, this: int, those: Floats, that: int) -> float:
    """The distance from row `this` of one matrix to row `that` of another."""
    if metric.p != 2.0:
        return _other_distance(metric, these[this], those[that])
    total = 0.0
    for feature in range(these.shape[1]):
        diff = these[unsigned(this), feature] - those[unsigned(that), feature]
        total += diff * diff
    return math.sqrt(total)


@inner
def _other_distance(metric: Metric, a: Floats, b: Floats) -> float:
    if metric.is_gower:
        return _gower(a, b)
    total = largest = 0.0
    for feature in range(len(a)):
        diff = abs(a[feature] - b[feature])
        total += diff
        largest = max(largest, diff)
    if metric.p == 1.0:
        return total
    if metric.p == math.inf or largest == 0.0:
        return largest
    total = 0.0
    for feature in range(len(a)):
        total += (abs(a[feature] - b[feature]) / largest) ** metric.p  # scaled, so that a large p can't overflow
    return largest * math.pow(total, 1.0 / metric.p)


@inline
def _gower(a: Floats, b: Floats) -> float:
    """The mean absolute difference, each capped at 1, over the features present in both rows (Gower, 1971).

    Numbers are already divided by their range, and the codes of two different levels are always at least 1 apart.
    """
    total, compared = 0.0, 0
    for feature in range(len(a)):
        diff = abs(a[feature] - b[feature])
        if not math.isnan(diff):
            total += min(diff, 1.0)
            compared += 1
    return total / compared if compared else 1.0
