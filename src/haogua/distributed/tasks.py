"""Task parallelism: run whole fits as tasks on a cluster, while joblib's Dask backend is active."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Any

import joblib

from haogua.algorithms.runtime.threads import Item, Result
from haogua.errors import is_quiet, quietly

_is_inside = ContextVar("is_inside", default=False)


@contextmanager
def inside_a_task() -> Iterator[None]:
    """Dask runs a task on each of a worker's threads, so a task keeps to one thread, and starts no tasks itself."""
    token = _is_inside.set(True)
    try:
        yield
    finally:
        _is_inside.reset(token)


def is_inside_task() -> bool:
    return _is_inside.get()


def has_cluster() -> bool:
    return _dask_backend() is not None


@contextmanager
def cluster_map(function: Callable[[Item], Result]) -> Iterator[Callable[[Iterable[Item]], Iterator[Result]]]:
    """Yield `map(function, ...)`, which runs on the cluster if there is one. The function's data is sent only once."""
    backend = _dask_backend()
    if backend is None:
        yield lambda items: map(function, items)
        return
    from haogua.distributed.waiting import results_of, translate_failures

    # The backend's client is asked directly. `joblib.Parallel` never returns from a task that keeps killing its worker,
    # and it scatters a large argument, which is then lost with the worker that holds it.
    submit = partial(backend.client.submit, **{**backend.submit_kwargs, "pure": False})
    with translate_failures(backend.client):
        held = _held(function, submit)
        try:
            yield lambda items: iter(results_of([submit(partial(_call, item, is_quiet()), held) for item in items]))
        finally:
            held.cancel()  # and with it every fit that is still waiting


def _held(value: object, submit: Callable[..., Any]) -> Any:
    """A future of the value. It is sent in pieces, since Dask warns of a large graph."""
    import cloudpickle
    import dask

    size = dask.utils.parse_bytes(dask.config.get("distributed.admin.large-graph-warning-threshold")) // 2
    whole = cloudpickle.dumps(value)
    pieces = [submit(partial(bytes, whole[start : start + size])) for start in range(0, len(whole), size)]
    return submit(lambda *own: pickle.loads(b"".join(own)), *pieces)


def _call(item: Item, quiet: bool, function: Callable[[Item], Result]) -> Result:
    with inside_a_task(), quietly() if quiet else nullcontext():
        return function(item)


def _dask_backend() -> Any:
    backend = joblib.parallel.get_active_backend()[0]
    return backend if hasattr(backend, "client") and not is_inside_task() else None
