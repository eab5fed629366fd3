"""Sequential minimal optimisation (SMO; Platt, 1998), with shrinking and second-order working set selection.

A step raises one β and lowers another by as much, choosing the pair as Fan, Chen and Lin (2005) do. The KKT conditions
hold when no β that can rise has a larger gradient, by more than the tolerance, than one that can fall.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from haogua.algorithms.arrays import Flags, Floats, Singles
from haogua.algorithms.runtime import thread_team
from haogua.algorithms.runtime.intrinsics import bits_of_float
from haogua.algorithms.runtime.jit import inline, inner, kernel
from haogua.algorithms.runtime.threads import run_team
from haogua.algorithms.svm.dual import DualProblem, DualSolution, SVMParams, centred
from haogua.algorithms.svm.kernel_cache import (
    KernelCache,
    Team,
    assist,
    full_cache,
    new_cache,
    new_memory,
    new_team,
    release_row,
    slot_of_row,
)
from haogua.algorithms.svm.kernels import LINEAR, RBF, kernel_sums

_CAN_RISE, _CAN_FALL = 1, 2
_MIN_CURVATURE = 1e-12
# A step that falls short of a bound only by rounding error reaches it.
_ROUNDING = 1 + 1e-10
_MAX_STEPS_PER_ROUND, _CELLS_PER_ROUND = 1000, 2e9
# Shrinking empties the kernel cache, so it waits until many variables can go.
_SHARE_WORTH_SHRINKING, _MIN_WORTH_SHRINKING = 0.3, 128
_MAX_STALLED_CHECKS = 20
_NO_KEY = np.int32(-(2**31))


class _Active(NamedTuple):
    betas: Floats
    gradients: Floats
    lower: Floats
    upper: Floats
    status: NDArray[np.uint8]
    keys: NDArray[np.int32]
    """Scratch space for ranking the variables."""


def solve_by_smo(problem: DualProblem, params: SVMParams, on_round: Callable[[int], None]) -> DualSolution:
    """Raises OverflowError if the kernel's values are beyond single precision."""
    function = params.function
    # These kernels give the same model wherever the origin is.
    points = centred(problem.points) if function.code in (LINEAR, RBF) else problem.points
    betas, gradients = np.zeros(len(points)), problem.targets.copy()
    memory = new_memory(len(points), params.cache_megabytes)
    n_steps, min_violation, n_stalled = 0, np.inf, 0
    while True:
        full_set = _active_set(betas.copy(), gradients.copy(), problem.lower, problem.upper)
        violation = np.subtract(*_extremes(full_set))
        n_stalled, min_violation = n_stalled + (violation >= min_violation), min(violation, min_violation)
        if violation <= params.tolerance or n_steps >= params.max_steps or n_stalled > _MAX_STALLED_CHECKS:
            squared_norm = max(0.0, float((betas * (problem.targets - gradients)).sum()))
            return DualSolution(betas, gradients, squared_norm, n_steps, bool(violation <= params.tolerance))
        reached, n_steps = _optimise_with_shrinking(full_set, points, params, memory, n_steps, on_round)
        # Reconstruct the whole gradient in double precision, that of the shrunk variables included.
        moved = np.flatnonzero(reached != betas)
        changes = (reached - betas)[moved, None]
        if params.gram is None:
            vectors, others = points[moved], np.flatnonzero(reached == betas)
            gradients[moved] -= kernel_sums(function, vectors, changes, vectors, params.n_threads)[:, 0]
            gradients[others] -= kernel_sums(function, vectors, changes, points[others], params.n_threads)[:, 0]
        else:
            positions = points[:, 0]
            by_position = np.bincount(positions[moved], changes[:, 0], len(params.gram))
            gradients -= np.einsum("rc,c->r", params.gram, by_position)[positions]
        betas = reached


def _optimise_with_shrinking(
    active: _Active,
    points: Floats,
    params: SVMParams,
    memory: Singles,
    n_steps: int,
    on_round: Callable[[int], None],
) -> tuple[Floats, int]:
    """Optimise, shrinking away the variables that are stuck at a bound, until the active set is optimal."""
    betas, places, cache = active.betas.copy(), np.arange(len(points)), None
    while n_steps < params.max_steps:
        stuck = _shrinkable(active)
        if params.shrinking and stuck.sum() >= max(_SHARE_WORTH_SHRINKING * len(places), _MIN_WORTH_SHRINKING):
            active, places, cache = _Active._make(array[~stuck] for array in active), places[~stuck], None
        with np.errstate(over="ignore"):
            cache = cache or _cache_for(points[places], params, memory)
        allowed = int(min(_MAX_STEPS_PER_ROUND, 1 + _CELLS_PER_ROUND / cache.points.size, params.max_steps - n_steps))
        # Well past the tolerance, so that the check in double precision seldom disagrees.
        taken = _run_round(active, cache, params.tolerance / 2, n_steps, allowed, params.n_threads)
        if not (np.isfinite(cache.diagonal).all() and np.isfinite(active.gradients).all()):
            raise OverflowError
        betas[places], n_steps = active.betas, n_steps + taken
        on_round(n_steps)
        if taken < allowed or np.subtract(*_extremes(active)) <= 0:
            break
    return betas, n_steps


def _cache_for(points: Any, params: SVMParams, memory: Singles) -> KernelCache:
    if params.gram is None:
        return new_cache(params.function, points, memory)
    return full_cache(params.function, params.gram, points[:, 0])


def _active_set(betas: Floats, gradients: Floats, lower: Floats, upper: Floats) -> _Active:
    status = _CAN_RISE * (betas < upper) + _CAN_FALL * (betas > lower)
    return _Active(betas, gradients, lower, upper, status.astype(np.uint8), np.empty(len(betas), np.int32))


def _extremes(active: _Active) -> tuple[float, float]:
    """The largest gradient among the variables that can rise, and the smallest among those that can fall."""
    return (
        np.where(active.status & _CAN_RISE, active.gradients, -np.inf).max(),
        np.where(active.status & _CAN_FALL, active.gradients, np.inf).min(),
    )


def _shrinkable(active: _Active) -> Flags:
    largest, smallest = _extremes(active)
    stuck: Flags = np.where(active.status == _CAN_RISE, active.gradients < smallest, active.gradients > largest)
    return stuck


def _run_round(
    active: _Active, cache: KernelCache, tolerance: float, first_step: int, n_steps: int, n_threads: int
) -> int:
    team = new_team(cache, n_threads)

    def work(thread: int) -> int:
        return _smo_steps(active, cache, team, thread, tolerance, first_step, n_steps)

    return run_team(work, team.size, lambda: thread_team.stop(team.flags))


@kernel
def _smo_steps(
    active: _Active, cache: KernelCache, team: Team, thread: int, tolerance: float, first_step: int, n_steps: int
) -> int:
    """Take up to `n_steps` SMO steps, and return how many it took. Threads other than 0 only compute kernel rows."""
    if thread:
        assist(cache, team, thread)
        return 0
    betas, gradients = active.betas, active.gradients
    rising = max(0, _select_first(active, 0.0))
    rising = _select_first(active, gradients[rising])
    for step in range(n_steps):
        if rising < 0:
            return step
        now = 2 * (first_step + step)
        up = cache.rows[slot_of_row(cache, team, rising, now)]
        falling = _select_second(active, cache.diagonal, up, rising, tolerance)
        if falling < 0:
            return step
        down = cache.rows[slot_of_row(cache, team, falling, now + 1)]

        room_above, room_below = active.upper[rising] - betas[rising], betas[falling] - active.lower[falling]
        curvature = max(np.float64(up[rising]) + down[falling] - 2.0 * up[falling], _MIN_CURVATURE)
        change = min((gradients[rising] - gradients[falling]) / curvature, room_above, room_below)
        _move(active, rising, active.upper[rising] if room_above <= change * _ROUNDING else betas[rising] + change)
        _move(active, falling, active.lower[falling] if room_below <= change * _ROUNDING else betas[falling] - change)
        for other in range(len(gradients)):
            gradients[other] -= change * (np.float64(up[other]) - down[other])
        # A variable that goes from bound to bound in one step seldom moves again.
        for place in rising, falling:
            if change * _ROUNDING >= active.upper[place] - active.lower[place]:
                release_row(cache, place)
        rising = _select_first(active, gradients[rising])
    return n_steps


@inline
def _move(active: _Active, place: int, beta: float) -> None:
    active.betas[place] = beta
    active.status[place] = _CAN_RISE * (beta < active.upper[place]) + _CAN_FALL * (beta > active.lower[place])


@inner
def _select_first(active: _Active, near: float) -> int:
    """The variable of largest gradient that can rise, or -1. Keys keep six digits, so `near` is subtracted first."""
    gradients, status, keys = active.gradients, active.status, active.keys
    for place in range(len(gradients)):
        key = _key(gradients[place] - near)
        keys[place] = key if status[place] & _CAN_RISE else _NO_KEY
    best = _last_argmax(keys)
    return -1 if keys[best] == _NO_KEY else best


@inner
def _select_second(active: _Active, diagonal: Singles, row: Singles, rising: int, tolerance: float) -> int:
    """The variable whose fall would gain most, gap² / curvature, or -1 if no gap is above the tolerance."""
    top, own, keys, violations = active.gradients[rising], diagonal[rising], active.keys, 0
    for place in range(len(active.gradients)):
        gap = top - active.gradients[place]
        gap = gap if active.status[place] & _CAN_FALL else 0.0
        curvature = max(np.float64(own + diagonal[place] - row[place] - row[place]), _MIN_CURVATURE)
        keys[place] = _key(gap * abs(gap) / curvature)
        violations += gap > tolerance
    return _last_argmax(keys) if violations else -1


@inline
def _key(number: float) -> np.int32:
    """The number's leading 32 bits, as an integer in the same order."""
    bits = np.int32(bits_of_float(number) >> 32)
    return np.int32(bits ^ 0x7FFF_FFFF if bits < 0 else bits)


@inner
def _last_argmax(keys: NDArray[np.int32]) -> int:
    """The last argmax, found by two maxima of 32-bit integers. Those vectorise, and a plain argmax doesn't."""
    top, last = _NO_KEY, np.int32(0)
    for place in range(len(keys)):
        top = max(top, keys[place])
    for place in range(len(keys)):
        last = max(last, np.int32(place if keys[place] == top else 0))
    return int(last)
