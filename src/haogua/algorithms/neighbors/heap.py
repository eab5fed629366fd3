"""The nearest rows found so far for each query: a heap with the farthest on top. Of two ties, the earlier row wins."""

from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.runtime.jit import inline, inner

NOBODY = np.iinfo(np.int64).max


class Shortlists(NamedTuple):
    """Query q has the places `starts[q]:starts[q + 1]`. A query without places only counts the rows in its reach."""

    starts: Integers
    distances: Floats
    rows: Integers
    reaches: Floats
    """How far away a row may be and still get in."""
    counts: Integers


def new_shortlists(places: Integers, radius: float | Floats) -> Shortlists:
    starts, reaches = np.r_[0, np.cumsum(places)], np.full(len(places), radius, np.float64)
    return Shortlists(starts, np.repeat(reaches, places), np.full(starts[-1], NOBODY), reaches, np.zeros_like(places))


@inline
def would_take(lists: Shortlists, query: int, distance: float, row: int) -> bool:
    if distance != lists.reaches[query]:
        return bool(distance < lists.reaches[query])
    top = lists.starts[query]
    return bool(top == lists.starts[query + 1] or row < lists.rows[top])


@inline
def offer(lists: Shortlists, query: int, distance: float, row: int) -> bool:
    """Put the row in place of the farthest one if it is nearer, and say whether it was."""
    if not would_take(lists, query, distance, row):
        return False
    top, stop = lists.starts[query], lists.starts[query + 1]
    if top == stop:
        lists.counts[query] += 1
    else:
        _replace_top(lists.distances[top:stop], lists.rows[top:stop], distance, row)
        lists.reaches[query] = lists.distances[top]
    return True


@inner
def put_in_order(lists: Shortlists, query: int) -> None:
    """Turn a finished heap into a list, nearest first."""
    top = lists.starts[query]
    for last in range(lists.starts[query + 1] - 1, top, -1):
        distance, row = lists.distances[last], lists.rows[last]
        lists.distances[last], lists.rows[last] = lists.distances[top], lists.rows[top]
        _replace_top(lists.distances[top:last], lists.rows[top:last], distance, row)


@inner
def _replace_top(distances: Floats, rows: Integers, distance: float, row: int) -> None:
    place = 0
    while 2 * place + 1 < len(rows):
        child = 2 * place + 1
        if child + 1 < len(rows):
            child += _is_farther(distances[child + 1], rows[child + 1], distances[child], rows[child])
        if not _is_farther(distances[child], rows[child], distance, row):
            break
        distances[place], rows[place] = distances[child], rows[child]
        place = child
    distances[place], rows[place] = distance, row


@inline
def _is_farther(distance: float, row: int, other_distance: float, other_row: int) -> bool:
    return (distance > other_distance) | ((distance == other_distance) & (row > other_row))
