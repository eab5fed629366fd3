"""The kd-tree (Bentley, 1975; Li Hang, 统计学习方法, 3.3).

The tree is implicit: the points are reordered so that a subtree is a range of positions. The middle one holds the
node's point, the median along its split axis, with smaller points before it. A short range is a leaf.
"""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Flags, Floats, Integers
from haogua.algorithms.neighbors.heap import Heaps, heap_push, sort_heap, would_push
from haogua.algorithms.neighbors.metrics import Metric, distance_between
from haogua.algorithms.neighbors.quickselect import select
from haogua.algorithms.runtime.intrinsics import lowest_set_bit
from haogua.algorithms.runtime.jit import inline, inner, kernel, unsigned
from haogua.algorithms.runtime.panels import PLACES, places_within
from haogua.algorithms.runtime.threads import run_all, threads_for

ACTIONS = ("descend", "leaf", "backtrack", "cross", "prune")
DESCEND, REACH_LEAF, BACKTRACK, CROSS, PRUNE = range(len(ACTIONS))

_MAX_DEPTH = 64
_PARALLEL_LEVELS = 3
_SAMPLE_FOR_SPREAD = 32
_REL_TOL = 4 * float(np.finfo(np.float64).eps)
# Keeps a bound above the subnormal range, where squares lose precision.
_MIN_LIMIT = 1e-300


class FlatKDTree(NamedTuple):
    """All arrays are indexed by position. Those that describe a subtree are set at its middle position."""

    columns: Floats
    """The points, transposed for SIMD over a leaf, and padded so that a vector load may run past the end."""
    rows: Integers
    axes: Integers
    min_row: Integers
    """The lowest row index in the subtree. Ties go to the lower index, so this lets a search prune tied subtrees."""
    all_equal: Flags
    """Whether the subtree holds only duplicates of one point. They are then sorted by row index."""
    leaf_size: int

    @property
    def points(self) -> Floats:
        return self.columns.T[: len(self.rows)]


class Path(NamedTuple):
    """Scratch space for a search."""

    stack: Integers
    """Each node passed, and its far side."""
    corners: Floats
    """Row n is the point nearest to the query in the cell that was entered by crossing n planes."""


class Trace(NamedTuple):
    """The steps of one search. A distance is to the point, or for CROSS and PRUNE to the far side of its plane."""

    actions: Integers
    positions: Integers
    distances: Floats
    radii: Floats
    kept: Integers


def build_tree(points: Floats, leaf_size: int, n_threads: int) -> FlatKDTree:
    """With `leaf_size` 1 the split axis cycles, as in the textbook. Otherwise it is the axis of widest spread."""
    n_points = len(points)
    axes, min_row = np.zeros((2, n_points), np.int64)
    columns = np.zeros((points.shape[1], n_points + PLACES))
    tree = FlatKDTree(columns, np.arange(n_points), axes, min_row, np.zeros(n_points, bool), leaf_size)
    keys, ranges = np.empty(n_points), [(0, n_points, 0)]
    for level in range(_PARALLEL_LEVELS + 1):
        last_depth = level if level < _PARALLEL_LEVELS else _MAX_DEPTH

        def split(bounds: tuple[int, int, int], last_depth: int = last_depth) -> None:
            _split_down(tree, points, keys, np.full((_MAX_DEPTH, 3), bounds), last_depth)

        run_all(split, ranges, threads_for(20 * n_points, n_threads))
        ranges = [(*half, level + 1) for start, stop, _ in ranges for half in child_ranges(start, stop, leaf_size)]
    return tree


def child_ranges(start: int, stop: int, leaf_size: int) -> list[tuple[int, int]]:
    """The ranges of a node's two subtrees, of which the second may be empty, or none for a leaf."""
    middle = (start + stop) // 2
    return [(start, middle), (middle + 1, stop)] if stop - start > leaf_size else []


def trace_search(tree: FlatKDTree, metric: Metric, query: Floats, heaps: Heaps) -> Trace:
    steps = np.empty((3 * len(tree.rows), len(Trace._fields)))
    count = _trace(tree, metric, query, heaps, new_path(tree), steps)
    actions, positions, distances, radii, kept = steps[:count].T
    return Trace(actions.astype(np.int64), positions.astype(np.int64), distances, radii, kept.astype(np.int64))


def new_path(tree: FlatKDTree) -> Path:
    return Path(np.empty((_MAX_DEPTH, 4), np.int64), np.empty((_MAX_DEPTH, len(tree.columns))))


@kernel
def _split_down(tree: FlatKDTree, points: Floats, keys: Floats, stack: Integers, last_depth: int) -> None:
    """Recursively split the range at the bottom of the stack, down to `last_depth`."""
    height = 1
    while height:
        height -= 1
        start, stop, depth = stack[height, 0], stack[height, 1], stack[height, 2]
        if start == stop or depth > last_depth:
            continue
        middle, rows, own_keys = (start + stop) // 2, tree.rows[start:stop], keys[start:stop]
        min_row = rows[0]
        for pos in range(len(rows)):
            min_row = min(min_row, rows[pos])
        tree.min_row[middle] = min_row
        if len(rows) <= tree.leaf_size:
            _copy_points(tree, points, start, stop)
            continue
        axis = depth % points.shape[1]
        if tree.leaf_size > 1:
            axis = _widest_axis(points, rows, axis)
        tree.axes[middle], tree.all_equal[middle] = axis, _all_equal(points, rows)
        for pos in range(len(rows)):
            own_keys[pos] = points[unsigned(rows[pos]), unsigned(axis)]
        select(own_keys, rows, middle - start)
        _copy_points(tree, points, middle, middle + 1)
        stack[height, 0], stack[height, 1], stack[height, 2] = middle + 1, stop, depth + 1
        stack[height + 1, 0], stack[height + 1, 1], stack[height + 1, 2] = start, middle, depth + 1
        height += 2


@inner
def _copy_points(tree: FlatKDTree, points: Floats, start: int, stop: int) -> None:
    for axis in range(points.shape[1]):
        for pos in range(start, stop):
            tree.columns[axis, unsigned(pos)] = points[unsigned(tree.rows[unsigned(pos)]), axis]


@inner
def _all_equal(points: Floats, rows: Integers) -> bool:
    for row in rows:
        for axis in range(points.shape[1]):
            if points[row, axis] != points[rows[0], axis]:
                return False
    return True


@inner
def _widest_axis(points: Floats, rows: Integers, default: int) -> int:
    widest, max_spread = default, 0.0
    for axis in range(points.shape[1]):
        lowest, highest = np.inf, -np.inf
        for pos in range(0, len(rows), 1 + len(rows) // _SAMPLE_FOR_SPREAD):
            value = points[unsigned(rows[pos]), axis]
            lowest, highest = min(lowest, value), max(highest, value)
        if highest - lowest > max_spread:
            widest, max_spread = axis, highest - lowest
    return widest


@kernel
def _trace(tree: FlatKDTree, metric: Metric, query: Floats, heaps: Heaps, path: Path, steps: Floats) -> int:
    return search_one(tree, metric, query, 0, heaps, path, steps)


@inline
def squared_limit(metric: Metric, n_features: int, radius: float) -> float:
    """Leaves are prefiltered by Euclidean distance, which exceeds no Minkowski distance by more than √n_features."""
    stretch = (1.0 if metric.p <= 2.0 else n_features) * (1 + (n_features + 8) * _REL_TOL)
    return radius * radius * stretch + _MIN_LIMIT


@inner
def search_one(
    tree: FlatKDTree, metric: Metric, queries: Floats, query: int, heaps: Heaps, path: Path, steps: Floats | None
) -> int:
    """Descend to the query's leaf, then backtrack, crossing a plane only if a nearer point could lie beyond."""
    count, points, stack, corners = 0, tree.columns.T, path.stack, path.corners
    own = queries[query]
    for axis in range(len(own)):
        corners[0, axis] = own[axis]
    start, stop, crossed, height, radius = 0, len(tree.rows), 0, 0, heaps.radii[query]
    while start < stop:
        while stop - start > tree.leaf_size:
            node = (start + stop) >> 1
            count = _record(steps, count, DESCEND, node, np.nan, radius, False)
            axis = unsigned(tree.axes[unsigned(node)])
            is_left = tree.all_equal[unsigned(node)] | (own[axis] <= points[unsigned(node), axis])
            stack[height, 0], stack[height, 1] = node, crossed
            stack[height, 2], stack[height, 3] = (node + 1, stop) if is_left else (start, node)
            start, stop = (start, node) if is_left else (node + 1, stop)
            height += 1
        while start < stop:
            limit = squared_limit(metric, len(own), radius) if steps is None else np.inf  # a trace shows every point
            near = places_within(tree.columns, start, own, limit) & unsigned((1 << min(stop - start, PLACES)) - 1)
            while near:
                pos = start + lowest_set_bit(near)
                near &= near - unsigned(1)
                distance = distance_between(metric, queries, query, points, pos)
                kept = distance <= radius and heap_push(heaps, query, distance, tree.rows[unsigned(pos)])
                radius = heaps.radii[unsigned(query)]
                count = _record(steps, count, REACH_LEAF, pos, distance, radius, kept)
            start = min(start + PLACES, stop)
        while height and start == stop:
            height -= 1
            node, crossed, start, stop = stack[height, 0], stack[height, 1] + 1, stack[height, 2], stack[height, 3]
            axis = unsigned(tree.axes[unsigned(node)])
            gap = abs(own[axis] - points[unsigned(node), axis])
            if gap > radius and steps is None:  # the node's own point lies on its plane
                start = stop
                continue
            distance = distance_between(metric, queries, query, points, node)
            kept = distance <= radius and heap_push(heaps, query, distance, tree.rows[node])
            radius = heaps.radii[unsigned(query)]
            count = _record(steps, count, BACKTRACK, node, distance, radius, kept)
            if start == stop:
                continue
            if tree.all_equal[node]:
                gap = distance
            elif gap <= radius and tree.leaf_size > 1:
                # The textbook tests the distance to the plane. That to the cell beyond it prunes more.
                for other in range(len(own)):
                    corners[crossed, other] = corners[crossed - 1, other]
                corners[crossed, axis] = points[node, axis]
                gap = distance_between(metric, queries, query, corners, crossed)
            crosses = gap < radius or would_push(heaps, query, gap, tree.min_row[(start + stop) >> 1])
            count = _record(steps, count, CROSS if crosses else PRUNE, node, gap, radius, False)
            if not crosses:
                start = stop
    sort_heap(heaps, query)
    return count


@inline
def _record(steps: Floats | None, count: int, action: int, pos: int, distance: float, radius: float, kept: bool) -> int:
    if steps is not None:
        step = steps[count]
        step[0], step[1], step[2], step[3], step[4] = action, pos, distance, radius, kept
    return count + 1
