"""Thresholds for people to read: the shortest numbers that send every training row the same way as the tree's own."""

from functools import reduce

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers, Matrix
from haogua.algorithms.runtime.jit import kernel, unsigned
from haogua.algorithms.runtime.threads import map_in_order
from haogua.algorithms.tree.model.flat import EVERY_BRANCH, LEAF, Tree, branch_of, count_branches

_CELLS_PER_BLOCK = 500_000
_MAX_DIGITS = 15
_EXACT_POWERS_OF_TEN = 22


def rounded_thresholds(tree: Tree, values: Matrix, is_category: Flags, n_threads: int) -> Floats:
    """Each node's threshold, rounded within the gap between the nearest rows on its two sides."""
    step = max(1, _CELLS_PER_BLOCK // values.shape[1])

    def gaps_of(starts: range) -> Floats:
        gaps, waiting = np.full(2 * len(tree.nodes), -np.inf), np.empty(len(tree.nodes), np.int64)
        for start in starts:
            block = np.require(values[start : start + step], np.float64, ["C", "W", "A", "E"])
            _narrow_gaps(tree, block, is_category, waiting, gaps)
        return gaps

    starts = range(0, len(values), step)
    n_parts = min(n_threads, len(starts))
    gaps = reduce(np.maximum, map_in_order(gaps_of, [starts[part::n_parts] for part in range(n_parts)], n_parts))
    return shortest_within(tree.nodes["threshold"], gaps[::2], -gaps[1::2])


def shortest_within(numbers: Floats, lower: Floats, upper: Floats) -> Floats:
    """Round each number, down or up, to the fewest digits that leave lower <= it < upper. An open range keeps it."""
    rounded = numbers.copy()
    left = np.flatnonzero(np.isfinite(lower) & np.isfinite(upper) & (numbers != 0))
    # A number under 1 is tried as a whole number first, so that a column of counts gets 0 and not 0.5.
    first = np.zeros(len(numbers))
    first[left] = np.floor(np.log10(np.abs(numbers[left])))
    for digits in range(_MAX_DIGITS + 1):
        decimals = digits - 1 - first[left] if digits else np.minimum(-first[left], 0)
        number, low, high, found = numbers[left], lower[left], upper[left], np.zeros(len(left), bool)
        with np.errstate(all="ignore"):
            power = 10.0 ** np.abs(decimals)
            scaled = np.where(decimals >= 0, number * power, number / power)
            for whole in np.ceil(scaled), np.floor(scaled), np.rint(scaled):  # the nearest comes last, and wins
                short = np.where(decimals >= 0, whole / power, whole * power) + 0.0
                # A reader takes 0.1 in single precision for 0.1, though it is a little more.
                fits = (low <= short) & (short < high) & (short.astype(np.float32) != high)
                fits &= np.abs(decimals) <= _EXACT_POWERS_OF_TEN
                rounded[left[fits]] = short[fits]
                found |= fits
        left = left[~found]
        if not len(left):
            break
    return rounded


@kernel
def _narrow_gaps(tree: Tree, rows: Floats, is_category: Flags, waiting: Integers, gaps: Floats) -> None:
    """A node's gap is its largest value on the left, and the negative of its smallest on the right.

    Both are then maxima, which spares a branch that can't be predicted.
    """
    for row in range(len(rows)):
        index, n_waiting = 0, 0
        while True:
            node = tree.nodes[unsigned(index)]
            if node["kind"] == LEAF:
                if not n_waiting:
                    break
                n_waiting -= 1
                index = waiting[n_waiting]
                continue
            value = rows[row, unsigned(node["feature"])]
            if node["threshold"] < np.inf and not np.isnan(value):
                branch = int(value > node["threshold"])
                place = unsigned(2 * index + branch)
                gaps[place] = max(gaps[place], value * (1 - 2 * branch))
            else:
                branch = branch_of(node, tree.subsets, value, is_category[node["feature"]])
            if branch == EVERY_BRANCH:
                branch = 0
                for other in range(1, count_branches(node, tree.subsets)):
                    waiting[n_waiting] = node["child"] + other
                    n_waiting += 1
            index = node["child"] + branch
