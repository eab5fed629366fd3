"""A thread team, as in OpenMP: threads that share the phases of one job without leaving compiled code.

Going back to Python between phases costs about 40 µs, and a boosted tree has hundreds of phases. So thread 0 leads: it
starts each phase through shared atomic flags, and every phase has one task per thread. A thread claims its own task,
and the leader then steals any that is still free. It waits only for tasks that have been claimed, so a thread that is
late, or never gets a core, holds nobody up.
"""

import ctypes
import sys

import numpy as np
from llvmlite import binding
from numba import types

from haogua.algorithms.arrays import Integers
from haogua.algorithms.runtime.intrinsics import atomic_load, atomic_replace, atomic_store
from haogua.algorithms.runtime.jit import inline

STOPPED = -1

# The flags have a row for the phase and then a row for each task, far enough apart to avoid false sharing.
_ROW = 16
_CLAIMED, _FINISHED = _ROW, _ROW + 1
_SPINS_BEFORE_YIELDING = 4000

if sys.platform == "win32":
    _system_yield = ctypes.windll.kernel32.SwitchToThread
else:
    _system_yield = ctypes.CDLL(None).sched_yield
# Called by name, because a kernel that holds an address can't be cached.
binding.add_symbol("haogua_yield_core", ctypes.cast(_system_yield, ctypes.c_void_p).value)
_yield_core = types.ExternalFunction("haogua_yield_core", types.int32())


def new_flags(n_threads: int) -> Integers:
    """The flags serve one job, and must be zeroed before the next."""
    return np.zeros(_ROW * (n_threads + 1), np.int64)


def stop(flags: Integers) -> None:
    flags[0] = STOPPED


@inline
def start_phase(flags: Integers, phase: int) -> None:
    """Start the next phase, counting from 1, or stop the team."""
    atomic_store(flags, 0, phase)


@inline
def await_phase(flags: Integers, last_phase: int) -> int:
    return _await_change(flags, 0, last_phase)


@inline
def claim(flags: Integers, task: int, phase: int) -> bool:
    """Reading first leaves the cache line of a claimed task with its thread."""
    place = _CLAIMED + _ROW * task
    return bool(atomic_load(flags, place) == phase - 1 and atomic_replace(flags, place, phase - 1, phase))


@inline
def finish(flags: Integers, task: int, phase: int) -> None:
    atomic_store(flags, _FINISHED + _ROW * task, phase)


@inline
def await_task(flags: Integers, task: int, phase: int) -> None:
    _await_change(flags, _FINISHED + _ROW * task, phase - 1)


@inline
def _await_change(flags: Integers, position: int, old: int) -> int:
    spins = 0
    while True:
        new: int = atomic_load(flags, position)
        if new != old:
            return new
        spins += 1
        if spins > _SPINS_BEFORE_YIELDING:
            _yield_core()
