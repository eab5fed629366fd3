"""The kd-tree (Bentley, 1975; Li Hang, 统计学习方法, 3.3).

The points are reordered so that a subtree is a range of places. The place in the middle holds the node's own point,
the median along its axis, with the smaller points before it and the larger ones after. A short range is a leaf.
"""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers
from haogua.algorithms.neighbors.heap import Shortlists, offer, put_in_order, would_take
from haogua.algorithms.neighbors.metrics import Metric, distance_between
from haogua.algorithms.neighbors.quickselect import select
from haogua.algorithms.runtime.intrinsics import lowest_set_bit, prefetch
from haogua.algorithms.runtime.jit import inline, inner, kernel, unsigned
from haogua.algorithms.runtime.panels import PLACES, places_within
from haogua.algorithms.runtime.threads import run_all, threads_worth

ACTIONS = ("descend", "leaf", "backtrack", "cross", "prune")
DESCEND, REACH_LEAF, BACKTRACK, CROSS, PRUNE = range(len(ACTIONS))

_MOST_DEPTH = 64
_SHARED_LEVELS = 3
_SAMPLE_FOR_SPREAD = 32
_ROUNDING = 4 * float(np.finfo(np.float64).eps)
# Keeps a limit above the range in which squares lose digits.
_LEAST_LIMIT = 1e-300


class Tree(NamedTuple):
    """All arrays are by place. Those that describe a subtree are set at its middle."""

    columns: Floats
    """Axes by places, so that a leaf's points are measured together. `PLACES` more let that run past the end."""
    rows: Integers
    axes: Integers
    earliest: Integers
    """The first row in the subtree, which lets a search skip points that could only tie and lose."""
    all_alike: Flags
    """Whether the subtree holds only copies of one point. They are then in the order of their rows."""
    leaf_size: int

    @property
    def points(self) -> Floats:
        return self.columns.T[: len(self.rows)]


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
    columns = np.zeros((points.shape[1], n_points + PLACES))
    tree = Tree(columns, np.arange(n_points), axes, earliest, np.zeros(n_points, bool), leaf_size)
    keys, ranges = np.empty(n_points), [(0, n_points, 0)]
    for level in range(_SHARED_LEVELS + 1):
        last_depth = level if level < _SHARED_LEVELS else _MOST_DEPTH

        def split(bounds: tuple[int, int, int], last_depth: int = last_depth) -> None:
            _split_down(tree, points, keys, np.full((_MOST_DEPTH, 3), bounds), last_depth)

        run_all(split, ranges, threads_worth(20 * n_points, n_threads))
        ranges = [(*half, level + 1) for start, stop, _ in ranges for half in halves(start, stop, leaf_size)]
    return tree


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
    return np.empty((_MOST_DEPTH, 4), np.int64), np.empty((_MOST_DEPTH, len(tree.columns)))


@kernel
def _split_down(tree: Tree, points: Floats, keys: Floats, stack: Integers, last_depth: int) -> None:
    """Split the range at the bottom of the stack, and its parts."""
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
            _copy_to_places(tree, points, start, stop)
            continue
        axis = depth % points.shape[1]
        if tree.leaf_size > 1:
            axis = _widest_axis(points, rows, axis)
        tree.axes[middle], tree.all_alike[middle] = axis, _are_copies(points, rows)
        for place in range(len(rows)):
            own_keys[place] = points[unsigned(rows[place]), unsigned(axis)]
        select(own_keys, rows, middle - start)
        _copy_to_places(tree, points, middle, middle + 1)
        stack[height, 0], stack[height, 1], stack[height, 2] = middle + 1, stop, depth + 1
        stack[height + 1, 0], stack[height + 1, 1], stack[height + 1, 2] = start, middle, depth + 1
        height += 2


@inner
def _copy_to_places(tree: Tree, points: Floats, start: int, stop: int) -> None:
    for axis in range(points.shape[1]):
        for place in range(start, stop):
            tree.columns[axis, unsigned(place)] = points[unsigned(tree.rows[unsigned(place)]), axis]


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
    count, points = 0, tree.columns.T
    # Only points that are near by Euclid's distance are measured. No other distance is over √axes times shorter.
    stretch = (1.0 if metric.p <= 2.0 else queries.shape[1]) * (1 + (queries.shape[1] + 8) * _ROUNDING)
    for turn in range(len(order)):
        query = order[turn]
        _fetch_ahead(queries, lists, order, turn)
        own = queries[query]
        for axis in range(len(own)):
            corners[0, axis] = own[axis]
        start, stop, crossed, height, reach = 0, len(tree.rows), 0, 0, lists.reaches[query]
        while start < stop:
            while stop - start > tree.leaf_size:
                node = (start + stop) >> 1
                count = _note(steps, count, DESCEND, node, np.nan, reach, False)
                axis = unsigned(tree.axes[unsigned(node)])
                is_left = tree.all_alike[unsigned(node)] | (own[axis] <= points[unsigned(node), axis])
                stack[height, 0], stack[height, 1] = node, crossed
                stack[height, 2], stack[height, 3] = (node + 1, stop) if is_left else (start, node)
                start, stop = (start, node) if is_left else (node + 1, stop)
                height += 1
            while start < stop:
                limit = reach * reach * stretch + _LEAST_LIMIT if steps is None else np.inf  # a trace shows every point
                near = places_within(tree.columns, start, own, limit) & unsigned((1 << min(stop - start, PLACES)) - 1)
                while near:
                    place = start + lowest_set_bit(near)
                    near &= near - unsigned(1)
                    distance = distance_between(metric, queries, query, points, place)
                    kept = distance <= reach and offer(lists, query, distance, tree.rows[unsigned(place)])
                    reach = lists.reaches[unsigned(query)]
                    count = _note(steps, count, REACH_LEAF, place, distance, reach, kept)
                start = min(start + PLACES, stop)
            while height and start == stop:
                height -= 1
                node, crossed, start, stop = stack[height, 0], stack[height, 1] + 1, stack[height, 2], stack[height, 3]
                axis = unsigned(tree.axes[unsigned(node)])
                gap = abs(own[axis] - points[unsigned(node), axis])
                if gap > reach and steps is None:  # the node's own point lies on its plane
                    start = stop
                    continue
                distance = distance_between(metric, queries, query, points, node)
                kept = distance <= reach and offer(lists, query, distance, tree.rows[node])
                reach = lists.reaches[unsigned(query)]
                count = _note(steps, count, BACKTRACK, node, distance, reach, kept)
                if start == stop:
                    continue
                if tree.all_alike[node]:
                    gap = distance
                elif gap <= reach and tree.leaf_size > 1:
                    # The textbook looks at the plane alone. The cell beyond it is often farther away still.
                    for other in range(len(own)):
                        corners[crossed, other] = corners[crossed - 1, other]
                    corners[crossed, axis] = points[node, axis]
                    gap = distance_between(metric, queries, query, corners, crossed)
                crosses = gap < reach or would_take(lists, query, gap, tree.earliest[(start + stop) >> 1])
                count = _note(steps, count, CROSS if crosses else PRUNE, node, gap, reach, False)
                if not crosses:
                    start = stop
        put_in_order(lists, query)
    return count


@inline
def _fetch_ahead(queries: Floats, lists: Shortlists, order: Integers, turn: int) -> None:
    """Queries take their turns in no order of their own, so each would begin by waiting for memory."""
    if turn + 2 < len(order):
        following, later = order[turn + 1], order[turn + 2]
        prefetch(lists.starts, later)
        prefetch(lists.reaches, later)
        prefetch(queries, later * queries.shape[1])
        for place in lists.starts[following], lists.starts[following + 1] - 1:
            prefetch(lists.distances, place)
            prefetch(lists.rows, place)


@inline
def _note(steps: Floats | None, count: int, action: int, place: int, distance: float, reach: float, kept: bool) -> int:
    if steps is not None:
        step = steps[count]
        step[0], step[1], step[2], step[3], step[4] = action, place, distance, reach, kept
    return count + 1
