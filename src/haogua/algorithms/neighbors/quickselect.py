"""Floyd-Rivest selection, to find a kd-tree's medians. Equal keys are ordered by row index, so there are no ties."""

import math

from haogua.algorithms.arrays import Floats, Integers
from haogua.algorithms.data.sampling import random_fraction
from haogua.algorithms.runtime.jit import inline, inner, unsigned

_MIN_TO_SAMPLE = 100


@inner
def select(keys: Floats, rows: Integers, wanted: int) -> None:
    """Partition about the key of rank `wanted`. Sampled pivots (Floyd and Rivest, 1975) halve quickselect's work."""
    start, stop = 0, len(keys)
    while stop - start > _MIN_TO_SAMPLE:
        size = stop - start
        n_drawn, share = int(math.sqrt(size)), (wanted - start) / size
        for pos in range(start, start + n_drawn):
            _swap(keys, rows, pos, pos + int(random_fraction(pos, stop) * (stop - pos)))
        pivot = start + int(n_drawn * share + (0.5 - share) * math.sqrt(n_drawn))
        _quickselect(keys, rows, start, start + n_drawn, pivot)
        start, stop = _narrow(keys, rows, start, stop, pivot, wanted)
    _quickselect(keys, rows, start, stop, wanted)


@inner
def _quickselect(keys: Floats, rows: Integers, start: int, stop: int, wanted: int) -> None:
    while stop - start > 1:
        pivot = start + int(random_fraction(start, stop) * (stop - start))
        start, stop = _narrow(keys, rows, start, stop, pivot, wanted)


@inner
def _narrow(keys: Floats, rows: Integers, start: int, stop: int, pivot: int, wanted: int) -> tuple[int, int]:
    """Partition about a pivot without branches, and return the side that holds rank `wanted`, if either does."""
    last, boundary = stop - 1, start
    _swap(keys, rows, pivot, last)
    pivot_key, pivot_row = keys[unsigned(last)], rows[unsigned(last)]
    for pos in range(start, last):
        key, row = keys[unsigned(pos)], rows[unsigned(pos)]
        _swap(keys, rows, pos, boundary)
        boundary += (key < pivot_key) | ((key == pivot_key) & (row < pivot_row))
    _swap(keys, rows, boundary, last)
    return boundary + 1 if boundary <= wanted else start, boundary if boundary >= wanted else stop


@inline
def _swap(keys: Floats, rows: Integers, first: int, second: int) -> None:
    first, second = unsigned(first), unsigned(second)
    keys[first], keys[second] = keys[second], keys[first]
    rows[first], rows[second] = rows[second], rows[first]
