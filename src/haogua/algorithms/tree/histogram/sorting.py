"""Sort inside a kernel. Numba's own sort allocates, and takes seconds to compile."""

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.runtime.jit import inline, inner, unsigned

_RUN = 48


@inner
def sort_distinct(keys: Integers, count: int, ordered: Integers) -> None:
    """Sort `count` distinct integers into `ordered` without branching on their values. `keys` is overwritten.

    This is a merge sort of short runs. In a run, a key's rank is the number of smaller keys, which vectorises.
    """
    for start in range(0, count, _RUN):
        run = keys[start : min(start + _RUN, count)]
        for place in range(len(run)):
            key, rank = run[place], 0
            for other in range(len(run)):
                rank += run[other] < key
            ordered[unsigned(start + rank)] = key
    width = _RUN
    while width < count:
        for place in range(count):
            keys[place] = ordered[place]
        for start in range(0, count - width, 2 * width):
            _merge(keys, start, start + width, min(start + 2 * width, count), ordered)
        width *= 2


@inline
def _merge(keys: Integers, start: int, middle: int, stop: int, merged: Integers) -> None:
    left, right = start, middle
    while left < middle and right < stop:
        one, other = keys[unsigned(left)], keys[unsigned(right)]
        merged[unsigned(left + right - middle)] = min(one, other)
        left += one < other
        right += one >= other
    for place in range(left, middle):  # what is left of the right run is already in its place
        merged[unsigned(place + stop - middle)] = keys[unsigned(place)]


@inner
def sort_by_key(order: Integers, count: int, keys: Floats) -> None:
    """Shell sort of `order[:count]` by their keys."""
    gap = count
    while gap > 1:
        gap = max(1, gap * 5 // 16)
        for position in range(gap, count):
            item, place = order[unsigned(position)], position
            key = keys[unsigned(item)]
            while place >= gap and keys[unsigned(order[unsigned(place - gap)])] > key:
                order[unsigned(place)] = order[unsigned(place - gap)]
                place -= gap
            order[unsigned(place)] = item
