"""Whole fits as tasks of a cluster, while joblib's Dask backend is active."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import joblib

Item = TypeVar("Item")
Result = TypeVar("Result")

_is_inside = ContextVar("is_inside", default=False)


@contextmanager
def inside_a_task() -> Iterator[None]:
    """Dask runs a task on each of a worker's threads, so a task keeps to one thread, and starts no tasks itself."""
    token = _is_inside.set(True)
    try:
        yield
    finally:
        _is_inside.reset(token)


def is_inside_a_task() -> bool:
    return _is_inside.get()


def is_spreading() -> bool:
    return _active_client() is not None


@contextmanager
def spreading(function: Callable[[Item], Result]) -> Iterator[Callable[[Iterable[Item]], Iterator[Result]]]:
    """Yield `map(function, ...)`, which runs on the cluster if there is one. The function's data is sent only once."""
    client = _active_client()
    if client is None:
        yield lambda items: map(function, items)
        return
    # As the result of a task. joblib would scatter a large argument, and that is lost if its worker dies.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        held = client.submit(lambda: function, pure=False)

    def spread(items: Iterable[Item]) -> Iterator[Result]:
        calls = [joblib.delayed(_call)(held, (item,)) for item in items]
        results: list[Result] = joblib.Parallel(n_jobs=-1, batch_size=1, pre_dispatch="all")(calls)
        return iter(results)

    try:
        yield spread
    finally:
        held.cancel()  # and with it every fit that is still waiting


def _call(function: Callable[[Item], Result], arguments: tuple[Item]) -> Result:
    with inside_a_task():
        return function(*arguments)


def _active_client() -> Any:
    return None if is_inside_a_task() else getattr(joblib.parallel.get_active_backend()[0], "client", None)
