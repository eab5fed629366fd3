"""Waiting for a cluster that may fail. Dask waits for ever for workers, and has many errors for a lost scheduler."""

import asyncio
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, wait
from contextlib import contextmanager, suppress
from typing import Any

from distributed import Client, Future, KilledWorker

from haogua.errors import InputError

_SECONDS_FOR_A_WORKER = 60
_POLL_SECONDS = 1


def wait_for_a_worker(client: Client) -> None:
    """By way of a task, since a cluster that adapts starts no worker until it has one."""
    probe = client.submit(int, pure=False)
    try:
        probe.result(_SECONDS_FOR_A_WORKER)
    except TimeoutError:
        if not client.nthreads():  # or else they have come, and are busy
            raise InputError("distributed.no_workers", seconds=_SECONDS_FOR_A_WORKER) from None
    finally:
        probe.release()


def wait_for(futures: Sequence[Future]) -> None:
    """Raise the error of the first that fails."""
    for future in futures:
        while future.status in ("pending", "lost"):
            with suppress(TimeoutError):
                future.exception(_POLL_SECONDS)
            if not future.done() and not future.client.nthreads():
                wait_for_a_worker(future.client)
        if future.status != "finished":
            future.result()


def results_of(futures: Sequence[Future]) -> list[Any]:
    """A result can be lost with its worker while it is fetched, so the fetch is watched as the task was."""
    if not futures:
        return []
    wait_for(futures)
    client = futures[0].client

    async def gather() -> Any:
        return await client.gather(futures, asynchronous=True)

    gathering = asyncio.run_coroutine_threadsafe(gather(), client.loop.asyncio_loop)
    try:
        while not wait([gathering], _POLL_SECONDS).done:
            wait_for(futures)
        return list(gathering.result())
    finally:
        gathering.cancel()


@contextmanager
def translate_failures(client: Client) -> Iterator[None]:
    """Turn the cluster's own failures into errors that say what to do."""
    connection = client.scheduler_comm
    try:
        yield
    except InputError:
        raise
    except KilledWorker as error:
        raise InputError("distributed.workers_killed", count=error.allowed_failures + 1) from error
    except Exception as error:
        if isinstance(error, CancelledError) or connection is None or connection.closed():
            raise InputError("distributed.cluster_lost") from error
        raise
