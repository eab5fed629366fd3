"""Sequential minimal optimisation (Platt, 1998), with the second-order choice of pairs of Fan, Chen and Lin (2005).

A step raises one β and lowers another by as much. It is over when no β that can rise is steeper, by more than the
tolerance, than one that can fall: those are the KKT conditions.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Flags, Floats, Singles
from haogua.algorithms.runtime.intrinsics import bits_of_float
from haogua.algorithms.runtime.jit import inline, inner, kernel
from haogua.algorithms.svm.dual import Problem, Settings, Solution
from haogua.algorithms.svm.kernel_cache import Cache, new_cache, new_memory, slot_of_row
from haogua.algorithms.svm.kernels import POLYNOMIAL, expand

_CAN_RISE, _CAN_FALL = 1, 2
_LEAST_CURVATURE = 1e-12
# A step that falls short of a bound only by rounding error reaches it.
_ROUNDING = 1 + 1e-10
_MOST_STEPS_A_ROUND, _CELLS_A_ROUND = 1000, 2e9
# Setting variables aside empties the cache, so it waits until many can go.
_SHARE_WORTH_SHRINKING, _FEWEST_WORTH_SHRINKING = 0.3, 128
_MOST_FRUITLESS_CHECKS = 20
_NOBODY = np.int32(-(2**31))


class _Active(NamedTuple):
    betas: Floats
    slopes: Floats
    lowest: Floats
    highest: Floats
    freedom: NDArray[np.uint8]
    keys: NDArray[np.int32]
    """Room to rank the variables in."""


def solve_by_smo(problem: Problem, params: Settings, on_round: Callable[[int], None]) -> Solution:
    """Raises OverflowError if the kernel's values are beyond single precision."""
    function = params.function
    # The other kernels give the same model wherever the origin is, and lose fewest digits near it.
    points = problem.points if function.code == POLYNOMIAL else problem.points - problem.points.mean(axis=0)
    betas, slopes = np.zeros(len(points)), problem.targets.copy()
    memory = new_memory(len(points), params.cache_megabytes)
    n_steps, least_violation, fruitless = 0, np.inf, 0
    while True:
        everyone = _active(betas.copy(), slopes.copy(), problem.lowest, problem.highest)
        violation = np.subtract(*_extremes(everyone))
        fruitless, least_violation = fruitless + (violation >= least_violation), min(violation, least_violation)
        if violation <= params.tolerance or n_steps >= params.most_steps or fruitless > _MOST_FRUITLESS_CHECKS:
            squared_norm = max(0.0, float((betas * (problem.targets - slopes)).sum()))
            return Solution(betas, slopes, squared_norm, n_steps, bool(violation <= params.tolerance))
        reached, n_steps = _climb_and_shrink(everyone, points, params, memory, n_steps, on_round)
        # Bring every slope up to date in double precision, those that were set aside included.
        moved = np.flatnonzero(reached != betas)
        slopes -= expand(function, points[moved], (reached - betas)[moved, None], points, params.n_threads)[:, 0]
        betas = reached


def _climb_and_shrink(
    active: _Active, points: Floats, params: Settings, memory: Singles, n_steps: int, on_round: Callable[[int], None]
) -> tuple[Floats, int]:
    """Optimise, setting aside the variables that are stuck at a bound, until the rest are optimal."""
    betas, places, cache = active.betas.copy(), np.arange(len(points)), None
    while n_steps < params.most_steps:
        stuck = _stuck(active)
        if params.shrinking and stuck.sum() >= max(_SHARE_WORTH_SHRINKING * len(places), _FEWEST_WORTH_SHRINKING):
            active, places, cache = _Active._make(array[~stuck] for array in active), places[~stuck], None
        with np.errstate(over="ignore"):
            cache = cache or new_cache(params.function, points[places], memory)
        allowed = int(min(_MOST_STEPS_A_ROUND, 1 + _CELLS_A_ROUND / cache.points.size, params.most_steps - n_steps))
        # Well past the tolerance, so that the check in double precision seldom disagrees.
        taken = _climb(active, cache, params.tolerance / 2, n_steps, allowed)
        if not (np.isfinite(cache.diagonal).all() and np.isfinite(active.slopes).all()):
            raise OverflowError
        betas[places], n_steps = active.betas, n_steps + taken
        on_round(n_steps)
        if taken < allowed or np.subtract(*_extremes(active)) <= 0:
            break
    return betas, n_steps


def _active(betas: Floats, slopes: Floats, lowest: Floats, highest: Floats) -> _Active:
    freedom = _CAN_RISE * (betas < highest) + _CAN_FALL * (betas > lowest)
    return _Active(betas, slopes, lowest, highest, freedom.astype(np.uint8), np.empty(len(betas), np.int32))


def _extremes(active: _Active) -> tuple[float, float]:
    """The steepest slope among the variables that can rise, and the least among those that can fall."""
    return (
        np.where(active.freedom & _CAN_RISE, active.slopes, -np.inf).max(),
        np.where(active.freedom & _CAN_FALL, active.slopes, np.inf).min(),
    )


def _stuck(active: _Active) -> Flags:
    steepest, least = _extremes(active)
    stuck: Flags = np.where(active.freedom == _CAN_RISE, active.slopes < least, active.slopes > steepest)
    return stuck


@kernel
def _climb(active: _Active, cache: Cache, tolerance: float, first_step: int, n_steps: int) -> int:
    """Take up to `n_steps`, and return how many it took."""
    betas, slopes = active.betas, active.slopes
    rising = max(0, _steepest_riser(active, 0.0))
    rising = _steepest_riser(active, slopes[rising])
    for step in range(n_steps):
        if rising < 0:
            return step
        now = 2 * (first_step + step)
        up = cache.rows[slot_of_row(cache, rising, now)]
        falling = _best_partner(active, cache.diagonal, up, rising, tolerance)
        if falling < 0:
            return step
        down = cache.rows[slot_of_row(cache, falling, now + 1)]

        room_above, room_below = active.highest[rising] - betas[rising], betas[falling] - active.lowest[falling]
        curvature = max(np.float64(up[rising]) + down[falling] - 2.0 * up[falling], _LEAST_CURVATURE)
        change = min((slopes[rising] - slopes[falling]) / curvature, room_above, room_below)
        _set(active, rising, active.highest[rising] if room_above <= change * _ROUNDING else betas[rising] + change)
        _set(active, falling, active.lowest[falling] if room_below <= change * _ROUNDING else betas[falling] - change)
        for other in range(len(slopes)):
            slopes[other] -= change * (np.float64(up[other]) - down[other])
        rising = _steepest_riser(active, slopes[rising])
    return n_steps


@inline
def _set(active: _Active, place: int, beta: float) -> None:
    active.betas[place] = beta
    active.freedom[place] = _CAN_RISE * (beta < active.highest[place]) + _CAN_FALL * (beta > active.lowest[place])


@inner
def _steepest_riser(active: _Active, near: float) -> int:
    """Slopes are compared by how far they are from `near`, since a key keeps only six digits."""
    slopes, freedom, keys = active.slopes, active.freedom, active.keys
    for place in range(len(slopes)):
        key = _key(slopes[place] - near)
        keys[place] = key if freedom[place] & _CAN_RISE else _NOBODY
    best = _last_of_highest(keys)
    return -1 if keys[best] == _NOBODY else best


@inner
def _best_partner(active: _Active, diagonal: Singles, row: Singles, rising: int, tolerance: float) -> int:
    """The variable whose fall would gain most, gap² / curvature, or -1 if no gap is above the tolerance."""
    top, own, keys, violations = active.slopes[rising], diagonal[rising], active.keys, 0
    for place in range(len(active.slopes)):
        gap = top - active.slopes[place]
        gap = gap if active.freedom[place] & _CAN_FALL else 0.0
        curvature = max(np.float64(own + diagonal[place] - row[place] - row[place]), _LEAST_CURVATURE)
        keys[place] = _key(gap * abs(gap) / curvature)
        violations += gap > tolerance
    return _last_of_highest(keys) if violations else -1


@inline
def _key(number: float) -> np.int32:
    """The number's leading 32 bits, as an integer in the same order."""
    bits = np.int32(bits_of_float(number) >> 32)
    return np.int32(bits ^ 0x7FFF_FFFF if bits < 0 else bits)


@inner
def _last_of_highest(keys: NDArray[np.int32]) -> int:
    """Two maxima of 32-bit integers, which take one instruction for a whole vector. An argmax doesn't vectorise."""
    highest, last = _NOBODY, np.int32(0)
    for place in range(len(keys)):
        highest = max(highest, keys[place])
    for place in range(len(keys)):
        last = max(last, np.int32(place if keys[place] == highest else 0))
    return int(last)
