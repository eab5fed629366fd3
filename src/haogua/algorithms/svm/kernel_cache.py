"""Rows of the kernel matrix in single precision, computed on demand. The least recently used row makes room."""

import math
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Singles
from haogua.algorithms.runtime.jit import inner, strict
from haogua.algorithms.runtime.panels import LANES, as_panels, sum_products, sum_squared_gaps
from haogua.algorithms.svm.kernels import POLYNOMIAL, RBF, Kernel

# Below e^-80 single precision has only denormal numbers, which are slow.
_LARGEST_EXPONENT = np.float32(80)
# Adding this leaves a float32's nearest integer in its lowest bits.
_ROUNDER = np.float32(1.5 * 2**23)
# ln 2 in two parts, the first so short that its products with whole numbers are exact.
_LN_2_HEAD, _LN_2_TAIL = np.float32(355 / 512), np.float32(math.log(2) - 355 / 512)
_DECAY_SERIES = tuple(np.float32((-1) ** power / math.factorial(power)) for power in range(7, -1, -1))


class Cache(NamedTuple):
    function: Kernel
    points: Singles
    """Multiplied by √γ."""
    panels: Singles
    diagonal: Singles
    rows: Singles
    slot_of_point: Integers
    point_in_slot: Integers
    last_used: Integers


def new_memory(n_points: int, megabytes: float) -> Singles:
    """Room for at least the two rows that a step needs, and at most the whole matrix."""
    length = n_points + LANES
    return np.empty(int(min(max(megabytes * 2**20 / 4, 2 * length), n_points * length)), np.float32)


def new_cache(function: Kernel, points: Floats, memory: Singles) -> Cache:
    rounded = np.ascontiguousarray(points * math.sqrt(function.gamma), np.float32)
    panels = as_panels(rounded)
    squares = np.square(rounded).sum(axis=1)
    diagonal = np.ones_like(squares) if function.code == RBF else (squares + function.offset) ** function.degree
    length = len(panels) * LANES
    n_slots = min(len(points), len(memory) // length)
    rows, nowhere = memory[: n_slots * length].reshape(n_slots, length), np.full(len(points), -1)
    return Cache(function, rounded, panels, diagonal, rows, nowhere, nowhere[:n_slots].copy(), nowhere[:n_slots].copy())


@inner
def slot_of_row(cache: Cache, point: int, now: int) -> int:
    """Where the point's row is, after computing it if need be. `now` must grow from call to call."""
    slot: int = cache.slot_of_point[point]
    if slot < 0:
        slot, oldest = 0, now
        for other in range(len(cache.last_used)):
            if cache.last_used[other] < oldest:
                slot, oldest = other, cache.last_used[other]
                if oldest < 0:
                    break
        if cache.point_in_slot[slot] >= 0:
            cache.slot_of_point[cache.point_in_slot[slot]] = -1
        cache.slot_of_point[point], cache.point_in_slot[slot] = slot, point
        _compute(cache.function, cache.panels, cache.points[point], cache.rows[slot])
    cache.last_used[slot] = now
    return slot


@inner
def _compute(function: Kernel, panels: Singles, point: Singles, row: Singles) -> None:
    for number in range(len(panels)):
        if function.code == RBF:
            sum_squared_gaps(panels[number], point, row[number * LANES :])
        else:
            sum_products(panels[number], point, row[number * LANES :])
    if function.code == RBF:
        for place in range(len(row)):
            row[place] = decay(min(row[place], _LARGEST_EXPONENT))
    elif function.code == POLYNOMIAL:
        for place in range(len(row)):
            row[place] = (row[place] + function.offset) ** function.degree


@strict
def decay(x: np.float32) -> np.float32:
    """e^−x for x in [0, 80], as 2^−k · e^−r with a small r. In single precision a vector holds twice as many."""
    rounded = x * np.float32(1 / math.log(2)) + _ROUNDER
    halvings = rounded - _ROUNDER
    rest = x - halvings * _LN_2_HEAD - halvings * _LN_2_TAIL
    total = np.float32(0)
    for coefficient in _DECAY_SERIES:
        total = total * rest + coefficient
    return total * np.int32((127 - np.float32(rounded).view(np.int32)) << 23).view(np.float32)
