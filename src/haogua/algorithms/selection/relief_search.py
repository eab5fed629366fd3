"""Relief's inner loop: one row's distance to all the others, its nearest in each class, and how they differ."""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers
from haogua.algorithms.jit import inline, inner, kernel

# Distances that differ by only this are tied, and share the last places.
_TIE = 1e-10


class Table(NamedTuple):
    """Features by rows, sorted by class. Numbers span 0 to 1 and codes are whole, so min(|a − b|, 1) compares both."""

    columns: Floats
    gaps: Floats
    """Each cell's expected difference from a missing one."""
    has_missing: Flags
    y: Floats
    weights: Floats
    starts: Integers
    shares: Floats
    """Of each class."""


@inline
def _difference(table: Table, feature: int, row: int, other: int) -> float:
    own, theirs = table.columns[feature, row], table.columns[feature, other]
    difference: float = min(abs(own - theirs), 1.0)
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
    for feature in range(len(table.columns)):
        column, gaps = table.columns[feature], table.gaps[feature]
        own, own_gap = column[row], gaps[row]
        if not table.has_missing[feature]:
            for other in range(len(distances)):
                difference = abs(column[other] - own)
                distances[other] += difference if difference < 1.0 else 1.0
        elif own != own:
            for other in range(len(distances)):
                distances[other] += gaps[other]
        else:
            for other in range(len(distances)):
                difference = abs(column[other] - own)
                distances[other] += own_gap if difference != difference else min(difference, 1.0)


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
    """Fill each asked row's `sums`: hit and miss by features, and last the amount of hit and of miss."""
    for position in range(len(asked)):
        row, hits, misses = asked[position], sums[position, 0], sums[position, 1]
        _measure(table, row, distances)
        own_group = int(table.y[row]) if len(table.shares) > 1 else 0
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
            for other in found[:count]:
                share = factor * _weight(table, row, other) / min(wanted, inside + tied)
                if distances[other] >= reach - _TIE:
                    share *= (wanted - inside) / tied
                as_miss = share * min(abs(table.y[row] - table.y[other]), 1.0)
                for feature in range(len(table.columns)):
                    difference = _difference(table, feature, row, other)
                    hits[feature] += (share - as_miss) * difference
                    misses[feature] += as_miss * difference
                hits[-1] += share - as_miss
                misses[-1] += as_miss
