"""An LRU cache of rows of the kernel (Gram) matrix, computed on demand in single precision."""

import math
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Singles
from haogua.algorithms.runtime.jit import inner, strict
from haogua.algorithms.runtime.panels import LANES, as_panels, sum_products, sum_squared_gaps
from haogua.algorithms.svm.kernels import POLYNOMIAL, RBF, SIGMOID, Kernel

# Below e^-80 single precision has only denormal numbers, which are slow.
_LARGEST_EXPONENT = np.float32(80)
# Adding this leaves a float32's nearest integer in its lowest bits.
_ROUNDER = np.float32(1.5 * 2**23)
# ln 2 in two parts, the first so short that its products with whole numbers are exact.
_LN_2_HEAD, _LN_2_TAIL = np.float32(355 / 512), np.float32(math.log(2) - 355 / 512)
_EXP_SERIES = tuple(np.float32((-1) ** power / math.factorial(power)) for power in range(7, -1, -1))


class KernelCache(NamedTuple):
    function: Kernel
    points: Singles
    """The training points, multiplied by √γ."""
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


def new_cache(function: Kernel, points: Floats, memory: Singles) -> KernelCache:
    rounded = np.ascontiguousarray(points * math.sqrt(function.gamma), np.float32)
    panels = as_panels(rounded)
    squares = np.square(rounded).sum(axis=1)
    diagonal = np.ones_like(squares) if function.code == RBF else (squares + function.offset) ** function.degree
    if function.code == SIGMOID:
        diagonal = np.tanh(diagonal)
    length = len(panels) * LANES
    n_slots = min(len(points), len(memory) // length)
    rows = memory[: n_slots * length].reshape(n_slots, length)
    return KernelCache(function, rounded, panels, diagonal, rows, np.full(len(points), -1), *np.full((2, n_slots), -1))


def full_cache(function: Kernel, gram: Floats, positions: Integers) -> KernelCache:
    """A cache that already holds every row of a given kernel matrix, for the points at these positions in it.

    The matrix is centred, which changes no step and keeps more of its digits in single precision.
    """
    means, slots = gram.mean(axis=0)[positions], np.arange(len(positions))
    rows, effects = np.empty((len(positions),) * 2, np.float32), means - means.mean() / 2
    for slot, position in enumerate(positions):
        rows[slot] = gram[position, positions] - effects - effects[slot]
    points = np.zeros((len(positions), 1), np.float32)
    return KernelCache(function, points, as_panels(points), rows.diagonal().copy(), rows, slots, slots, slots.copy())


@inner
def slot_of_row(cache: KernelCache, point: int, now: int) -> int:
    """The slot of the point's kernel row, which is computed on a miss. `now` must grow from call to call."""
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
            row[place] = exp_negative(min(row[place], _LARGEST_EXPONENT))
    elif function.code == POLYNOMIAL:
        for place in range(len(row)):
            row[place] = (row[place] + function.offset) ** function.degree
    elif function.code == SIGMOID:
        for place in range(len(row)):
            row[place] = math.tanh(row[place] + function.offset)


@strict
def exp_negative(x: np.float32) -> np.float32:
    """e^−x for x in [0, 80], as 2^−k · e^−r with a small r. Single precision doubles the SIMD lanes."""
    rounded = x * np.float32(1 / math.log(2)) + _ROUNDER
    halvings = rounded - _ROUNDER
    rest = x - halvings * _LN_2_HEAD - halvings * _LN_2_TAIL
    total = np.float32(0)
    for coefficient in _EXP_SERIES:
        total = total * rest + coefficient
    return total * np.int32((127 - np.float32(rounded).view(np.int32)) << 23).view(np.float32)
