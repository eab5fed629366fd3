"""Limit BLAS to one thread, since its own threads change the last bits of a result with their number.

MKL, and OpenBLAS on OpenMP, have a limit for each thread, which each sets and lifts for itself. Any other limit is the
whole process's, and the last thread to leave lifts it.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")

_lock = threading.Lock()
_holders: set[int] = set()
_shared_limits: dict[Any, int] = {}
"""The original thread count of each library whose limit is process-wide."""


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread in a block or a function. For speed, run fixed blocks through `map_in_order` inside."""
    if (thread := threading.get_ident()) in _holders:
        yield
        return
    libraries, own_limits = _libraries(), dict[Any, int]()
    try:
        with _lock:
            _holders.add(thread)
            for library in libraries:
                if (count := library.num_threads or 1) > 1:
                    limits = own_limits if _is_per_thread(library) else _shared_limits
                    replaced = _set(library, 1)
                    # MKL returns the thread's own limit, which is 0 where it follows the process's.
                    limits[library] = replaced if library.internal_api == "mkl" else count
        yield
    finally:
        with _lock:
            _holders.discard(thread)
            _restore(own_limits)
            if not _holders:
                _restore(_shared_limits)


def inherit_blas_limit(function: Callable[..., Result]) -> Callable[..., Result]:
    """Wrap a function so that, in another thread or process, it inherits the calling thread's BLAS limit."""
    return partial(_call_limited, function) if threading.get_ident() in _holders else function


def _call_limited(function: Callable[..., Result], *arguments: Any) -> Result:
    with one_blas_thread():
        return function(*arguments)


@cache
def _libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  SciPy brings its own BLAS, which must be loaded before it can be found

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _is_per_thread(library: Any) -> bool:
    on_openmp = library.internal_api == "openblas" and library.threading_layer == "openmp"
    # Visual C++'s OpenMP has one limit for the process.
    return bool(library.internal_api == "mkl" or (on_openmp and sys.platform != "win32"))


def _set(library: Any, count: int) -> Any:
    """threadpoolctl ignores all threads but the first that set OpenBLAS's limit, until that claim is cleared."""
    if library.internal_api != "openblas":
        return library.set_num_threads(count)
    library.clear_controlling_thread(force=True)
    library.set_num_threads(count)
    library.clear_controlling_thread()
    return None


def _restore(limits: dict[Any, int]) -> None:
    for library, count in limits.items():
        if library.num_threads == 1:  # or else the user has set another limit meanwhile
            _set(library, count)
    limits.clear()


def _after_fork() -> None:
    """The child has none of the other holders, so nobody else would lift their limit."""
    _holders.intersection_update({threading.get_ident()})
    if not _holders:
        _restore(_shared_limits)
    _lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_after_fork)
