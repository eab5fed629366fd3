"""Relief's compiled inner loop: a brute-force search for each row's nearest hits and misses."""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.runtime.jit import inline, inner, kernel

# Distances within this tolerance are tied, and the tied neighbours share the remaining weight.
_TIE = 1e-10


class ReliefData(NamedTuple):
    """Features by rows, sorted by class. Numbers span 0 to 1 and codes are whole, so min(|a − b|, 1) compares both."""

    columns: Floats
    nan_diffs: Floats
    """Each cell's expected difference from a missing one."""
    n_complete: int
    """The features without missing cells come first."""
    labels: Integers
    weights: Floats
    starts: Integers
    shares: Floats
    """The class priors."""


@inline
def _diff(first: float, second: float) -> float:
    difference = abs(first - second)
    return difference if difference < 1.0 else 1.0


@inline
def _difference(table: ReliefData, feature: int, row: int, other: int) -> float:
    own, theirs = table.columns[feature, row], table.columns[feature, other]
    difference = _diff(own, theirs)
    if own != own or theirs != theirs:
        difference = table.nan_diffs[feature, other if own != own else row]
    return difference


@inline
def _weight(table: ReliefData, row: int, other: int) -> float:
    """A neighbour's weight. A row of weight 2 is a duplicate, so it is its own neighbour with weight 1."""
    weight: float = max(table.weights[other] - (row == other), 0.0)
    return weight


@inner
def _fill_distances(table: ReliefData, row: int, distances: Floats) -> None:
    for other in range(len(distances)):
        distances[other] = 0.0
    # Four complete features a pass, since loading and storing the distances costs more than the arithmetic.
    for first in range(0, table.n_complete - 3, 4):
        a, b, c, d = table.columns[first], table.columns[first + 1], table.columns[first + 2], table.columns[first + 3]
        own_a, own_b, own_c, own_d = a[row], b[row], c[row], d[row]
        for other in range(len(distances)):
            pair = _diff(a[other], own_a) + _diff(b[other], own_b)
            distances[other] += pair + (_diff(c[other], own_c) + _diff(d[other], own_d))
    for feature in range(table.n_complete // 4 * 4, len(table.columns)):
        column, nan_diffs = table.columns[feature], table.nan_diffs[feature]
        own, own_nan_diff = column[row], nan_diffs[row]
        if own != own:
            for other in range(len(distances)):
                distances[other] += nan_diffs[other]
        else:
            for other in range(len(distances)):
                distances[other] += own_nan_diff if column[other] != column[other] else _diff(column[other], own)


@inner
def _radius(table: ReliefData, row: int, group: int, k: float, distances: Floats, nearest: Floats) -> float:
    """The radius that holds `k` weight of a class. `nearest` is scratch for sorted distances and weights."""
    count, total, radius = 0, 0.0, np.inf
    for other in range(table.starts[group], table.starts[group + 1]):
        if distances[other] < radius and _weight(table, row, other) > 0:
            place = count
            while place > 0 and nearest[place - 1, 0] > distances[other]:
                nearest[place, 0], nearest[place, 1] = nearest[place - 1, 0], nearest[place - 1, 1]
                place -= 1
            nearest[place, 0], nearest[place, 1] = distances[other], _weight(table, row, other)
            count, total = count + 1, total + nearest[place, 1]
            while count > 1 and (total - nearest[count - 1, 1] >= k or count == len(nearest)):
                count, total = count - 1, total - nearest[count - 1, 1]
            if total >= k:
                radius = nearest[count - 1, 0]
    return radius


@kernel
def compare_with_neighbours(
    table: ReliefData, k: float, queries: Integers, distances: Floats, found: Integers, nearest: Floats, sums: Floats
) -> None:
    """Fill each query row's `sums`: (hit, miss) by features, and last the total weight of its hits and misses."""
    for position in range(len(queries)):
        row = queries[position]
        _fill_distances(table, row, distances)
        own_group = table.labels[row]
        for group in range(len(table.shares)):
            radius = _radius(table, row, group, k, distances, nearest)
            count, inside, tied = 0, 0.0, 0.0
            for other in range(table.starts[group], table.starts[group + 1]):
                if distances[other] <= radius + _TIE and _weight(table, row, other) > 0:
                    found[count], count = other, count + 1
                    if distances[other] < radius - _TIE:
                        inside += _weight(table, row, other)
                    else:
                        tied += _weight(table, row, other)
            factor = 1.0 if group == own_group else table.shares[group] / (1 - table.shares[own_group])
            totals = sums[position, int(group != own_group)]
            for other in found[:count]:
                share = factor * _weight(table, row, other) / min(k, inside + tied)
                if distances[other] >= radius - _TIE:
                    share *= (k - inside) / tied
                for feature in range(len(table.columns)):
                    totals[feature] += share * _difference(table, feature, row, other)
                totals[-1] += share
