"""One pool of Python threads for all kernels.

Numba's own thread pools abort when two threads call them at once, or after a fork.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from functools import cache
from typing import TypeVar

from haogua.algorithms.runtime.blas import inherit_blas_limit

Item = TypeVar("Item")
Result = TypeVar("Result")

# Threads start only when none is idle, so this is a ceiling, not a number that runs.
_MAX_THREADS = 1024
# A hand-off costs tens of microseconds, so a thread needs some hundreds of them of work to pay for itself.
_MIN_STEPS_PER_THREAD = 150_000


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MAX_THREADS, "haogua")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def threads_for(steps: float, n_threads: int) -> int:
    """How many threads to give a job of `steps` steps, each of about a nanosecond."""
    return max(1, min(n_threads, int(steps // _MIN_STEPS_PER_THREAD)))


def blocks(length: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def map_in_order(task: Callable[[Item], Result], items: Iterable[Item], n_threads: int) -> Iterator[Result]:
    """Yield each item's result in turn. Items are started in order, and the calling thread takes its share."""
    if n_threads == 1:
        yield from map(task, items)
        return
    waiting: deque[tuple[Item, Future[Result]]] = deque((item, Future()) for item in items)
    results = deque(result for _, result in waiting)

    def run_next() -> bool:
        try:
            item, result = waiting.popleft()
        except IndexError:
            return False
        try:
            result.set_result(task(item))
        except Exception as error:
            result.set_exception(error)
        return True

    def run_rest() -> None:
        while run_next():
            pass

    assist = inherit_blas_limit(run_rest)
    helpers = [_pool().submit(copy_context().run, assist) for _ in range(min(n_threads, len(waiting)) - 1)]
    try:
        while results:
            if results[0].done() or not run_next():
                yield results.popleft().result()
    finally:
        waiting.clear()
        if results:  # an error or Ctrl-C: leave nothing running
            wait(helpers)


def run_all(task: Callable[[Item], object], items: Iterable[Item], n_threads: int) -> None:
    deque(map_in_order(task, items, n_threads), maxlen=0)


def run_team(task: Callable[[int], Result], size: int, stop: Callable[[], None]) -> Result:
    """Return `task(0)`, which leads on the calling thread while tasks 1 and up assist it until `stop` is called."""
    assist, helpers = inherit_blas_limit(task), list[Future[Result]]()
    try:
        for number in range(1, size):
            helpers.append(_pool().submit(copy_context().run, assist, number))
        return task(0)
    finally:
        stop()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
