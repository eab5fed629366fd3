"""The kd-tree (Bentley, 1975; Li Hang, 统计学习方法, 3.3).

The points are reordered so that a subtree is a range of places. The place in the middle holds the node's own point,
the median along its axis, with the smaller points before it and the larger ones after. A short range is a leaf.
"""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers
from haogua.algorithms.jit import inline, inner, kernel, unsigned
from haogua.algorithms.neighbors.metrics import Metric, distance_between
from haogua.algorithms.neighbors.shortlist import Shortlists, offer, put_in_order, would_take
from haogua.algorithms.sampling import random_fraction
from haogua.algorithms.threads import run_all, threads_worth

DESCEND, REACH_LEAF, BACKTRACK, CROSS, PRUNE = range(5)

_MOST_DEPTH = 64
_SHARED_LEVELS = 3
_SAMPLE_FOR_SPREAD = 32


class Tree(NamedTuple):
    """All arrays are by place. Those that describe a subtree are set at its middle."""

    points: Floats
    rows: Integers
    axes: Integers
    earliest: Integers
    """The first row in the subtree, which lets a search skip points that could only tie and lose."""
    all_alike: Flags
    """Whether the subtree holds only copies of one point. They are then in the order of their rows."""
    leaf_size: int


class Trace(NamedTuple):
    """The steps of one search. A distance is to the point, or for CROSS and PRUNE to the far side of its plane."""

    actions: Integers
    places: Integers
    distances: Floats
    reaches: Floats
    kept: Integers


def build_tree(points: Floats, leaf_size: int, n_threads: int) -> Tree:
    """With leaves of one point the axes take turns, as in the textbook. Otherwise a node splits its widest axis."""
    n_points = len(points)
    axes, earliest = np.zeros((2, n_points), np.int64)
    tree = Tree(points, np.arange(n_points), axes, earliest, np.zeros(n_points, bool), leaf_size)
    keys, ranges = np.empty(n_points), [(0, n_points, 0)]
    for level in range(_SHARED_LEVELS + 1):
        last_depth = level if level < _SHARED_LEVELS else _MOST_DEPTH

        def split(bounds: tuple[int, int, int], last_depth: int = last_depth) -> None:
            _split_down(tree, keys, np.full((_MOST_DEPTH, 3), bounds), last_depth)

        run_all(split, ranges, threads_worth(20 * n_points, n_threads))
        ranges = [(*half, level + 1) for start, stop, _ in ranges for half in halves(start, stop, leaf_size)]
    return tree._replace(points=points.take(tree.rows, axis=0))


def halves(start: int, stop: int, leaf_size: int) -> list[tuple[int, int]]:
    """The ranges of a node's two subtrees, of which the second may be empty, or none for a leaf."""
    middle = (start + stop) // 2
    return [(start, middle), (middle + 1, stop)] if stop - start > leaf_size else []


def search_tree(tree: Tree, metric: Metric, queries: Floats, lists: Shortlists, order: Integers, block: slice) -> None:
    _search(tree, metric, queries, lists, order[block], *_scratch(tree), None)


def trace_search(tree: Tree, metric: Metric, query: Floats, lists: Shortlists) -> Trace:
    steps = np.empty((3 * len(tree.rows), len(Trace._fields)))
    count = _search(tree, metric, query, lists, np.arange(1), *_scratch(tree), steps)
    actions, places, distances, reaches, kept = steps[:count].T
    return Trace(actions.astype(np.int64), places.astype(np.int64), distances, reaches, kept.astype(np.int64))


def _scratch(tree: Tree) -> tuple[Integers, Floats]:
    return np.empty((_MOST_DEPTH, 4), np.int64), np.empty((_MOST_DEPTH, tree.points.shape[1]))


@kernel
def _split_down(tree: Tree, keys: Floats, stack: Integers, last_depth: int) -> None:
    """Split the range at the bottom of the stack, and its parts. `tree.points` is still in the order of the rows."""
    height = 1
    while height:
        height -= 1
        start, stop, depth = stack[height, 0], stack[height, 1], stack[height, 2]
        if start == stop or depth > last_depth:
            continue
        middle, rows, own_keys = (start + stop) // 2, tree.rows[start:stop], keys[start:stop]
        earliest = rows[0]
        for place in range(len(rows)):
            earliest = min(earliest, rows[place])
        tree.earliest[middle] = earliest
        if len(rows) <= tree.leaf_size:
            continue
        axis = depth % tree.points.shape[1]
        if tree.leaf_size > 1:
            axis = _widest_axis(tree.points, rows, axis)
        tree.axes[middle], tree.all_alike[middle] = axis, _are_copies(tree.points, rows)
        for place in range(len(rows)):
            own_keys[place] = tree.points[unsigned(rows[place]), unsigned(axis)]
        _select(own_keys, rows, middle - start)
        stack[height, 0], stack[height, 1], stack[height, 2] = middle + 1, stop, depth + 1
        stack[height + 1, 0], stack[height + 1, 1], stack[height + 1, 2] = start, middle, depth + 1
        height += 2


@inner
def _are_copies(points: Floats, rows: Integers) -> bool:
    for row in rows:
        for axis in range(points.shape[1]):
            if points[row, axis] != points[rows[0], axis]:
                return False
    return True


@inner
def _widest_axis(points: Floats, rows: Integers, if_none: int) -> int:
    widest, most = if_none, 0.0
    for axis in range(points.shape[1]):
        lowest, highest = np.inf, -np.inf
        for place in range(0, len(rows), 1 + len(rows) // _SAMPLE_FOR_SPREAD):
            value = points[unsigned(rows[place]), axis]
            lowest, highest = min(lowest, value), max(highest, value)
        if highest - lowest > most:
            widest, most = axis, highest - lowest
    return widest


@inner
def _select(keys: Floats, rows: Integers, wanted: int) -> None:
    """Quickselect without branches. Equal keys are ordered by row, so that no two items are equal."""
    start, last = 0, len(keys) - 1
    while start < last:
        _swap(keys, rows, start + int(random_fraction(start, last) * (last - start + 1)), last)
        pivot, pivot_row, boundary = keys[last], rows[last], start
        for place in range(start, last):
            key, row = keys[unsigned(place)], rows[unsigned(place)]
            _swap(keys, rows, place, boundary)
            boundary += (key < pivot) | ((key == pivot) & (row < pivot_row))
        _swap(keys, rows, boundary, last)
        if boundary <= wanted:
            start = boundary + 1
        if boundary >= wanted:
            last = boundary - 1


@inline
def _swap(keys: Floats, rows: Integers, first: int, second: int) -> None:
    first, second = unsigned(first), unsigned(second)
    keys[first], keys[second] = keys[second], keys[first]
    rows[first], rows[second] = rows[second], rows[first]


@kernel
def _search(
    tree: Tree,
    metric: Metric,
    queries: Floats,
    lists: Shortlists,
    order: Integers,
    stack: Integers,
    corners: Floats,
    steps: Floats | None,
) -> int:
    """Go down to the query's leaf, then back up, crossing a node's plane only where a nearer point could lie beyond.

    The stack holds each node passed and its far side. `corners[n]` is the spot nearest to the query in the cell that
    was entered by crossing n planes.
    """
    count = 0
    for query in order:
        for axis in range(queries.shape[1]):
            corners[0, axis] = queries[query, axis]
        start, stop, crossed, height = 0, len(tree.rows), 0, 0
        while start < stop:
            while stop - start > tree.leaf_size:
                node = (start + stop) // 2
                count = _note(steps, count, DESCEND, node, np.nan, lists.reaches[query], False)
                is_left = tree.all_alike[node] | (queries[query, tree.axes[node]] <= tree.points[node, tree.axes[node]])
                stack[height, 0], stack[height, 1] = node, crossed
                stack[height, 2], stack[height, 3] = (node + 1, stop) if is_left else (start, node)
                start, stop = (start, node) if is_left else (node + 1, stop)
                height += 1
            for place in range(start, stop):
                distance = distance_between(metric, queries, query, tree.points, place)
                kept = distance <= lists.reaches[query] and offer(lists, query, distance, tree.rows[place])
                count = _note(steps, count, REACH_LEAF, place, distance, lists.reaches[query], kept)
            start = stop
            while height and start == stop:
                height -= 1
                node, crossed, start, stop = stack[height, 0], stack[height, 1] + 1, stack[height, 2], stack[height, 3]
                distance = distance_between(metric, queries, query, tree.points, node)
                kept = offer(lists, query, distance, tree.rows[node])
                count = _note(steps, count, BACKTRACK, node, distance, lists.reaches[query], kept)
                if start == stop:
                    continue
                axis = tree.axes[node]
                gap = abs(queries[query, axis] - tree.points[node, axis])
                if tree.all_alike[node]:
                    gap = distance
                elif gap <= lists.reaches[query] and tree.leaf_size > 1:
                    # The textbook looks at the plane alone. The cell beyond it is often farther away still.
                    for other in range(queries.shape[1]):
                        corners[crossed, other] = corners[crossed - 1, other]
                    corners[crossed, axis] = tree.points[node, axis]
                    gap = distance_between(metric, queries, query, corners, crossed)
                crosses = gap <= lists.reaches[query] and would_take(
                    lists, query, gap, tree.earliest[(start + stop) // 2]
                )
                count = _note(steps, count, CROSS if crosses else PRUNE, node, gap, lists.reaches[query], False)
                if not crosses:
                    start = stop
        put_in_order(lists, query)
    return count


@inline
def _note(steps: Floats | None, count: int, action: int, place: int, distance: float, reach: float, kept: bool) -> int:
    if steps is not None:
        step = steps[count]
        step[0], step[1], step[2], step[3], step[4] = action, place, distance, reach, kept
    return count + 1
