"""Make a grown tree monotonic, by isotonic regression on its leaves.

One leaf *precedes* another if some row moves from the first to the second when a single constrained cell changes in the
direction that should raise the prediction. The tree is monotonic when no leaf exceeds one that it precedes. The usual
method bounds both sides of a constrained split by the midpoint of their values, which also orders the many leaves that
differ in other columns. That ruins a deep tree.

Here each leaf is pooled with its worst violator, in a few sweeps that keep the weighted mean. What they leave is
removed exactly, by the mean of the least monotonic tree above the values and the greatest below them.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Floats, Integers, Records, require
from haogua.algorithms.runtime.jit import inline, inner, kernel
from haogua.algorithms.tree.model.flat import BITSET, LEAF, ONLY_MISSING, THRESHOLD, Words

Directions: TypeAlias = NDArray[np.int8]
"""For each feature, 1 if the prediction must not fall as it rises, -1 if it must not rise, and otherwise 0."""


_SWEEPS = 6
_ALL = -1


class _Scratch(NamedTuple):
    parents: Integers
    codes: Integers
    """A bit for each code, modulo 64, that a node's parent sends to it. At a threshold only the missing code counts."""
    highest: Floats
    """The greatest value among each node's leaves."""
    stacks: Integers
    box: Floats
    """Shape (features, 2): the interval, open on the left, of the current leaf's numbers."""
    box_codes: Integers


def check_directions(directions: Directions | None, level_counts: Integers) -> None:
    if directions is not None:
        require(directions.shape == level_counts.shape, "monotonic constraints")
        require(np.isin(directions, (-1, 0, 1)) & ((directions == 0) | (level_counts == 0)), "monotonic constraints")


def make_monotonic(
    nodes: Records, subsets: Words, values: Floats, weights: Floats, directions: Directions, level_counts: Integers
) -> None:
    """Change the leaves' `values` so that the tree is exactly monotonic. A monotonic tree stays as it is."""
    n_nodes, n_features = len(nodes), len(directions)
    scratch = _Scratch(
        np.empty(n_nodes, np.int64),
        np.empty(n_nodes, np.int64),
        np.empty(n_nodes),
        np.empty((2, n_nodes), np.int64),
        np.tile([-np.inf, np.inf], (n_features, 1)),
        np.full(n_features, _ALL),
    )
    _describe_children(nodes, subsets, level_counts, scratch)
    for sweep in range(_SWEEPS):
        if not _sweep(nodes, values, weights, directions, 1 - 2 * (sweep % 2), True, scratch):
            return
    above, below = values.copy(), values.copy()
    _sweep(nodes, above, weights, directions, 1, False, scratch)
    _sweep(nodes, below, weights, directions, -1, False, scratch)
    values[:] = above / 2 + below / 2


@kernel
def _describe_children(nodes: Records, subsets: Words, level_counts: Integers, scratch: _Scratch) -> None:
    parents, codes = scratch.parents, scratch.codes
    for index in range(len(nodes)):
        node = nodes[index]
        if node["kind"] == LEAF:
            continue
        left, start, to_left, to_right = node["child"], node["subset"], 0, 0
        if node["kind"] == THRESHOLD:
            to_right = int(start == ONLY_MISSING)
            to_left = 1 - to_right
        elif node["kind"] == BITSET:
            for code in range(level_counts[node["feature"]] + 1):
                goes_right = (subsets[start + (code >> 5)] >> (code & 31)) & 1
                to_left, to_right = to_left | (1 - goes_right) << (code & 63), to_right | goes_right << (code & 63)
        else:
            to_left = _ALL
            for place in range(subsets[start]):
                to_right |= 1 << (subsets[start + 1 + place] & 63)
        parents[left], parents[left + 1], codes[left], codes[left + 1] = index, index, to_left, to_right


@kernel
def _sweep(
    nodes: Records, values: Floats, weights: Floats, directions: Directions, sign: int, pools: bool, scratch: _Scratch
) -> bool:
    """Pool each leaf with the highest leaf that precedes it, or else raise it to that. Return whether any was higher.

    A `sign` of -1 turns the values and the order upside down. A leaf is visited after all that precede it.
    """
    highest, stack = scratch.highest, scratch.stacks[0]
    for index in range(len(nodes) - 1, -1, -1):
        left = nodes[index]["child"]
        highest[index] = sign * values[index] if left == index else max(highest[left], highest[left + 1])
    stack[0], height, has_changed = 0, 1, False
    while height:
        height -= 1
        index = stack[height]
        node = nodes[index]
        if node["kind"] != LEAF:
            low_side = int(sign * directions[node["feature"]] < 0)
            stack[height], stack[height + 1] = node["child"] + 1 - low_side, node["child"] + low_side
            height += 2
            continue
        violator = _highest_before(nodes, index, directions, sign, scratch)
        if violator != index:
            value, has_changed = highest[violator], True
            if pools:
                value = highest[index] + (value - highest[index]) / (1 + weights[index] / weights[violator])
                value = min(value, highest[violator])
            for leaf in index, violator:
                values[leaf] = sign * value
                _set_highest(nodes, leaf, value, scratch)
    return has_changed


@inner
def _highest_before(nodes: Records, leaf: int, directions: Directions, sign: int, scratch: _Scratch) -> int:
    """The highest of a leaf and those that precede it, by branch and bound."""
    parents, codes, highest, stacks, box, box_codes = scratch
    stack, found, below, is_boxed = stacks[1], leaf, leaf, False
    while below:
        split = nodes[parents[below]]
        feature, side = split["feature"], below - split["child"]
        sibling, below = below + 1 - 2 * side, parents[below]
        if sign * directions[feature] != 2 * side - 1 or highest[sibling] <= highest[found]:
            continue
        if not is_boxed:
            is_boxed = True
            _find_box(nodes, leaf, scratch)
        # A threshold of -inf only sets the missing cells apart, and they have no place in the order.
        stack[0], height = sibling, int(split["threshold"] > -np.inf and box[feature, 1] > -np.inf)
        while height:
            height -= 1
            index = stack[height]
            node = nodes[index]
            if highest[index] <= highest[found]:
                continue
            if node["kind"] == LEAF:
                found = index
                continue
            own, left, threshold = node["feature"], np.int64(node["child"]), node["threshold"]
            has_numbers = node["kind"] == THRESHOLD and box[own, 0] < box[own, 1]
            higher_side = int(highest[left + 1] > highest[left])
            for side in 1 - higher_side, higher_side:
                if own == feature:
                    overlaps = side == 1 or threshold > -np.inf
                else:
                    overlaps = has_numbers and (box[own, 1] > threshold if side else box[own, 0] < threshold)
                    overlaps = overlaps or (box_codes[own] & codes[left + side]) != 0
                if overlaps:
                    stack[height] = left + side
                    height += 1
    while is_boxed and leaf:
        leaf = parents[leaf]
        own = nodes[leaf]["feature"]
        box[own, 0], box[own, 1], box_codes[own] = -np.inf, np.inf, _ALL
    return found


@inline
def _find_box(nodes: Records, below: int, scratch: _Scratch) -> None:
    while below:
        node = nodes[scratch.parents[below]]
        interval = scratch.box[node["feature"]]
        if below == node["child"]:
            interval[1] = min(interval[1], node["threshold"])
        else:
            interval[0] = max(interval[0], node["threshold"])
        scratch.box_codes[node["feature"]] &= scratch.codes[below]
        below = scratch.parents[below]


@inline
def _set_highest(nodes: Records, index: int, value: float, scratch: _Scratch) -> None:
    highest = scratch.highest
    while highest[index] != value:
        highest[index] = value
        if index:
            index = scratch.parents[index]
            value = max(highest[nodes[index]["child"]], highest[nodes[index]["child"] + 1])
