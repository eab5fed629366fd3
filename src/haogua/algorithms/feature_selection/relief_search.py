"""Relief's inner loop: one row's distance to all the others, its nearest in each class, and how they differ."""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.runtime.jit import inline, inner, kernel

# Distances that differ by only this are tied, and share the last places.
_TIE = 1e-10


class Table(NamedTuple):
    """Features by rows, sorted by class. Numbers span 0 to 1 and codes are whole, so min(|a − b|, 1) compares both."""

    columns: Floats
    gaps: Floats
    """Each cell's expected difference from a missing one."""
    n_complete: int
    """The features without missing cells come first."""
    labels: Integers
    weights: Floats
    starts: Integers
    shares: Floats
    """Of each class."""


@inline
def _apart(first: float, second: float) -> float:
    difference = abs(first - second)
    return difference if difference < 1.0 else 1.0


@inline
def _difference(table: Table, feature: int, row: int, other: int) -> float:
    own, theirs = table.columns[feature, row], table.columns[feature, other]
    difference = _apart(own, theirs)
    if own != own or theirs != theirs:
        difference = table.gaps[feature, other if own != own else row]
    return difference


@inline
def _weight(table: Table, row: int, other: int) -> float:
    """A row of weight 2 is there twice, and so is its own neighbour once."""
    weight: float = max(table.weights[other] - (row == other), 0.0)
    return weight


@inner
def _measure(table: Table, row: int, distances: Floats) -> None:
    for other in range(len(distances)):
        distances[other] = 0.0
    # Four complete features a pass, since loading and storing the distances costs more than the arithmetic.
    for first in range(0, table.n_complete - 3, 4):
        a, b, c, d = table.columns[first], table.columns[first + 1], table.columns[first + 2], table.columns[first + 3]
        own_a, own_b, own_c, own_d = a[row], b[row], c[row], d[row]
        for other in range(len(distances)):
            pair = _apart(a[other], own_a) + _apart(b[other], own_b)
            distances[other] += pair + (_apart(c[other], own_c) + _apart(d[other], own_d))
    for feature in range(table.n_complete // 4 * 4, len(table.columns)):
        column, gaps = table.columns[feature], table.gaps[feature]
        own, own_gap = column[row], gaps[row]
        if own != own:
            for other in range(len(distances)):
                distances[other] += gaps[other]
        else:
            for other in range(len(distances)):
                distances[other] += own_gap if column[other] != column[other] else _apart(column[other], own)


@inner
def _reach(table: Table, row: int, group: int, wanted: float, distances: Floats, nearest: Floats) -> float:
    """The distance within which a class has the wanted weight. `nearest` holds distances and weights, in order."""
    count, total, reach = 0, 0.0, np.inf
    for other in range(table.starts[group], table.starts[group + 1]):
        if distances[other] < reach and _weight(table, row, other) > 0:
            place = count
            while place > 0 and nearest[place - 1, 0] > distances[other]:
                nearest[place, 0], nearest[place, 1] = nearest[place - 1, 0], nearest[place - 1, 1]
                place -= 1
            nearest[place, 0], nearest[place, 1] = distances[other], _weight(table, row, other)
            count, total = count + 1, total + nearest[place, 1]
            while count > 1 and (total - nearest[count - 1, 1] >= wanted or count == len(nearest)):
                count, total = count - 1, total - nearest[count - 1, 1]
            if total >= wanted:
                reach = nearest[count - 1, 0]
    return reach


@kernel
def compare_with_neighbours(
    table: Table, wanted: float, asked: Integers, distances: Floats, found: Integers, nearest: Floats, sums: Floats
) -> None:
    """Fill each asked row's `sums`: hit and miss by features, and last the total share of each."""
    for position in range(len(asked)):
        row = asked[position]
        _measure(table, row, distances)
        own_group = table.labels[row]
        for group in range(len(table.shares)):
            reach = _reach(table, row, group, wanted, distances, nearest)
            count, inside, tied = 0, 0.0, 0.0
            for other in range(table.starts[group], table.starts[group + 1]):
                if distances[other] <= reach + _TIE and _weight(table, row, other) > 0:
                    found[count], count = other, count + 1
                    if distances[other] < reach - _TIE:
                        inside += _weight(table, row, other)
                    else:
                        tied += _weight(table, row, other)
            factor = 1.0 if group == own_group else table.shares[group] / (1 - table.shares[own_group])
            totals = sums[position, int(group != own_group)]
            for other in found[:count]:
                share = factor * _weight(table, row, other) / min(wanted, inside + tied)
                if distances[other] >= reach - _TIE:
                    share *= (wanted - inside) / tied
                for feature in range(len(table.columns)):
                    totals[feature] += share * _difference(table, feature, row, other)
                totals[-1] += share
