"""An LRU cache of rows of the kernel (Gram) matrix, computed on demand in single precision."""

import math
from typing import NamedTuple

import numpy as np

from haogua.algorithms.arrays import Floats, Integers, Singles
from haogua.algorithms.runtime import thread_team
from haogua.algorithms.runtime.jit import inner, strict
from haogua.algorithms.runtime.panels import LANES, as_panels, sum_products, sum_squared_gaps
from haogua.algorithms.svm.kernels import POLYNOMIAL, RBF, SIGMOID, Kernel

# Several microseconds of work, against a fraction of one to hand it over.
_MIN_CELLS_PER_THREAD = 50_000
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


class Team(NamedTuple):
    """The threads that compute a missing row together. Each keeps its share of the points in its own core's cache."""

    size: int
    flags: Integers
    job: Integers
    """The phase, and the point and slot of its row."""


def new_team(cache: KernelCache, n_threads: int) -> Team:
    size = max(1, min(n_threads, cache.panels.size // _MIN_CELLS_PER_THREAD))
    return Team(size, thread_team.new_flags(size), np.zeros(3, np.int64))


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
def slot_of_row(cache: KernelCache, team: Team, point: int, now: int) -> int:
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
        phase = team.job[0] + 1
        team.job[0], team.job[1], team.job[2] = phase, point, slot
        thread_team.start_phase(team.flags, phase)
        for task in range(team.size):
            _try_task(cache, team, task, phase)
        for task in range(team.size):
            thread_team.await_task(team.flags, task, phase)
    cache.last_used[slot] = now
    return slot


@inner
def release_row(cache: KernelCache, point: int) -> None:
    """Let the next miss take this row's slot. Memory in use is far quicker to write to than memory never touched."""
    cache.last_used[cache.slot_of_point[point]] = -1


@inner
def assist(cache: KernelCache, team: Team, thread: int) -> None:
    """Compute this thread's share of each missing row, until the team is stopped."""
    phase = thread_team.await_phase(team.flags, 0)
    while phase != thread_team.STOPPED:
        _try_task(cache, team, thread, phase)
        phase = thread_team.await_phase(team.flags, phase)


@inner
def _try_task(cache: KernelCache, team: Team, task: int, phase: int) -> None:
    if thread_team.claim(team.flags, task, phase):
        start, stop = len(cache.panels) * task // team.size, len(cache.panels) * (task + 1) // team.size
        point, row = cache.points[team.job[1]], cache.rows[team.job[2]]
        _compute(cache.function, cache.panels[start:stop], point, row[start * LANES : stop * LANES], phase & 1)
        thread_team.finish(team.flags, task, phase)


@inner
def _compute(function: Kernel, panels: Singles, point: Singles, row: Singles, is_backwards: int) -> None:
    """Going to and fro, a pass starts with the panels that the last one left in the core's cache."""
    for step in range(len(panels)):
        number = len(panels) - 1 - step if is_backwards else step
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
