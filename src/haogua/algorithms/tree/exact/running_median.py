"""The weighted median of a growing set of targets, and the absolute error around it, in O(log n) a step.

All the targets are sorted beforehand. A Fenwick tree (Fenwick, 1994) over their ranks holds the weight, and the weight
times the target, of those added so far.
"""

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.runtime.jit import inline, inner, kernel, unsigned

_TIE = 1e-12


def running_medians(y: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The median of each `y[: i + 1]`, and the weighted sum of its absolute errors."""
    order, ranks = np.argsort(y), np.empty(len(y), np.int64)
    ranks[order], origin = np.arange(len(y)), y[order[len(y) // 2]]
    medians, errors = np.empty((2, len(y)))
    _run(y[order] - origin, ranks, weights, np.zeros((len(y) + 1, 2)), medians, errors)
    return medians + origin, errors


@kernel
def _run(ordered: Floats, ranks: Integers, weights: Floats, sums: Floats, medians: Floats, errors: Floats) -> None:
    for row in range(len(ranks)):
        add_target(sums, ordered, ranks[row], weights[row])
        medians[row], errors[row] = median_and_error(sums, ordered)


@inline
def add_target(sums: Floats, ordered: Floats, rank: int, weight: float) -> None:
    """Row 0 of `sums`, which a Fenwick tree doesn't use, holds the totals."""
    place, weighted = rank + 1, weight * ordered[unsigned(rank)]
    sums[0, 0] += weight
    sums[0, 1] += weighted
    while place <= len(ordered):
        sums[unsigned(place), 0] += weight
        sums[unsigned(place), 1] += weighted
        place += place & -place


@inner
def median_and_error(sums: Floats, ordered: Floats) -> tuple[float, float]:
    """Where exactly half the weight is on either side of a gap, the median is the middle of the gap."""
    weight, total = sums[0, 0], sums[0, 1]
    rank, weight_below, total_below = _descend(sums, len(ordered), 0.5 * weight * (1 - _TIE))
    lower, upper = ordered[rank], ordered[_descend(sums, len(ordered), 0.5 * weight * (1 + _TIE))[0]]
    error = total - 2 * total_below - lower * (weight - 2 * weight_below)
    return lower / 2 + upper / 2, max(error, 0.0)


@inline
def _descend(sums: Floats, count: int, wanted: float) -> tuple[int, float, float]:
    """The first rank at which the running weight reaches `wanted`, and the two sums below that rank."""
    rank, weight, total, step = 0, 0.0, 0.0, 1
    while 2 * step < count:
        step *= 2
    while step:
        if rank + step < count:
            place = unsigned(rank + step)
            is_below = weight + sums[place, 0] < wanted  # multiplied in, since a branch on it can't be predicted
            rank += step * is_below
            weight += sums[place, 0] * is_below
            total += sums[place, 1] * is_below
        step //= 2
    return rank, weight, total
