"""Searching a kd-tree for many queries, in groups that fall in the same small subtree.

In few dimensions a group's queries have much the same points near them. One walk of the tree gathers all within a
radius of the group's bounding box, and each query then scans that short list by SIMD. The radius is a guess from the
queries before. One that finds fewer than k points within it is searched alone, so no result depends on the guess.
"""

import math
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.neighbors.heap import Heaps, heap_push, sort_heap
from haogua.algorithms.neighbors.kd_tree import FlatKDTree, Path, new_path, search_one, squared_limit
from haogua.algorithms.neighbors.metrics import Metric, distance_between
from haogua.algorithms.runtime.intrinsics import N_COMPARED, count_below, lowest_set_bit, prefetch
from haogua.algorithms.runtime.jit import inline, inner, kernel, unsigned
from haogua.algorithms.runtime.panels import PLACES, places_near_box, places_within
from haogua.algorithms.runtime.threads import blocks, run_all, threads_for

# Smaller subtrees share a walk among too few queries, and larger ones lengthen the list that each query scans.
_POINTS_PER_GROUP = 128
_QUERIES_PER_TASK, _QUERIES_AT_ONCE, _STEPS_TO_LOCATE = 8192, 64, 40
# Beyond these, gathering costs more than it saves.
_MIN_QUERIES, _MAX_FEATURES, _MAX_K, _MAX_GATHERED = 3, 5, 64, 3000
_MAX_RANKED = 128
# The guessed ball holds k points and this many standard deviations more.
_MARGIN = 3.5
_LEARNING_RATE = 0.125


class Groups(NamedTuple):
    order: Integers
    """The queries, group by group. Consecutive searches then share cached memory too."""
    subtrees: Integers
    """For each of those, the first position of its subtree."""


class _Scratch(NamedTuple):
    path: Path
    box: Floats
    """The group's lowest and highest corner."""
    columns: Floats
    """The gathered points, transposed."""
    rows: Integers
    near: Integers
    """The places among them of those near one query."""
    distances: Floats
    by_rank: Integers


def group_queries(tree: FlatKDTree, queries: Floats, n_threads: int) -> Groups:
    starts, stops = np.empty((2, len(queries)), np.int64)
    run_all(
        lambda own: _locate(tree, queries, starts, stops, own.start, own.stop),
        blocks(len(queries), _QUERIES_PER_TASK),
        threads_for(_STEPS_TO_LOCATE * len(queries), n_threads),
    )
    # Sorting plain integers is several times quicker than `argsort`.
    shift = len(queries).bit_length()
    keys = np.sort(starts << shift | np.arange(len(queries)))
    return Groups(keys & (1 << shift) - 1, keys >> shift)


def search_groups(
    tree: FlatKDTree, metric: Metric, queries: Floats, heaps: Heaps, groups: Groups, block: slice
) -> None:
    n_features, room = len(tree.columns), _MAX_GATHERED + 2 * PLACES
    rows, near, by_rank = np.empty((3, room), np.int64)
    columns = np.zeros((min(n_features, _MAX_FEATURES), room))
    scratch = _Scratch(new_path(tree), np.empty((2, n_features)), columns, rows, near, np.empty(room), by_rank)
    _search(tree, metric, queries, heaps, groups.order[block], groups.subtrees[block], scratch)


@kernel
def _locate(tree: FlatKDTree, queries: Floats, starts: Integers, stops: Integers, first: int, last: int) -> None:
    """Several queries descend a level at a time, so that their cache misses overlap."""
    for begin in range(first, last, _QUERIES_AT_ONCE):
        end, size = min(begin + _QUERIES_AT_ONCE, last), len(tree.rows)
        for query in range(begin, end):
            starts[query], stops[query] = 0, size
        while size > max(tree.leaf_size, _POINTS_PER_GROUP):
            for query in range(unsigned(begin), unsigned(end)):
                start, stop = starts[query], stops[query]
                node = (start + stop) >> 1
                axis = unsigned(tree.axes[unsigned(node)])
                is_right = queries[query, axis] > tree.columns[axis, unsigned(node)]
                starts[query], stops[query] = start + is_right * (node + 1 - start), node + is_right * (stop - node)
            size >>= 1


@kernel
def _search(
    tree: FlatKDTree, metric: Metric, queries: Floats, heaps: Heaps, order: Integers, subtrees: Integers, own: _Scratch
) -> None:
    n_features, usual_radius, stop = queries.shape[1], np.inf, 0
    while stop < len(order):
        start = stop
        while stop < len(order) and subtrees[stop] == subtrees[start]:
            stop += 1
        first = order[start]
        k, guess, n_gathered = heaps.starts[first + 1] - heaps.starts[first], np.inf, 0
        if stop - start >= _MIN_QUERIES and n_features <= _MAX_FEATURES and 0 < k <= _MAX_K and usual_radius < np.inf:
            guess = usual_radius * (1 + _MARGIN / math.sqrt(k)) ** (1 / n_features)
            n_gathered = _gather(tree, metric, queries, order[start:stop], guess, own)
        for turn in range(start, stop):
            query = order[turn]
            _prefetch_next(queries, heaps, order, turn)
            is_unbounded = heaps.radii[query] == np.inf
            if not (n_gathered and is_unbounded and _pick(metric, queries, query, heaps, guess, own, n_gathered)):
                search_one(tree, metric, queries, query, heaps, own.path, None)
            if is_unbounded:
                radius = heaps.radii[query]
                usual_radius = (
                    usual_radius + (radius - usual_radius) * _LEARNING_RATE if usual_radius < np.inf else radius
                )


@inner
def _gather(tree: FlatKDTree, metric: Metric, queries: Floats, group: Integers, radius: float, own: _Scratch) -> int:
    """Copy the points within `radius` of the group's box, and return how many. It gives up with 0 if there are many."""
    low, high, stack = own.box[0], own.box[1], own.path.stack
    for axis in range(len(low)):
        low[axis], high[axis] = np.inf, -np.inf
        for query in group:
            low[axis], high[axis] = min(low[axis], queries[query, axis]), max(high[axis], queries[query, axis])
    limit, count, height = squared_limit(metric, len(low), radius), 0, 1
    stack[0, 0], stack[0, 1] = 0, len(tree.rows)
    while height:
        height -= 1
        start, stop = stack[unsigned(height), 0], stack[unsigned(height), 1]
        while stop - start > max(tree.leaf_size, PLACES):
            node = (start + stop) >> 1
            axis = unsigned(tree.axes[unsigned(node)])
            plane = tree.columns[axis, unsigned(node)]
            if low[axis] - plane > radius:
                start = node + 1
            elif plane - high[axis] > radius:
                stop = node
            elif count >= _MAX_GATHERED:
                return 0
            else:
                _copy(tree, node, own, count)
                stack[unsigned(height), 0], stack[unsigned(height), 1] = node + 1, stop
                stop, count, height = node, count + 1, height + 1
        for first in range(start, stop, PLACES):
            if count >= _MAX_GATHERED:
                return 0
            near = places_near_box(tree.columns, first, low, high, limit) & _first_places(stop - first)
            while near:
                _copy(tree, first + lowest_set_bit(near), own, count)
                near &= near - unsigned(1)
                count += 1
    return count


@inline
def _copy(tree: FlatKDTree, pos: int, own: _Scratch, place: int) -> None:
    own.rows[unsigned(place)] = tree.rows[unsigned(pos)]
    for axis in range(len(tree.columns)):
        own.columns[axis, unsigned(place)] = tree.columns[axis, unsigned(pos)]


@inline
def _first_places(count: int) -> int:
    return unsigned((1 << min(count, PLACES)) - 1)


@inline
def _pick(metric: Metric, queries: Floats, query: int, heaps: Heaps, radius: float, own: _Scratch, size: int) -> bool:
    """Give the query its sorted neighbours from among the gathered points, if enough of those lie within `radius`."""
    limit, count = squared_limit(metric, queries.shape[1], radius), 0
    for first in range(0, size, PLACES):
        near = places_within(own.columns, first, queries[query], limit) & _first_places(size - first)
        while near:
            own.near[unsigned(count)] = first + lowest_set_bit(near)
            near &= near - unsigned(1)
            count += 1
    n_within, points = 0, own.columns.T
    for place in range(count):
        own.distances[place] = distance = distance_between(metric, queries, query, points, own.near[place])
        n_within += distance <= radius
    top, k = heaps.starts[query], heaps.starts[query + 1] - heaps.starts[query]
    if not 0 < k <= n_within:
        return False
    if count <= _MAX_RANKED and _rank(own, count):
        for rank in range(k):
            place = unsigned(own.by_rank[rank])
            heaps.distances[unsigned(top + rank)] = own.distances[place]
            heaps.rows[unsigned(top + rank)] = own.rows[unsigned(own.near[place])]
        heaps.radii[query] = heaps.distances[top + k - 1]
    else:
        for place in range(count):
            heap_push(heaps, query, own.distances[place], own.rows[unsigned(own.near[place])])
        sort_heap(heaps, query)
    return True


@inline
def _rank(own: _Scratch, count: int) -> bool:
    """Sort the distances by counting the smaller ones, which takes no branches. It fails if any are tied."""
    for place in range(N_COMPARED):
        own.distances[unsigned(count + place)] = np.inf
    total = 0
    for place in range(count):
        rank = 0
        for first in range(0, count, N_COMPARED):
            rank += count_below(own.distances, first, own.distances[place])
        own.by_rank[unsigned(rank)] = place
        total += rank
    return total == count * (count - 1) // 2


@inline
def _prefetch_next(queries: Floats, heaps: Heaps, order: Integers, turn: int) -> None:
    """Prefetch the next queries' data. They are visited in tree order, so each would start with a cache miss."""
    if turn + 2 < len(order):
        following, later = order[turn + 1], order[turn + 2]
        prefetch(heaps.starts, later)
        prefetch(heaps.radii, later)
        prefetch(queries, later * queries.shape[1])
        for pos in heaps.starts[following], heaps.starts[following + 1] - 1:
            prefetch(heaps.distances, pos)
            prefetch(heaps.rows, pos)
