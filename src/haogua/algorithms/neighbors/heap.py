"""A bounded max-heap of each query's nearest rows so far. Ties go to the lower row index."""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.runtime.jit import inline, inner

NO_ROW = np.iinfo(np.int64).max


class Heaps(NamedTuple):
    """Query q's heap is `starts[q]:starts[q + 1]`. One of capacity 0 only counts the rows within its radius."""

    starts: Integers
    distances: Floats
    rows: Integers
    radii: Floats
    """Each query's current search radius: the largest distance at which a row can still enter its heap."""
    counts: Integers


def new_heaps(capacities: Integers, radius: float | Floats) -> Heaps:
    starts, radii = np.r_[0, np.cumsum(capacities)], np.full(len(capacities), radius, np.float64)
    distances = np.repeat(radii, capacities) if np.ndim(radius) else np.full(starts[-1], radius, np.float64)
    return Heaps(starts, distances, np.full(starts[-1], NO_ROW), radii, np.zeros_like(capacities))


@inline
def would_push(heaps: Heaps, query: int, distance: float, row: int) -> bool:
    if distance != heaps.radii[query]:
        return bool(distance < heaps.radii[query])
    top = heaps.starts[query]
    return bool(top == heaps.starts[query + 1] or row < heaps.rows[top])


@inline
def heap_push(heaps: Heaps, query: int, distance: float, row: int) -> bool:
    """Replace the farthest row if this one is nearer, and return whether it was."""
    if not would_push(heaps, query, distance, row):
        return False
    top, stop = heaps.starts[query], heaps.starts[query + 1]
    if top == stop:
        heaps.counts[query] += 1
    else:
        _sift_down(heaps.distances[top:stop], heaps.rows[top:stop], distance, row)
        heaps.radii[query] = heaps.distances[top]
    return True


@inner
def sort_heap(heaps: Heaps, query: int) -> None:
    """Heapsort a finished heap in place, nearest first."""
    top = heaps.starts[query]
    for last in range(heaps.starts[query + 1] - 1, top, -1):
        distance, row = heaps.distances[last], heaps.rows[last]
        heaps.distances[last], heaps.rows[last] = heaps.distances[top], heaps.rows[top]
        _sift_down(heaps.distances[top:last], heaps.rows[top:last], distance, row)


@inner
def _sift_down(distances: Floats, rows: Integers, distance: float, row: int) -> None:
    pos = 0
    while 2 * pos + 1 < len(rows):
        child = 2 * pos + 1
        if child + 1 < len(rows):
            child += _is_farther(distances[child + 1], rows[child + 1], distances[child], rows[child])
        if not _is_farther(distances[child], rows[child], distance, row):
            break
        distances[pos], rows[pos] = distances[child], rows[child]
        pos = child
    distances[pos], rows[pos] = distance, row


@inline
def _is_farther(distance: float, row: int, other_distance: float, other_row: int) -> bool:
    return (distance > other_distance) | ((distance == other_distance) & (row > other_row))
